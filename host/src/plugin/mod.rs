//! `allot plugin`

mod list;

use clap::Subcommand;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the plugins that a config can name, and their options
    List(list::Args),
}

pub fn run(args: Args, log: &slog::Logger) -> anyhow::Result<()> {
    match args.command {
        Command::List(args) => list::run(args, log),
    }
}

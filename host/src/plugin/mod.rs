//! `allot plugin`

mod check;
mod list;
mod new;

use clap::Subcommand;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Hold a plugin to the rules of its kind, and measure its cost and fairness
    Check(check::Args),
    /// Show the plugins that a config can name, and their options
    List(list::Args),
    /// Write a crate with a working plugin, its tests and a config that selects it
    New(new::Args),
}

pub fn run(args: Args, log: &slog::Logger) -> anyhow::Result<()> {
    match args.command {
        Command::Check(args) => check::run(args, log),
        Command::List(args) => list::run(args, log),
        Command::New(args) => new::run(args, log),
    }
}

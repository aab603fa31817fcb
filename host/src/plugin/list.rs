//! `allot plugin list`

use std::io::{self, Write};
use std::path::PathBuf;

use allot_config::Config;

#[derive(clap::Args)]
pub struct Args {
    /// Include the libraries in this config's `[plugins] path`
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn run(args: Args, log: &slog::Logger) -> anyhow::Result<()> {
    for plugin in Config::load(args.config.as_deref())?.catalog(log)?.plugins() {
        writeln!(io::stdout(), "{}", plugin.name)?;
    }
    Ok(())
}

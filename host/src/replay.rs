//! `allot replay`

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use allot_config::Config;
use allot_replay::{Detail, Error, Player};
use anyhow::{Context, anyhow};

#[derive(clap::Args)]
pub struct Args {
    /// The plugins and settings, and any agents and roles to start with
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print counts and times in place of offers, started jobs and metrics
    #[arg(long)]
    summary: bool,
    /// A file with one JSON object a line, or - for standard input
    script: PathBuf,
}

pub fn run(args: Args, log: &slog::Logger) -> anyhow::Result<()> {
    let config = Config::load(args.config.as_deref())?;
    let catalog = config.catalog(log)?;
    let detail = if args.summary { Detail::Summary } else { Detail::Full };
    let mut player = Player::new(config.engine(&catalog)?, &catalog, detail);

    let (name, script): (_, Box<dyn Read>) = if args.script.as_os_str() == "-" {
        ("standard input".into(), Box::new(io::stdin().lock()))
    } else {
        let name = args.script.display().to_string();
        let file = File::open(&args.script).with_context(|| format!("cannot open {name}"))?;
        (name, Box::new(file))
    };
    player.play(script, io::stdout().lock()).map_err(|error| match error {
        Error::Line { .. } => anyhow!("{name}, {error}"),
        Error::Read(cause) => anyhow!("cannot read {name}: {cause}"),
        Error::Write(_) => error.into(),
    })
}

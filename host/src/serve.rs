//! `allot serve`

use std::path::PathBuf;

use allot_server::Options;
use slog::Logger;

#[derive(clap::Args)]
pub struct Args {
    /// The cluster's config [default: a small example cluster]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The address to listen on; port 0 takes any that is free [default: 127.0.0.1:5050]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The folder in which to keep the state [default: nothing is kept]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Listen beyond loopback even without principals, so that whoever reaches the address is an operator
    #[arg(long)]
    allow_unauthenticated: bool,
}

pub fn run(args: Args, log: &Logger) -> anyhow::Result<()> {
    let Args { config, listen, data_dir, allow_unauthenticated } = args;
    Ok(allot_server::serve(Options { config, listen, data_dir, allow_unauthenticated }, log)?)
}

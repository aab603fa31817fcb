//! `allot plugin list`

use std::io::{self, Write};
use std::path::PathBuf;

use allot_config::Config;
use allot_loader::PluginInfo;
use comfy_table::{Table, presets};

use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Include the libraries in this config's `[plugins] path`, then check the config
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, log: &slog::Logger) -> anyhow::Result<()> {
    let config = Config::load(args.config.as_deref())?;
    let catalog = config.catalog(log)?;
    let mut plugins: Vec<_> = catalog.plugins().collect();
    plugins.sort_by_key(|plugin| plugin.kind);
    let text = if args.json { serde_json::to_string_pretty(&plugins)? } else { table(&plugins) };
    writeln!(io::stdout(), "{text}")?;
    // The list comes first, since whoever has misspelled a plugin wants to see it.
    Ok(config.check(log)?)
}

fn table(plugins: &[&PluginInfo]) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header([
        "NAME",
        "KIND",
        "VERSION",
        "ORIGIN",
        "ABOUT AND OPTIONS",
    ]);
    for plugin in plugins {
        let PluginInfo { name, kind, version, origin, about, options } = plugin;
        table.add_row(
            [name, &kind.to_string(), version, &origin.to_string(), about].map(|cell| terminal::line(cell)),
        );
        for option in options {
            table.add_row(["", "", "", "", &terminal::line(&format!("  {}: {}", option.name, option.about))]);
        }
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

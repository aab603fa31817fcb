//! `allot compare`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use allot_config::Config;
use allot_engine::Blocked;
use allot_sim::{Comparison, Overrides, Plan, report};
use allot_workload::Template;
use anyhow::{Result, ensure};
use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use slog::Logger;

use crate::output::OutputFile;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The cluster, its roles and the variants to compare
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The jobs, in Standard Workload Format or CSV, plain or gzip [default: a built-in example]
    #[arg(long, value_name = "FILE")]
    workload: Option<PathBuf>,
    /// A role sorter to try; repeat it, the baseline first [default: the config's variants, or else the stock sorters]
    #[arg(long = "sorter", value_name = "NAME")]
    sorters: Vec<String>,
    /// Builds each job's role from the log's columns: '{user}', '{group}/{user}', or a fixed word such as 'all'
    #[arg(long, value_name = "TEMPLATE")]
    role: Option<Template>,
    /// What becomes of the jobs behind one that lacks room [default: backfill]
    #[arg(long, value_name = "MODE")]
    blocked: Option<Mode>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Write when each job started and ended to this file
    #[arg(long, value_name = "FILE")]
    jobs_csv: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// They wait too
    Wait,
    /// They pass it
    Skip,
    /// They pass it if, going by estimates, they do not delay it
    Backfill,
}

pub fn run(args: Args, log: &Logger) -> Result<()> {
    let blocked = args.blocked.map(|mode| match mode {
        Mode::Wait => Blocked::Wait,
        Mode::Skip => Blocked::Skip,
        Mode::Backfill => Blocked::Backfill,
    });
    let overrides = Overrides { sorters: args.sorters, workload: args.workload, role: args.role, blocked };
    let plan = Plan::new(Config::load(args.config.as_deref())?, &overrides, log)?;
    let logs = plan.arms.iter().filter_map(|arm| arm.config.workload.path.as_deref());
    let inputs: Vec<_> = logs.chain(args.config.as_deref()).collect();
    let jobs_csv = args.jobs_csv.map(|path| OutputFile::new(path, &inputs)).transpose()?;

    let comparison = run_with_progress(plan)?;
    let failures: Vec<_> =
        comparison.failures().map(|(arm, error)| format!("{}: {error}", arm.name)).collect();
    if let Some(file) = jobs_csv.filter(|_| failures.is_empty()) {
        file.replace(|out| report::jobs_csv(&comparison, out))?;
    }
    let printed = print(&comparison, args.json);
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(printed?)
}

/// The bar is drawn on standard error, and only if that is a terminal.
fn run_with_progress(plan: Plan) -> Result<Comparison> {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left")?;
    let bar = ProgressBar::new(plan.jobs()).with_style(style);
    let comparison = plan.run(|jobs| bar.inc(jobs));
    bar.finish_and_clear();
    Ok(comparison?)
}

fn print(comparison: &Comparison, json: bool) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    if json {
        report::json(comparison, &mut out)?;
    } else {
        writeln!(out, "{}", terminal::lines(&report::text(comparison)))?;
    }
    out.flush()
}

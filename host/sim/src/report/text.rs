//! The table on the terminal: a column for each arm, a row for each figure.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};

use super::units::{amount, change, count, counted, duration, percent};
use crate::{Arm, Comparison, Figures, Outcome, Trial};

const SHOWN_ROLES: usize = 12;
const SHOWN_REASONS: usize = 3;
const PROSE_WIDTH: u16 = 100;

/// What was run, the figures beside the baseline's, and whatever else the reader should know.
pub fn text(comparison: &Comparison) -> String {
    let ran: Vec<_> = comparison.outcomes().collect();
    let mut sections = vec![prose([introduction(comparison), setting(comparison.baseline())].concat())];
    if !ran.is_empty() {
        sections.push(table(&ran));
    }
    let remarks = [legend(&ran), never_started(&ran), twins(&ran), comparison.notes.clone()].concat();
    if !remarks.is_empty() {
        sections.push(prose(remarks));
    }
    sections.join("\n\n")
}

fn prose(paragraphs: Vec<String>) -> String {
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(PROSE_WIDTH);
    table.add_rows(paragraphs.into_iter().map(|paragraph| [paragraph]));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 0)));
    table.trim_fmt()
}

/// Whoever runs the built-in example may not know what a role or a sorter is.
fn introduction(comparison: &Comparison) -> Vec<String> {
    let Some(story) = comparison.baseline().workload.story else { return Vec::new() };
    let mut lines = vec![
        "This is the built-in example. Pass --workload FILE to use your own log.\n".into(),
        format!("{story}\n"),
        "Each column replays that day under another rule for who goes next:".into(),
    ];
    for Trial { arm, .. } in &comparison.trials {
        let sorter = arm.catalog.plugins().find(|plugin| plugin.name == arm.config.role_sorter.name);
        lines.extend(sorter.map(|sorter| format!("  {:8} {}", arm.name, sorter.about)));
    }
    lines.push(String::new());
    lines
}

fn setting(Arm { workload, cluster, .. }: &Arm) -> Vec<String> {
    let total: Vec<_> = cluster.total.iter().map(|(resource, &units)| amount(resource, units)).collect();
    let mut lines = vec![format!(
        "{} in {}, on {} with {}.",
        counted(workload.jobs.len(), "job"),
        counted(workload.roles.len(), "role"),
        counted(cluster.agents, "agent"),
        total.join(", ")
    )];
    if !workload.skipped.is_empty() {
        let skipped: Vec<_> =
            workload.skipped.iter().map(|(why, rows)| format!("{} for {why}", count(rows))).collect();
        lines.push(format!("Read {} and skipped {}.", counted(workload.rows(), "row"), skipped.join(", ")));
    }
    lines
}

struct Rows<'a> {
    table: Table,
    figures: Vec<&'a Figures>,
}

impl Rows<'_> {
    fn add(&mut self, label: &str, show: impl Fn(f64) -> String, get: impl Fn(&Figures) -> Option<f64>) {
        let baseline = get(self.figures[0]);
        let cells = self.figures.iter().flat_map(|figures| {
            let value = get(figures);
            let change = baseline.zip(value).and_then(|(baseline, value)| change(baseline, value));
            [value.map_or("-".into(), &show), change.map(|change| format!("({change})")).unwrap_or_default()]
        });
        self.table.add_row([label.to_owned()].into_iter().chain(cells));
    }
}

fn table(ran: &[(&Arm, &Outcome)]) -> String {
    let mut rows =
        Rows { table: Table::new(), figures: ran.iter().map(|(_, outcome)| &outcome.figures).collect() };
    let names = ran.iter().flat_map(|(arm, _)| [arm.name.as_str(), ""]);
    rows.table.load_preset(presets::NOTHING).set_header([""].into_iter().chain(names));
    overall(&mut rows);
    by_role(&mut rows);
    // After the labels, each arm has a column of values and one of changes.
    for (place, column) in rows.table.column_iter_mut().enumerate() {
        column.set_padding((0, 0));
        if place % 2 == 1 {
            column.set_padding((2, 1)).set_cell_alignment(CellAlignment::Right);
        }
    }
    rows.table.trim_fmt()
}

fn overall(rows: &mut Rows) {
    rows.add("Mean wait", duration, |f| f.waits.mean_wait_s);
    rows.add("Median wait", duration, |f| f.waits.median_wait_s);
    rows.add("95th percentile wait", duration, |f| f.waits.p95_wait_s);
    rows.add("Longest wait", duration, |f| f.waits.max_wait_s);
    rows.add("Mean bounded slowdown", |value| format!("{value:.2}"), |f| f.waits.mean_bounded_slowdown);
    rows.add("Makespan", duration, |f| Some(f.makespan_s));
    let used = rows.figures.iter().flat_map(|f| &f.utilization).filter(|&(_, &share)| share > 0.0);
    let resources: BTreeSet<_> = used.map(|(resource, _)| resource).collect();
    for &resource in &resources {
        rows.add(&format!("Utilization of {resource}"), percent, |f| f.utilization.get(resource).copied());
    }
    if rows.figures.iter().any(|f| f.waits.jobs_never_started > 0) {
        rows.add("Jobs never started", count, |f| Some(f.waits.jobs_never_started as f64));
    }
    if rows.figures.iter().any(|f| f.evictions > 0) {
        rows.add("Evictions", count, |f| Some(f.evictions as f64));
        for resource in resources {
            rows.add(&format!("Lost work, {resource} x time"), duration, |f| {
                f.lost_work.get(resource).copied()
            });
        }
    }
}

fn by_role(rows: &mut Rows) {
    let mut roles: Vec<_> = rows.figures[0].roles.iter().collect();
    if roles.len() > 1 {
        roles.sort_by_key(|role| Reverse(role.jobs));
        rows.table.add_rows([[""], ["Mean wait by role"]]);
        for role in roles.into_iter().take(SHOWN_ROLES) {
            let label = format!("  {} ({})", role.name, counted(role.jobs, "job"));
            rows.add(&label, duration, |f| f.role(&role.name)?.waits.mean_wait_s);
        }
    }
}

fn legend(ran: &[(&Arm, &Outcome)]) -> Vec<String> {
    let mut lines = Vec::new();
    if let [(baseline, _), _, ..] = ran {
        lines.push(format!("Changes in brackets are from {}.", baseline.name));
    }
    if ran.first().is_some_and(|(_, outcome)| outcome.figures.roles.len() > SHOWN_ROLES) {
        lines.push(format!("These are the {SHOWN_ROLES} roles with the most jobs; --json has them all."));
    }
    lines
}

/// Arms that left out the same jobs share their lines.
fn never_started(ran: &[(&Arm, &Outcome)]) -> Vec<String> {
    let mut arms = indexmap::IndexMap::<_, Vec<_>>::new();
    for (arm, outcome) in ran {
        let groups = &outcome.figures.never_started;
        let mut lines = Vec::from_iter(groups.iter().take(SHOWN_REASONS).map(|group| match group.jobs {
            1 => format!("job {:?} never started: {}", group.first_job, group.reason),
            jobs => format!(
                "{} jobs, such as {:?}, never started: {}",
                count(jobs),
                group.first_job,
                group.reason
            ),
        }));
        let others: usize = groups.iter().skip(SHOWN_REASONS).map(|group| group.jobs).sum();
        if others > 0 {
            lines.push(format!("{} more never started; --jobs-csv gives each one's reason", count(others)));
        }
        lines.into_iter().for_each(|line| arms.entry(line).or_default().push(arm.name.as_str()));
    }
    arms.into_iter().map(|(line, names)| format!("Under {}, {line}.", names.join(", "))).collect()
}

/// Equal columns look like a mistake unless they are explained.
fn twins(ran: &[(&Arm, &Outcome)]) -> Vec<String> {
    let twin = |(place, (arm, outcome)): (usize, &(&Arm, &Outcome))| {
        let (earlier, _) = ran[..place].iter().find(|(_, other)| other.schedule == outcome.schedule)?;
        Some(format!("Under {}, every job starts when it does under {}.", arm.name, earlier.name))
    };
    ran.iter().enumerate().filter_map(twin).collect()
}

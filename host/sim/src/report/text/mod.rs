//! The report on the terminal: a column for each arm, a row for each figure, and what to make of them.

mod grid;
mod tables;

use comfy_table::{ContentArrangement, Table, presets};

use self::tables::SHOWN_ROLES;
use super::units::{amount, count, counted, duration};
use crate::{Arm, Comparison, Figures, Mover, Outcome, Trial, movers};

const SHOWN_MOVERS: usize = 3;
const SHOWN_REASONS: usize = 3;
const WIDTH: u16 = 100;

/// What was run, the figures beside the baseline's, and whatever else the reader should know.
pub fn text(comparison: &Comparison) -> String {
    let ran: Vec<_> = comparison.outcomes().collect();
    let trials: Vec<_> = comparison.trials.iter().filter(|trial| trial.outcome.is_ok()).collect();
    let figures: Vec<_> = ran.iter().map(|(_, outcome)| &outcome.figures).collect();
    let mut sections = vec![prose([introduction(comparison), setting(comparison.baseline())].concat())];
    if let [baseline, others @ ..] = &trials[..] {
        sections.push(tables::arms(&trials, &figures));
        sections.push(prose(legend(&trials, figures[0])));
        sections.push(gains_and_losses(baseline, others));
        let recorded = tables::recorded(&baseline.arm.name, figures[0]);
        sections.extend(
            recorded.map(|table| format!("The waits in the log, beside the simulated ones:\n{table}")),
        );
    }
    sections.push(prose([never_started(&ran), twins(&ran), comparison.notes.clone()].concat()));
    sections.retain(|section| !section.trim().is_empty());
    sections.join("\n\n")
}

fn prose(paragraphs: Vec<String>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH);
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
        let sorter = arm.catalog.info(allot_loader::Kind::Sorter, &arm.config.role_sorter.name).ok();
        lines.extend(sorter.map(|sorter| format!("  {:8} {}", arm.name, sorter.about)));
    }
    lines.push(String::new());
    lines
}

fn setting(Arm { workload, cluster, config, .. }: &Arm) -> Vec<String> {
    let total: Vec<_> = cluster.total.iter().map(|(resource, &units)| amount(resource, units)).collect();
    let mut lines = vec![format!(
        "{} in {}, on {} with {}.",
        counted(workload.jobs.len(), "job"),
        counted(workload.roles.len(), "role"),
        counted(cluster.agents, "agent"),
        total.join(", ")
    )];
    if config.workload.path.is_some() || !workload.skipped.is_empty() {
        lines.push(super::rows_read(workload));
    }
    lines
}

fn legend(trials: &[&Trial], baseline: &Figures) -> Vec<String> {
    let mut lines = Vec::new();
    if trials.len() > 1 {
        lines.push(format!("Beside each value is its change from {}.", trials[0].arm.name));
    }
    if let seeds @ 2.. = trials[0].repeats.len() {
        lines.push(format!(
            "Values are means over {seeds} seeds, give or take a margin of 95% confidence. A change is \"noise\" if \
             its own interval includes 0."
        ));
    }
    if baseline.warm_up_jobs > 0 {
        lines.push(format!("The figures leave out a warm-up of {}.", counted(baseline.warm_up_jobs, "job")));
    }
    if baseline.roles.len() > 1 {
        lines.push("The fairness index is 1 if all roles received the same part of what their weights entitle them to.".into());
    }
    if baseline.roles.len() > SHOWN_ROLES {
        lines.push(format!(
            "These are the {SHOWN_ROLES} roles with the most jobs; --html has more, and --json all."
        ));
    }
    lines
}

fn gains_and_losses(baseline: &Trial, others: &[&Trial]) -> String {
    let mut table = Table::new();
    for trial in others.iter().filter(|trial| trial.arm.workload.roles.len() > 1) {
        let moved = movers(baseline, trial);
        let mut name = grid::shortened(&trial.arm.name);
        for (verb, roles) in [("less", moved.gains), ("more", moved.losses)] {
            if !roles.is_empty() {
                let named: Vec<_> = roles.iter().take(SHOWN_MOVERS).map(mover).collect();
                let how_many = format!("{verb} for {}:", counted(roles.len(), "role"));
                table.add_row([std::mem::take(&mut name), how_many, named.join("\n")]);
            }
        }
    }
    if table.is_empty() {
        return String::new();
    }
    table.load_preset(presets::NOTHING).column_iter_mut().for_each(|column| _ = column.set_padding((2, 0)));
    format!(
        "Who waits less or more than under {}, the largest change in total waiting first:\n{}",
        baseline.arm.name,
        table.trim_fmt()
    )
}

fn mover(role: &Mover) -> String {
    let [before, after] = [role.baseline_wait_s, role.wait_s].map(duration);
    format!("{} ({}), {before} to {after}", grid::shortened(&role.name), counted(role.jobs, "job"))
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

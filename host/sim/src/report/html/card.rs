//! What speaks for and against one arm, at a glance.

use maud::{Markup, html};

use super::cell::Cell;
use super::summary::{FAIRNESS, LONGEST, LONGEST_REMARK, MEAN, P95, WaitFigure, extent};
use super::{Page, Run, clip, name};
use crate::report::units::{count, counted, duration};
use crate::{Mover, movers};

pub fn card(page: &Page, place: usize) -> Markup {
    let (run, baseline) = (&page.runs[place], &page.runs[0]);
    let line =
        |label: &str, cell: Cell| html! { .pair { (label) b class=[cell.verdict] { (cell.brief()) } } };
    let wait =
        |label, (_, measure, get): WaitFigure| line(label, Cell::new(page, run, measure, |f| get(&f.waits)));
    let never_started = run.outcome.figures.waits.jobs_never_started;
    html! {
        div class={ "card " (run.class) } {
            h3 { bdi { (name(&run.arm.name)) } @if place == 0 { " " small { "baseline" } } }
            (wait("Mean wait", MEAN))
            (wait("p95 wait", P95))
            (wait("Longest", LONGEST))
            (line("Fairness", Cell::new(page, run, FAIRNESS, |f| f.fairness_index)))
            @if place > 0 { (effect(page, place)) }
            @if never_started > 0 { p.worse { (counted(never_started, "job")) " never started; waits leave those out." } }
            @if run.arm.random && run.trial.repeats.is_empty() { p { b { "One random draw" } ", so this may be luck." } }
            p.hint { (policy(run)) @if extent(run.arm) != extent(baseline.arm) { " " (extent(run.arm)) } }
        }
    }
}

/// Overall figures can all improve while one role is ruined.
fn effect(page: &Page, place: usize) -> Markup {
    let run = &page.runs[place];
    // Only the first seed's schedule is kept, and it says nothing of the others.
    let one_schedule = |run: &&Run| !run.arm.random || run.trial.repeats.is_empty();
    let twin = page.runs[..place]
        .iter()
        .filter(one_schedule)
        .find(|other| other.outcome.schedule == run.outcome.schedule);
    if let Some(twin) = twin.filter(|_| one_schedule(&run)) {
        return html! { p { "Every job starts when it does under " bdi { (name(&twin.arm.name)) } "." } };
    }
    let moved = movers(page.runs[0].trial, run.trial);
    let first = |verb: &str, movers: &[Mover]| {
        html! {
            @if let Some(most) = movers.first() {
                p {
                    b { (verb) } " for " (count(movers.len())) " of " (counted(page.all_roles, "role")) ", led by role "
                    bdi { (name(&most.name)) } ": " (shift(most))
                }
            }
        }
    };
    html! { (first("Shorter waits", &moved.gains)) (first("Longer waits", &moved.losses)) }
}

/// A role's mean wait, before and after.
pub fn shift(role: &Mover) -> Markup {
    html! { span.shift { (duration(role.baseline_wait_s)) " → " (duration(role.wait_s)) } }
}

fn policy(Run { arm, .. }: &Run) -> String {
    let sorter = &arm.config.role_sorter.name;
    let plugin = arm.catalog.info(allot_loader::Kind::Sorter, sorter).ok();
    let about = clip(plugin.as_ref().map_or("", |plugin| plugin.about.trim_end_matches('.')), LONGEST_REMARK);
    if *sorter == arm.name { format!("{about}.") } else { format!("Sorter {}. {about}.", name(sorter)) }
}

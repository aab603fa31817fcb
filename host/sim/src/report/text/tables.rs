//! Which figures the terminal shows. A row that would say nothing is left out.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::grid::{Grid, Sheet, shortened};
use crate::report::units::{change, count, duration, percent};
use crate::{Figures, RoleFigures, Trial, Waits};

pub const SHOWN_ROLES: usize = 8;

type WaitRow = (&'static str, fn(f64) -> String, fn(&Waits) -> Option<f64>);

const WAITS: [WaitRow; 5] = [
    ("Mean wait", duration, |waits| waits.mean_wait_s),
    ("Median wait", duration, |waits| waits.median_wait_s),
    ("95th percentile wait", duration, |waits| waits.p95_wait_s),
    ("Longest wait", duration, |waits| waits.max_wait_s),
    ("Mean bounded slowdown", decimal, |waits| waits.mean_bounded_slowdown),
];

/// `figures` are those of `trials`, of which there is at least one.
pub fn arms(trials: &[&Trial], figures: &[&Figures]) -> String {
    let mut sheet = Sheet::new(trials);
    overall(&mut sheet, figures);
    by_size(&mut sheet, figures);
    by_role(&mut sheet, figures[0]);
    guarantees(&mut sheet, figures);
    sheet.grid.render()
}

/// How near the simulation of the arm `name` comes to what really happened.
pub fn recorded(name: &str, figures: &Figures) -> Option<String> {
    let mut grid = Grid::new(["recorded", name]);
    let row = |show: fn(f64) -> String, real: Option<f64>, simulated: Option<f64>| {
        let change = real.zip(simulated).and_then(|(real, simulated)| change(real, simulated));
        [(real, None), (simulated, change)]
            .map(|(value, change)| [value.map_or("-".into(), show), change.unwrap_or_default()])
    };
    let (real, simulated) = (figures.recorded.as_ref()?, &figures.waits);
    if real.jobs_started != simulated.jobs_started {
        grid.row(
            "Jobs started",
            row(whole, Some(real.jobs_started as f64), Some(simulated.jobs_started as f64)),
        );
    }
    for (label, show, get) in WAITS {
        grid.row(label, row(show, get(real), get(simulated)));
    }
    Some(grid.render())
}

fn overall(sheet: &mut Sheet, figures: &[&Figures]) {
    for (label, show, get) in WAITS {
        sheet.add_with_margins(label, show, |f| get(&f.waits));
    }
    if figures.iter().any(|f| f.roles.len() > 1) {
        sheet.add_with_margins("Fairness index", |index| format!("{index:.3}"), |f| f.fairness_index);
    }
    sheet.add("Makespan", duration, |f| Some(f.makespan_s));
    let used = figures.iter().flat_map(|f| &f.utilization).filter(|&(_, &share)| share > 0.0);
    let resources: BTreeSet<_> = used.map(|(resource, _)| resource).collect();
    for &resource in &resources {
        sheet.add(&format!("Utilization of {}", shortened(resource)), percent, |f| {
            f.utilization.get(resource).copied()
        });
    }
    if figures.iter().any(|f| f.waits.jobs_never_started > 0) {
        sheet.add("Jobs never started", whole, |f| Some(f.waits.jobs_never_started as f64));
    }
    if figures.iter().any(|f| f.evictions > 0) {
        sheet.add("Evictions", whole, |f| Some(f.evictions as f64));
        for resource in resources {
            sheet.add(&format!("Lost {} x time", shortened(resource)), duration, |f| {
                f.lost_work.get(resource).copied()
            });
        }
    }
}

fn by_size(sheet: &mut Sheet, figures: &[&Figures]) {
    let mut classes: Vec<_> = figures.iter().flat_map(|f| &f.by_size).collect();
    classes.sort_by(|a, b| a.up_to.total_cmp(&b.up_to).then(a.size.cmp(&b.size)));
    classes.dedup_by_key(|class| &class.size);
    if classes.len() > 1 {
        sheet.grid.heading("Mean wait by job size");
        for class in classes {
            sheet.add(&format!("  {}", shortened(&class.size)), duration, |f| {
                f.size(&class.size)?.waits.mean_wait_s
            });
        }
    }
}

fn by_role(sheet: &mut Sheet, baseline: &Figures) {
    if baseline.roles.len() < 2 {
        return;
    }
    let mut roles: Vec<_> = baseline.roles.iter().collect();
    roles.sort_by_key(|role| Reverse(role.jobs));
    roles.truncate(SHOWN_ROLES);
    let mut section = |title, show, get: fn(&RoleFigures) -> Option<f64>| {
        sheet.grid.heading(title);
        for role in &roles {
            sheet.add(&format!("  {} ({})", shortened(&role.name), count(role.jobs)), show, |f| {
                get(f.role(&role.name)?)
            });
        }
    };
    section("Mean wait by role (jobs)", duration, |role| role.waits.mean_wait_s);
    section("Share received / entitled", decimal, |role| Some(role.share.as_ref()?.ratio));
}

/// The roles that fared worst in any arm come first.
fn guarantees(sheet: &mut Sheet, figures: &[&Figures]) {
    let mut shortfalls: Vec<_> = figures.iter().flat_map(|f| &f.guarantees).collect();
    shortfalls.sort_by(|a, b| b.below_guarantee_s.total_cmp(&a.below_guarantee_s));
    let roles: indexmap::IndexSet<_> = shortfalls.iter().map(|shortfall| &shortfall.role).collect();
    if !roles.is_empty() {
        sheet.grid.heading("Waiting below guarantee");
    }
    if roles.len() > 1 {
        sheet.add("  any role", duration, |f| f.below_guarantee_s);
    }
    for role in roles.into_iter().take(SHOWN_ROLES) {
        sheet.add(&format!("  {}", shortened(role)), duration, |f| {
            Some(f.guarantees.iter().find(|shortfall| shortfall.role == *role)?.below_guarantee_s)
        });
    }
}

fn decimal(value: f64) -> String {
    format!("{value:.2}")
}

/// A mean over seeds need not be whole.
fn whole(value: f64) -> String {
    if value < 10.0 && value.fract() != 0.0 { format!("{value:.1}") } else { count(value.round()) }
}

//! The roles that gain and lose most by a change of policy.

use serde::Serialize;

use super::{Figures, RoleFigures};
use crate::Trial;

/// Every role whose mean wait differs from the baseline's by more than noise, the largest `total_change_s` first.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Movers {
    /// Those that wait less.
    pub gains: Vec<Mover>,
    /// Those that wait more.
    pub losses: Vec<Mover>,
}

/// One role in two arms. With several seeds, the times are means over them.
#[derive(Clone, Debug, Serialize)]
pub struct Mover {
    /// The role.
    pub name: String,
    /// How many of its jobs started in this arm, under the first seed.
    pub jobs: usize,
    /// Its mean wait in the baseline.
    pub baseline_wait_s: f64,
    /// Its mean wait in this arm.
    pub wait_s: f64,
    /// The difference times `jobs`, so that one unlucky job does not outrank a thousand.
    pub total_change_s: f64,
}

/// Who waits less under `trial` than under `baseline`, and who more. Nobody, if either failed.
pub fn movers(baseline: &Trial, trial: &Trial) -> Movers {
    let (Ok(before), Ok(after)) = (&baseline.outcome, &trial.outcome) else { return Movers::default() };
    let mover = |role: &RoleFigures| {
        let wait = |figures: &Figures| figures.role(&role.name)?.waits.mean_wait_s;
        let (baseline_wait_s, wait_s) = if trial.repeats.is_empty() {
            (wait(&before.figures)?, wait(&after.figures)?)
        } else {
            let change = trial.change(baseline, wait).filter(|change| change.is_clear())?;
            let means = (baseline.interval(wait)?.mean, trial.interval(wait)?.mean);
            // They can disagree if the role has no jobs under some seeds.
            Some(means).filter(|(before, after)| (after - before) * change.mean > 0.0)?
        };
        let jobs = role.waits.jobs_started;
        let total_change_s = (wait_s - baseline_wait_s) * jobs as f64;
        Some(Mover { name: role.name.clone(), jobs, baseline_wait_s, wait_s, total_change_s })
    };
    let mut moved: Vec<_> =
        after.figures.roles.iter().filter_map(mover).filter(|mover| mover.total_change_s != 0.0).collect();
    moved.sort_by(|a, b| b.total_change_s.abs().total_cmp(&a.total_change_s.abs()));
    let (gains, losses) = moved.into_iter().partition(|mover| mover.total_change_s < 0.0);
    Movers { gains, losses }
}

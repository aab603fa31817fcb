//! The roles that gain and lose most by a change of policy.

use serde::Serialize;

use super::{Figures, RoleFigures};
use crate::Trial;

/// A role whose mean wait changes by no more than this fraction has not moved.
const NEGLIGIBLE: f64 = 0.01;

/// The roles whose mean wait has moved by more than noise, the largest `total_change_s` first.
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
    let Ok(after) = &trial.outcome else { return Movers::default() };
    let mover = |role: &RoleFigures| {
        let wait = |figures: &Figures| figures.role(&role.name)?.waits.mean_wait_s;
        let change = trial.reading(baseline, wait)?.change.filter(|change| change.noise != Some(true))?;
        let (baseline_wait_s, wait_s) = (change.baseline, change.baseline + change.amount);
        let jobs = role.waits.jobs_started;
        let total_change_s = change.amount * jobs as f64;
        Some(Mover { name: role.name.clone(), jobs, baseline_wait_s, wait_s, total_change_s })
    };
    let mut moved: Vec<_> = after
        .figures
        .roles
        .iter()
        .filter_map(mover)
        .filter(|mover| (mover.wait_s - mover.baseline_wait_s).abs() > NEGLIGIBLE * mover.baseline_wait_s)
        .collect();
    moved.sort_by(|a, b| b.total_change_s.abs().total_cmp(&a.total_change_s.abs()));
    let (gains, losses) = moved.into_iter().partition(|mover| mover.total_change_s < 0.0);
    Movers { gains, losses }
}

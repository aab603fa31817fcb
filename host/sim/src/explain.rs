//! `--explain`: runs each arm again to follow one job, so that the figures' run pays nothing for it.

use allot_workload::Workload;
use rayon::prelude::*;

use crate::{Comparison, Error, Plan, Timeline, Trial};

/// The first job with this id.
fn find(workload: &Workload, job: &str) -> Option<usize> {
    workload.jobs.iter().position(|entry| workload.id(entry) == job.trim())
}

impl Plan {
    /// Says so at once if there would be nothing to explain.
    pub fn check_job(&self, job: &str) -> Result<(), Error> {
        if self.arms.iter().any(|arm| find(&arm.workload, job).is_some()) {
            return Ok(());
        }
        let workload = &self.arms[0].workload;
        let first = workload.jobs.first().map(|entry| workload.id(entry).to_owned()).unwrap_or_default();
        Err(Error::NoSuchJob { job: job.into(), first })
    }
}

impl Comparison {
    /// Gives a timeline to each arm that has the job and ran to its end.
    pub fn explain(&mut self, job: &str) -> Result<(), Error> {
        self.trials.par_iter_mut().map(|trial| trial.explain(job)).collect::<Vec<_>>().into_iter().collect()
    }
}

impl Trial {
    fn explain(&mut self, job: &str) -> Result<(), Error> {
        let arm = &self.arm;
        let Some(place) = find(&arm.workload, job).filter(|_| self.outcome.is_ok()) else { return Ok(()) };
        match Timeline::follow(arm.config.engine(&arm.catalog)?, &arm.workload, arm.cluster.left_out, place) {
            Ok(timeline) => self.explanation = Some(timeline),
            Err(fault) => self.outcome = Err(fault),
        }
        Ok(())
    }
}

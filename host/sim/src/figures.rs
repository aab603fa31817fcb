//! What a schedule comes to, overall and for each role. `docs/compare.md` defines each figure.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use allocator_api::Time;
use allot_workload::{Entry, Workload};
use indexmap::IndexMap;
use serde::Serialize;

use crate::{Cluster, Fate, Schedule};

/// In bounded slowdown, a shorter job counts as this long.
const SLOWDOWN_BOUND: Time = Time(10_000);

/// One arm's results. Field names are those of `--json`.
#[derive(Debug, Serialize)]
pub struct Figures {
    /// Over all jobs.
    #[serde(flatten)]
    pub waits: Waits,
    /// From the first submit to the last end.
    pub makespan_s: f64,
    /// For each of the cluster's resources, from 0 to 1.
    pub utilization: BTreeMap<String, f64>,
    /// How many runs were cut short.
    pub evictions: usize,
    /// What those runs had used of each resource, in units times seconds.
    pub lost_work: BTreeMap<String, f64>,
    /// The most common reason first.
    pub never_started: Vec<NeverStarted>,
    /// By name.
    pub roles: Vec<RoleFigures>,
}

/// How long some jobs waited. The times are over those that started, and are `None` if none did.
#[derive(Debug, Serialize)]
#[allow(missing_docs)]
pub struct Waits {
    pub jobs_started: usize,
    pub jobs_never_started: usize,
    pub mean_wait_s: Option<f64>,
    pub median_wait_s: Option<f64>,
    pub p95_wait_s: Option<f64>,
    pub max_wait_s: Option<f64>,
    pub mean_bounded_slowdown: Option<f64>,
}

/// The results of one role's own jobs.
#[derive(Debug, Serialize)]
pub struct RoleFigures {
    /// The role.
    pub name: String,
    /// How many it submitted.
    pub jobs: usize,
    /// How long they waited.
    #[serde(flatten)]
    pub waits: Waits,
}

/// The jobs that never started for one reason.
#[derive(Debug, Serialize)]
pub struct NeverStarted {
    /// Why not.
    pub reason: String,
    /// How many.
    pub jobs: usize,
    /// The id of the first.
    pub first_job: String,
}

impl Figures {
    /// The figures of `workload` when run to `schedule`.
    pub fn new(workload: &Workload, cluster: &Cluster, schedule: &Schedule) -> Self {
        let jobs = || workload.jobs.iter().zip(schedule.fates());
        let started = || {
            jobs().filter_map(
                |(job, fate)| if let Fate::Started(start) = fate { Some((job, start)) } else { None },
            )
        };
        let mut all = Tally::default();
        jobs().for_each(|(job, fate)| all.add(job, fate));

        let last_end = started().map(|(job, start)| start + job.duration).max();
        let makespan_s = last_end.map_or(0.0, |end| (end - workload.jobs[0].submit).seconds());
        let mut utilization = work(workload, cluster, started().map(|(job, _)| (job, job.duration)));
        for (used, total) in utilization.values_mut().zip(cluster.total.values()) {
            *used = if makespan_s > 0.0 { *used / (total * makespan_s) } else { 0.0 };
        }
        let cut_short = schedule.evictions.iter().map(|run| (&workload.jobs[run.job], run.at - run.since));
        Self {
            waits: all.finish(),
            makespan_s,
            utilization,
            evictions: schedule.evictions.len(),
            lost_work: work(workload, cluster, cut_short),
            never_started: never_started(workload, schedule),
            roles: by_role(workload, schedule),
        }
    }

    /// The results of the role `name`, if it has jobs.
    pub fn role(&self, name: &str) -> Option<&RoleFigures> {
        self.roles.binary_search_by_key(&name, |role| &role.name).ok().map(|place| &self.roles[place])
    }
}

/// What `runs` use of each of the cluster's resources, in units times seconds.
fn work<'a>(
    workload: &Workload,
    cluster: &Cluster,
    runs: impl Iterator<Item = (&'a Entry, Time)>,
) -> BTreeMap<String, f64> {
    let mut sums = vec![0.0; workload.resources.len()];
    for (job, time) in runs {
        sums.iter_mut().zip(workload.size(job)).for_each(|(sum, units)| *sum += units * time.seconds());
    }
    let sum =
        |name| workload.resources.iter().position(|asked| asked == name).map_or(0.0, |place| sums[place]);
    cluster.total.keys().map(|name| (name.clone(), sum(name))).collect()
}

fn by_role(workload: &Workload, schedule: &Schedule) -> Vec<RoleFigures> {
    let mut tallies = vec![Tally::default(); workload.roles.len()];
    for (job, fate) in workload.jobs.iter().zip(schedule.fates()) {
        tallies[workload.role(job)].add(job, fate);
    }
    let figures = |(name, tally): (&str, Tally)| RoleFigures {
        name: name.into(),
        jobs: tally.jobs,
        waits: tally.finish(),
    };
    let mut roles: Vec<_> = workload.roles.iter().map(AsRef::as_ref).zip(tallies).map(figures).collect();
    roles.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    roles
}

fn never_started(workload: &Workload, schedule: &Schedule) -> Vec<NeverStarted> {
    let mut groups = IndexMap::new();
    for (job, fate) in workload.jobs.iter().zip(schedule.fates()) {
        if let Fate::NeverStarted(reason) = fate {
            let group =
                || NeverStarted { reason: reason.into(), jobs: 0, first_job: workload.id(job).into() };
            groups.entry(reason).or_insert_with(group).jobs += 1;
        }
    }
    groups.sort_by_key(|_, group| Reverse(group.jobs));
    groups.into_values().collect()
}

#[derive(Clone, Default)]
struct Tally {
    jobs: usize,
    waits: Vec<Time>,
    slowdown: f64,
}

impl Tally {
    fn add(&mut self, job: &Entry, fate: Fate) {
        self.jobs += 1;
        if let Fate::Started(start) = fate {
            let wait = start - job.submit;
            self.waits.push(wait);
            self.slowdown +=
                ((wait + job.duration).seconds() / job.duration.max(SLOWDOWN_BOUND).seconds()).max(1.0);
        }
    }

    fn finish(mut self) -> Waits {
        let started = self.waits.len();
        let mean = |sum: f64| (started > 0).then(|| sum / started as f64);
        let mean_wait_s = mean(self.waits.iter().map(|wait| wait.seconds()).sum());
        let mut percentile = |percent: usize| {
            let rank = (started * percent).div_ceil(100).checked_sub(1)?;
            Some(self.waits.select_nth_unstable(rank).1.seconds())
        };
        Waits {
            jobs_started: started,
            jobs_never_started: self.jobs - started,
            mean_wait_s,
            median_wait_s: percentile(50),
            p95_wait_s: percentile(95),
            max_wait_s: percentile(100),
            mean_bounded_slowdown: mean(self.slowdown),
        }
    }
}

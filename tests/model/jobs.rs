//! A pass of job placement, as `docs/compare.md` has it.

use allocator_api::{Attributes, Time};
use allot_engine::{Blocked, IdleGuarantees};

use super::cluster::{At, Cluster, Holdings, Id};
use super::fit::{Obstacle, Part, unreserved};
use super::order::Sorters;
use super::resources::{Bundle, Scalars};

#[derive(Clone)]
pub struct Job {
    pub arrival: u64,
    pub id: u64,
    pub role: Id,
    pub framework: Id,
    pub task: Scalars,
    pub count: u32,
    pub submitted: Time,
    pub estimate: Time,
    pub requires: Attributes,
    pub attributes: Attributes,
    pub state: State,
}

#[derive(Clone)]
pub enum State {
    Untried,
    /// In this pass, and in vain.
    Tried,
    /// It queues again when this pass ends.
    Evicted,
    SetAside {
        reported: bool,
    },
    Running(Run),
}

#[derive(Clone)]
pub struct Run {
    parts: Vec<Part>,
    /// Going by its estimate.
    end: Time,
    grant: u64,
    /// It started within its role's guarantee.
    safe: bool,
}

impl Job {
    pub fn size(&self) -> Scalars {
        self.task.times(self.count)
    }

    fn run(&self) -> Option<&Run> {
        if let State::Running(run) = &self.state { Some(run) } else { None }
    }

    pub fn parts(&self) -> &[Part] {
        self.run().map_or(&[], |run| &run.parts)
    }

    pub fn held(&self) -> impl Iterator<Item = (At, &Bundle)> {
        let at = |part: &Part| At { agent: part.agent, role: self.role, framework: self.framework };
        self.parts().iter().map(move |part| (at(part), &part.bundle))
    }
}

/// What a pass did, by the jobs' ids.
#[derive(Default)]
pub struct Outcome {
    pub started: Vec<u64>,
    /// Each victim, and who evicted it.
    pub evicted: Vec<(u64, u64)>,
    pub set_aside: Vec<u64>,
}

/// Where and when the first job that lacks room is to start.
struct Booking {
    job: Job,
    time: Time,
    parts: Vec<Part>,
    /// The last grant before it was made.
    grant: u64,
}

impl Booking {
    /// A job that passes the booked one with no estimate is in its way, however late the booking is.
    fn is_outlasted(&self, end: Time, grant: u64) -> bool {
        end > self.time || end == Time::NEVER && grant > self.grant
    }
}

impl Cluster {
    /// Runs a pass, and another for as long as the last one evicted a job.
    pub fn place(&mut self, sorters: &mut Sorters) -> Outcome {
        let mut outcome = Outcome { set_aside: self.set_aside(), ..Outcome::default() };
        loop {
            let evicted = outcome.evicted.len();
            self.pass(sorters, &mut outcome);
            for job in self.jobs.clone() {
                match job.state {
                    State::Tried => self.set_state(job.id, State::Untried),
                    State::Evicted => self.set_state(job.id, self.queued(&job)),
                    _ => {}
                }
            }
            if outcome.evicted.len() == evicted {
                return outcome;
            }
        }
    }

    /// The state of a job that is submitted, or that comes back from an eviction.
    pub fn queued(&self, job: &Job) -> State {
        if self.is_hopeless(job) { State::SetAside { reported: false } } else { State::Untried }
    }

    /// Whether a job could not start even on an empty cluster.
    fn is_hopeless(&self, job: &Job) -> bool {
        let mut empty =
            Self { offers: Holdings::new(), accepted: Holdings::new(), ..self.keeping(|_| false) };
        empty.agents.iter_mut().for_each(|agent| agent.active = true);
        empty.attempt(job).is_err()
    }

    /// Judges every job that is not running afresh, and returns those that are news.
    fn set_aside(&mut self) -> Vec<u64> {
        let mut news = Vec::new();
        for job in self.jobs.clone().iter().filter(|job| job.run().is_none()) {
            let hopeless = self.is_hopeless(job);
            if hopeless && !matches!(job.state, State::SetAside { reported: true }) {
                news.push(job.id);
            }
            self.set_state(
                job.id,
                if hopeless { State::SetAside { reported: true } } else { State::Untried },
            );
        }
        news
    }

    fn pass(&mut self, sorters: &mut Sorters, outcome: &mut Outcome) {
        let mut guarantees_first = self.settings.idle_guarantees != IdleGuarantees::Hold;
        let (mut blocker, mut booking) = (None, None);
        let mut tries_left = self.settings.backfill_depth.unwrap_or(usize::MAX);
        while let Some(job) = self.next_job(sorters, &mut guarantees_first) {
            if blocker.is_some() {
                let Some(left) = tries_left.checked_sub(1) else { return };
                tries_left = left;
            }
            let attempt =
                self.attempt(&job).and_then(|parts| self.pass_booking(&job, parts, booking.as_ref()));
            let rebook = match attempt {
                Ok(parts) => {
                    self.start(&job, parts, outcome);
                    false
                }
                Err(_) if self.reclaim(&job, outcome) => true,
                Err(obstacle) => {
                    self.set_state(job.id, State::Tried);
                    let blocks = obstacle == Obstacle::Room && blocker.is_none();
                    blocker = blocker.or(blocks.then_some(job));
                    blocks
                }
            };
            match (&blocker, self.settings.blocked) {
                (Some(_), Blocked::Wait) => return,
                (Some(blocker), Blocked::Backfill) if rebook => booking = self.book(blocker),
                _ => {}
            }
        }
    }

    /// The oldest untried job of the first framework that has one. While any of those jobs is within a lent
    /// guarantee, the others wait.
    fn next_job(&self, sorters: &mut Sorters, guarantees_first: &mut bool) -> Option<Job> {
        let oldest = |(role, framework)| {
            let mut own = self.jobs.iter().filter(|job| (job.role, job.framework) == (role, framework));
            own.find(|job| matches!(job.state, State::Untried))
        };
        let order = sorters.order(self, |member| oldest((member.role, member.framework)).is_some());
        let mut jobs = order.into_iter().filter_map(oldest);
        let guaranteed =
            jobs.clone().find(|job| *guarantees_first && self.within_guarantee(job.role, job.size()));
        *guarantees_first = guaranteed.is_some();
        guaranteed.or(jobs.next()).cloned()
    }

    fn start(&mut self, job: &Job, parts: Vec<Part>, outcome: &mut Outcome) {
        self.count_grant(job.role, job.framework);
        self.set_state(job.id, self.running(job, parts));
        outcome.started.push(job.id);
    }

    fn running(&self, job: &Job, parts: Vec<Part>) -> State {
        let safe = self.within_guarantee(job.role, job.size());
        State::Running(Run { parts, end: self.now + job.estimate, grant: self.grants, safe })
    }

    fn set_state(&mut self, id: u64, state: State) {
        self.jobs.iter_mut().find(|job| job.id == id).unwrap().state = state;
    }

    /// The cluster with only the running jobs that pass `test`.
    fn keeping(&self, test: impl Fn(&Run) -> bool) -> Self {
        let mut cluster = self.clone();
        cluster.jobs.retain(|job| job.run().is_some_and(&test));
        cluster
    }

    /// The earliest estimated end after which `job` has room. An overdue job is taken to end now.
    fn book(&self, job: &Job) -> Option<Booking> {
        let mut ends: Vec<_> =
            self.jobs.iter().filter_map(Job::run).map(|run| run.end.max(self.now)).collect();
        ends.sort();
        ends.into_iter().find_map(|time| {
            let parts = self.keeping(|run| run.end > time).attempt(job).ok()?;
            Some(Booking { job: job.clone(), time, parts, grant: self.grants })
        })
    }

    /// A job that has room on `parts` must end by the booked time, or leave the booked job its agents and its quota.
    fn pass_booking(
        &self,
        job: &Job,
        parts: Vec<Part>,
        booking: Option<&Booking>,
    ) -> Result<Vec<Part>, Obstacle> {
        let outlasted = |booking: &&Booking| booking.is_outlasted(self.now + job.estimate, self.grants + 1);
        let Some(booking) = booking.filter(outlasted) else { return Ok(parts) };
        let mut then = self.keeping(|run| booking.is_outlasted(run.end, run.grant));
        let parts = self.attempt_within(job, |agent| {
            let (now, mut left) = (self.free(agent), then.free(agent));
            booking
                .parts
                .iter()
                .filter(|part| part.agent == agent.name)
                .for_each(|part| left.take(&part.bundle));
            // A reservation is not split with the booked job.
            let whole = Bundle::of(now.rest.iter().filter(|resource| left.rest.contains(resource)));
            Bundle { unreserved: now.unreserved.min(left.unreserved), ..whole }
        });
        let parts = parts.map_err(|_| Obstacle::Room)?;
        then.jobs.push(Job { state: self.running(job, parts.clone()), ..job.clone() });
        then.check_quota(booking.job.role, unreserved(&booking.parts)).map_err(|_| Obstacle::Room)?;
        Ok(parts)
    }

    /// Starts a job that is within its guarantee by evicting others, if that is allowed and would do.
    fn reclaim(&mut self, job: &Job, outcome: &mut Outcome) -> bool {
        let allowed = self.settings.idle_guarantees == IdleGuarantees::Reclaim
            && self.within_guarantee(job.role, job.size());
        let Some(victims) = allowed.then(|| self.victims(job)).flatten() else { return false };
        *self = self.evicting(&victims);
        outcome.evicted.extend(victims.into_iter().map(|victim| (victim, job.id)));
        self.start(job, self.attempt(job).unwrap(), outcome);
        true
    }

    fn evicting(&self, victims: &[u64]) -> Self {
        let mut cluster = self.clone();
        victims.iter().for_each(|&victim| cluster.set_state(victim, State::Evicted));
        cluster
    }

    /// Other roles' jobs that are above their guarantees, newest first, until there is room. Then those that
    /// turn out not to be needed are spared, oldest first.
    fn victims(&self, job: &Job) -> Option<Vec<u64>> {
        let suffice = |victims: &[u64]| self.evicting(victims).attempt(job).is_ok();
        let mut borrowers: Vec<_> = self
            .jobs
            .iter()
            .filter(|other| other.role != job.role && other.run().is_some_and(|run| !run.safe))
            .collect();
        borrowers.sort_by_key(|other| other.run().unwrap().grant);
        let mut victims = Vec::new();
        while !suffice(&victims) {
            let newest = borrowers.pop()?;
            victims.push(newest.id);
            if self.evicting(&victims).within_guarantee(newest.role, unreserved(newest.parts())) {
                victims.pop();
            }
        }
        for place in (0..victims.len()).rev() {
            let spared = victims.remove(place);
            if !suffice(&victims) {
                victims.insert(place, spared);
            }
        }
        Some(victims)
    }
}

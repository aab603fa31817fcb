//! Jobs, from submission to their end. They use the same books and quota rules as offers.

mod backfill;
mod claims;
mod classes;
mod fit;
mod forecast;
mod gang;
mod hopefuls;
mod index;
mod lookup;
mod observed;
mod pass;
mod queue;
mod reasons;
mod reclaim;
mod restore;
mod runs;
mod shapes;
mod trial;
mod vetting;
mod wants;
mod why;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use allocator_api::{Asker, Attributes, Job, Name, RoleId, Time};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::amounts::Amounts;
use crate::bundle::Bundle;
use crate::ledger::Owed;
use crate::table::{AgentId, JobSlot, MemberId, Table};
use crate::{Engine, Error, IdleGuarantees, Result};
use backfill::Booking;
use claims::Claim;
pub use classes::{Classes, Matcher};
use fit::{Ask, Part, Parts};
use forecast::Forecasts;
pub use gang::{Arrival, MAX_SHAPES};
use lookup::Lookup;
use pass::Pass;
pub use queue::Queue;
pub use restore::Placed;
use shapes::Shapes;
use vetting::Doubt;
pub use why::{Cause, Ranked, Standing, Why};

/// The most tasks in one job.
pub const MAX_TASKS: u32 = 10_000_000;

/// The caller's name for a job. No two live jobs share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a pass did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobEvent {
    /// All its tasks have their resources.
    Started(JobId),
    /// It has lost its resources, and waits again in its old place; but see [`Engine::defer_evictions`].
    Evicted {
        /// The victim.
        job: JobId,
        /// The job that took back its role's guarantee.
        by: JobId,
    },
    /// It could not start even on an empty cluster. It queues again if agents or quota change that.
    SetAside {
        /// Which.
        job: JobId,
        /// Why, with numbers.
        reason: String,
    },
}

pub struct Record {
    ask: Ask,
    estimate: Time,
    arrival: u64,
    id: JobId,
    member: MemberId,
    submitted: Time,
    attributes: Attributes,
    state: State,
}

enum State {
    Waiting,
    SetAside,
    /// It waits, in no queue, for evicted jobs to go.
    Claiming,
    Running(Box<Run>),
}

/// Whether the validators have seen a job.
#[derive(Clone, Copy)]
enum Vetted {
    Not,
    Before,
}

struct Run {
    parts: Parts,
    /// Going by its estimate.
    end: Time,
    /// The number of its grant. Jobs that share one are evicted together.
    grant: u64,
    fate: Fate,
}

/// Whether a running job can be chosen as a victim.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Open,
    Spared,
    Leaving,
}

impl Record {
    #[inline]
    fn run(&self) -> Option<&Run> {
        if let State::Running(run) = &self.state { Some(run) } else { None }
    }

    #[inline]
    fn parts(&self) -> &[Part] {
        if let State::Running(run) = &self.state { &run.parts } else { &[] }
    }
}

#[derive(Default)]
pub struct Jobs {
    table: Table<JobSlot, Record>,
    slots: HashMap<JobId, JobSlot>,
    lookup: Option<Lookup>,
    arrivals: u64,
    /// What all live jobs ask for.
    asked: Amounts,
    waiting: usize,
    shapes: Shapes,
    /// The members that have waiting jobs.
    queues: Vec<MemberId>,
    /// The running jobs, by estimated end.
    ends: BTreeSet<(Time, JobSlot)>,
    /// Under `reclaim`, the running jobs that did not start within a guarantee, by grant.
    evictable: BTreeSet<(u64, JobSlot)>,
    defers_evictions: bool,
    /// The running jobs that are on their way out.
    leaving: BTreeSet<JobSlot>,
    /// The oldest first.
    claims: Vec<Claim>,
    /// By arrival.
    set_aside: BTreeMap<u64, JobSlot>,
    unreported: Vec<u64>,
    doubt: Doubt,
    /// The first job that lacked room in the last pass, if the pass had to find out.
    blocker: Option<JobId>,
    booking: Booking,
    forecasts: Forecasts,
    pass: Pass,
    /// Whether a sorter reads demand.
    tell_demand: bool,
    /// Whether trying a job in vain leaves the sorters' order as it is.
    pub order_is_steady: bool,
}

impl Jobs {
    /// What the running jobs hold.
    pub fn held(&self) -> impl Iterator<Item = (AgentId, MemberId, &Bundle)> {
        self.table
            .iter()
            .flat_map(|(_, job)| job.parts().iter().map(|part| (part.agent, job.member, &part.bundle)))
    }
}

impl Engine {
    /// Queues a job, if the validators let it. It starts in some later [`place`](Self::place).
    pub fn submit(&mut self, member: MemberId, id: JobId, job: &Job) -> Result<()> {
        self.call(|engine| {
            let slot = engine.add_job(member, id, job, engine.now(), Vetted::Not)?;
            engine.queue_or_set_aside(slot);
            Ok(())
        })
    }

    /// Ends a running job, or cancels one that is not running.
    pub fn finish(&mut self, id: JobId) -> Result<()> {
        self.remove_job(self.job_slot(id)?);
        self.settle();
        Ok(())
    }

    /// The agents that a job runs on, each with its number of tasks. There are none while it waits.
    pub fn placement(&self, id: JobId) -> Result<Vec<(Name, u32)>> {
        let parts = self.jobs.table[self.job_slot(id)?].parts();
        Ok(parts
            .iter()
            .map(|part| (self.stock.agents[part.agent].about.party.name.clone(), part.tasks))
            .collect())
    }

    #[inline]
    fn job_slot(&self, id: JobId) -> Result<JobSlot> {
        self.jobs.slots.get(&id).copied().ok_or_else(|| Error::Unknown("job", id.to_string()))
    }

    #[inline]
    fn owed(&self) -> Owed {
        if self.settings.idle_guarantees == IdleGuarantees::Hold { Owed::Held } else { Owed::Lent }
    }

    /// Checks and records a job, which is then in no queue.
    #[inline]
    fn add_job(
        &mut self,
        member: MemberId,
        id: JobId,
        job: &Job,
        submitted: Time,
        vetted: Vetted,
    ) -> Result<JobSlot> {
        self.check_id(id)?;
        let task = self.read_job(member, job, vetted)?;
        self.check_size("the jobs", &(&self.jobs.asked + &(&task * job.count)))?;
        let ask = self.ask(self.members[member].role, job, task);
        Ok(self.record_job(member, id, job, ask, submitted))
    }

    #[inline]
    fn check_id(&self, id: JobId) -> Result<()> {
        if self.jobs.slots.contains_key(&id) { Err(Error::Exists("job", id.to_string())) } else { Ok(()) }
    }

    /// Checks a job by itself, and returns what each task needs.
    #[inline]
    fn read_job(&mut self, member: MemberId, job: &Job, vetted: Vetted) -> Result<Amounts> {
        let owner = self
            .members
            .get(member)
            .ok_or_else(|| Error::Conflict("the framework has left the role".into()))?;
        let (role, framework, count) = (owner.role, owner.framework, job.count);
        if !(1..=MAX_TASKS).contains(&count) {
            return Err(Error::Invalid(format!("a job has from 1 to {MAX_TASKS} tasks, not {count}")));
        }
        if job.estimate < Time::ZERO {
            return Err(Error::Invalid("a job's estimate cannot be negative".into()));
        }
        let asker = Asker { role: &self.roles[role].party, framework: &self.frameworks[framework].party };
        for validator in self.validators.iter_mut().filter(|_| matches!(vetted, Vetted::Not)) {
            validator.judge(&mut self.context, |validator| validator.check_job(&asker, job))?;
        }
        let task = self.amounts("a job's resources", &job.task)?;
        self.check_size("the job's tasks", &(&task * count))?;
        Ok(task)
    }

    /// Its class must be released in the end.
    #[inline]
    fn ask(&mut self, role: RoleId, job: &Job, task: Amounts) -> Ask {
        let class = self.stock.classes.acquire(&job.requires, &self.stock.agents);
        Ask { size: &task * job.count, task, count: job.count, role, class, gang: None }
    }

    #[inline]
    fn record_job(&mut self, member: MemberId, id: JobId, job: &Job, ask: Ask, submitted: Time) -> JobSlot {
        self.jobs.asked += &ask.size;
        self.jobs.arrivals += 1;
        let arrival = self.jobs.arrivals;
        let (estimate, attributes) = (job.estimate, job.attributes.clone());
        let record =
            Record { ask, estimate, arrival, id, member, submitted, attributes, state: State::Waiting };
        let slot = self.jobs.table.insert(record);
        self.jobs.slots.insert(id, slot);
        if let Some(lookup) = &mut self.jobs.lookup {
            lookup.by_member.insert((member, slot));
        }
        slot
    }

    #[inline]
    fn queue_or_set_aside(&mut self, slot: JobSlot) {
        if self.lasting_obstacle(slot).is_some() { self.set_aside(slot) } else { self.enqueue(slot) }
    }

    #[inline]
    fn remove_job(&mut self, slot: JobSlot) -> JobId {
        match self.jobs.table[slot].state {
            State::Waiting => self.dequeue(slot),
            State::SetAside => _ = self.jobs.set_aside.remove(&self.jobs.table[slot].arrival),
            State::Claiming => self.jobs.claims.retain(|claim| claim.slot != slot),
            State::Running(_) => self.stop(slot),
        }
        let job = self.jobs.table.remove(slot);
        self.jobs.slots.remove(&job.id);
        self.jobs.asked -= &job.ask.size;
        if let Some(lookup) = &mut self.jobs.lookup {
            lookup.by_member.remove(&(job.member, slot));
        }
        job.ask.shapes().iter().for_each(|shape| self.stock.classes.release(shape.class));
        job.id
    }
}

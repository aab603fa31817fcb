//! Jobs, from submission to their end. They use the same books and quota rules as offers.

mod backfill;
mod classes;
mod fit;
mod forecast;
mod hopefuls;
mod index;
mod lookup;
mod pass;
mod queue;
mod reasons;
mod reclaim;
mod restore;
mod shapes;
mod trial;
mod vetting;
mod wants;
mod why;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use allocator_api::{Asker, Attributes, Job, Name, Time};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::amounts::Amounts;
use crate::bundle::Bundle;
use crate::charges::Use;
use crate::ledger::Owed;
use crate::table::{AgentId, JobSlot, MemberId, Table};
use crate::{Engine, Error, IdleGuarantees, Result};
use backfill::Booking;
pub use classes::Classes;
use fit::{Ask, Part, Parts};
use forecast::Forecasts;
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
    /// It has lost its resources, and waits again in its old place.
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
    /// The number of its grant.
    grant: u64,
}

impl Record {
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
        let owner = self
            .members
            .get(member)
            .ok_or_else(|| Error::Conflict("the framework has left the role".into()))?;
        let (role, framework, count) = (owner.role, owner.framework, job.count);
        if self.jobs.slots.contains_key(&id) {
            return Err(Error::Exists("job", id.to_string()));
        }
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
        let size = &task * count;
        self.check_size("the job's tasks", &size)?;
        self.check_size("the jobs", &(&self.jobs.asked + &size))?;

        self.jobs.asked += &size;
        self.jobs.arrivals += 1;
        let class = self.stock.classes.acquire(&job.requires, &self.stock.agents);
        let (ask, arrival) = (Ask { size, task, count, role, class }, self.jobs.arrivals);
        let (estimate, attributes) = (job.estimate, job.attributes.clone());
        let record =
            Record { ask, estimate, arrival, id, member, submitted, attributes, state: State::Waiting };
        let slot = self.jobs.table.insert(record);
        self.jobs.slots.insert(id, slot);
        if let Some(lookup) = &mut self.jobs.lookup {
            lookup.by_member.insert((member, slot));
        }
        Ok(slot)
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
            State::Running(_) => self.stop(slot),
        }
        let job = self.jobs.table.remove(slot);
        self.jobs.slots.remove(&job.id);
        self.jobs.asked -= &job.ask.size;
        if let Some(lookup) = &mut self.jobs.lookup {
            lookup.by_member.remove(&(job.member, slot));
        }
        self.stock.classes.release(job.ask.class);
        job.id
    }

    #[inline]
    fn start(&mut self, slot: JobSlot, parts: Parts, at: Time) {
        self.grants += 1;
        let (grant, end) = (self.grants, at + self.jobs.table[slot].estimate);
        if self.settings.idle_guarantees == IdleGuarantees::Reclaim && !self.is_guaranteed(slot) {
            self.jobs.evictable.insert((grant, slot));
        }
        self.jobs.ends.insert((end, slot));
        parts.iter().for_each(|part| self.stock.take(part.agent, &part.bundle));
        if let Some(lookup) = &mut self.jobs.lookup {
            lookup.by_agent.extend(parts.iter().map(|part| (part.agent, slot)));
        }
        let job = &mut self.jobs.table[slot];
        self.jobs.forecasts.follow(&self.stock, job.ask.role, &parts, end, true);
        let (member, size, plain) = (job.member, job.ask.size.clone(), fit::unreserved(&parts));
        job.state = State::Running(Box::new(Run { parts, end, grant }));
        self.account(member, &size, &plain, Use::Allocated, Some(grant));
        self.post(self.members[member].role, &size, Some(grant));
    }

    #[inline]
    fn stop(&mut self, slot: JobSlot) {
        let job = &mut self.jobs.table[slot];
        let State::Running(run) = std::mem::replace(&mut job.state, State::Waiting) else { return };
        let (member, role, size) = (job.member, job.ask.role, -&job.ask.size);
        self.jobs.evictable.remove(&(run.grant, slot));
        self.jobs.ends.remove(&(run.end, slot));
        run.parts.iter().for_each(|part| self.free(part.agent, &part.bundle));
        if let Some(lookup) = &mut self.jobs.lookup {
            run.parts.iter().for_each(|part| _ = lookup.by_agent.remove(&(part.agent, slot)));
        }
        self.jobs.forecasts.follow(&self.stock, role, &run.parts, run.end, false);
        let plain = fit::unreserved(&run.parts);
        self.account(member, &size, &-&plain, Use::Allocated, None);
        self.post(role, &size, None);
        self.relieve(role, &plain);
    }
}

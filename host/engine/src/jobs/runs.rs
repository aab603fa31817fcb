//! Starts and stops jobs in the books.

use allocator_api::Time;

use super::fit::{Parts, unreserved};
use super::{Fate, Run, State};
use crate::charges::Use;
use crate::table::JobSlot;
use crate::{Engine, IdleGuarantees};

impl Engine {
    #[inline]
    pub(super) fn start(&mut self, slot: JobSlot, parts: Parts, at: Time) {
        let (run, evictable) = self.new_run(slot, parts, at);
        let grant = Some(run.grant);
        self.run(slot, run, evictable, grant);
    }

    /// The newest run, and whether it may be evicted.
    #[inline]
    pub(super) fn new_run(&mut self, slot: JobSlot, parts: Parts, at: Time) -> (Run, bool) {
        self.grants += 1;
        let (grant, end) = (self.grants, at + self.jobs.table[slot].estimate);
        let evictable = self.settings.idle_guarantees == IdleGuarantees::Reclaim && !self.is_guaranteed(slot);
        (Run { parts, end, grant, fate: Fate::Open }, evictable)
    }

    /// Books a run. The sorters count a grant only if given its number.
    #[inline]
    pub(super) fn run(&mut self, slot: JobSlot, run: Run, evictable: bool, grant: Option<u64>) {
        if evictable {
            self.jobs.evictable.insert((run.grant, slot));
        }
        self.jobs.ends.insert((run.end, slot));
        self.occupy(slot, &run);
        let job = &mut self.jobs.table[slot];
        let (member, size, plain) = (job.member, job.ask.size.clone(), unreserved(&run.parts));
        job.state = State::Running(Box::new(run));
        self.account(member, &size, &plain, Use::Allocated, grant);
        self.post(self.members[member].role, &size, grant);
    }

    #[inline]
    pub(super) fn stop(&mut self, slot: JobSlot) {
        let job = &mut self.jobs.table[slot];
        let State::Running(run) = std::mem::replace(&mut job.state, State::Waiting) else { return };
        let (member, role, size) = (job.member, job.ask.role, -&job.ask.size);
        self.jobs.evictable.remove(&(run.grant, slot));
        self.jobs.ends.remove(&(run.end, slot));
        if run.fate == Fate::Leaving {
            self.jobs.leaving.remove(&slot);
        }
        self.vacate(slot, &run);
        let plain = unreserved(&run.parts);
        self.account(member, &size, &-&plain, Use::Allocated, None);
        self.post(role, &size, None);
        self.relieve(role, &plain);
    }

    /// Takes a run's room on its agents.
    #[inline]
    pub(super) fn occupy(&mut self, slot: JobSlot, run: &Run) {
        run.parts.iter().for_each(|part| self.stock.take(part.agent, &part.bundle));
        if let Some(lookup) = &mut self.jobs.lookup {
            lookup.by_agent.extend(run.parts.iter().map(|part| (part.agent, slot)));
        }
        self.jobs.forecasts.follow(&self.stock, self.jobs.table[slot].ask.role, &run.parts, run.end, true);
    }

    #[inline]
    pub(super) fn vacate(&mut self, slot: JobSlot, run: &Run) {
        run.parts.iter().for_each(|part| self.free(part.agent, &part.bundle));
        if let Some(lookup) = &mut self.jobs.lookup {
            run.parts.iter().for_each(|part| _ = lookup.by_agent.remove(&(part.agent, slot)));
        }
        self.jobs.forecasts.follow(&self.stock, self.jobs.table[slot].ask.role, &run.parts, run.end, false);
    }
}

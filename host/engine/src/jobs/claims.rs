//! Reclaim for a front end whose victims take time to go.
//!
//! A job that has evicted others leaves its queue and has a claim: the places that it will take once all leaving jobs
//! are gone. While other jobs are tried, each claim is charged to its role and holds as much of its places as is free.
//! Between calls it holds nothing, so the books show only what runs.

use super::fit::{Parts, check_quota, unreserved};
use super::pass::Pass;
use super::{Fate, JobEvent, JobId, State};
use crate::bundle::Bundle;
use crate::ledger::Owed;
use crate::stock::Stock;
use crate::table::{AgentId, JobSlot};
use crate::{Engine, Result};

/// Each new claim looks at all the others. Further claimants wait for one of these to start.
const MAX_CLAIMS: usize = 256;

pub struct Claim {
    pub slot: JobSlot,
    parts: Parts,
    held: Vec<(AgentId, Bundle)>,
}

impl Claim {
    /// Takes what is free of its places, and says whether that is all of them.
    fn hold(&mut self, stock: &mut Stock) -> bool {
        let mut whole = true;
        for part in &self.parts {
            let free = stock.agents.get(part.agent).map(|agent| &agent.free);
            whole &= free.is_some_and(|free| free.contains(&part.bundle));
            if let Some(some) = free.map(|free| Bundle::from(free.plain.min(&part.bundle.plain))) {
                stock.take(part.agent, &some);
                self.held.push((part.agent, some));
            }
        }
        whole
    }

    fn release(&mut self, stock: &mut Stock) {
        self.held.drain(..).for_each(|(agent, bundle)| stock.put_back(agent, &bundle));
    }
}

impl Engine {
    /// From now on an evicted job keeps running, and stays charged, until it is finished; it does not queue again.
    /// The job that evicted it waits until then, and no other takes its room or its quota. No call of
    /// [`place`](Self::place) both starts and evicts a job.
    pub fn defer_evictions(&mut self) {
        self.jobs.defers_evictions = true;
    }

    /// Exempts a running job, and those tied to it, from eviction, or ends that. Either way it no longer counts as
    /// leaving, so a job that waited for it looks for other victims.
    pub fn spare_job(&mut self, id: JobId, spared: bool) -> Result<()> {
        self.decide_fate(id, if spared { Fate::Spared } else { Fate::Open })
    }

    /// Counts a running job as leaving, as if it had been evicted. Where evictions are deferred, no other is evicted
    /// for the room that it will free.
    pub fn mark_leaving(&mut self, id: JobId) -> Result<()> {
        self.decide_fate(id, Fate::Leaving)
    }

    fn decide_fate(&mut self, id: JobId, fate: Fate) -> Result<()> {
        let slot = self.job_slot(id)?;
        self.run_of(slot)?;
        self.set_fate(slot, fate);
        Ok(())
    }

    pub(super) fn set_fate(&mut self, slot: JobSlot, fate: Fate) {
        let State::Running(run) = &mut self.jobs.table[slot].state else { return };
        run.fate = fate;
        match fate {
            Fate::Leaving => self.jobs.leaving.insert(slot),
            Fate::Open | Fate::Spared => self.jobs.leaving.remove(&slot),
        };
    }

    /// Gives a job that cannot start a claim, if it may have one. The caller then takes it from its queue.
    pub(super) fn claim(&mut self, slot: JobSlot, pass: &mut Pass, events: &mut Vec<JobEvent>) -> bool {
        if self.jobs.claims.len() == MAX_CLAIMS || !self.may_reclaim(slot) {
            return false;
        }
        self.release_room();
        let found = self.without_leaving(|engine| {
            engine.hold_room();
            let found = engine.find_victims(slot);
            engine.release_room();
            found
        });
        let claimed = found.is_some();
        if let Some((victims, parts)) = found {
            let by = self.jobs.table[slot].id;
            for victim in victims {
                if !self.undo_start(victim, pass, events) {
                    self.set_fate(victim, Fate::Leaving);
                    events.push(JobEvent::Evicted { job: self.jobs.table[victim].id, by });
                }
            }
            let claim = Claim { slot, parts, held: Vec::new() };
            self.charge_claim(&claim);
            self.jobs.table[slot].state = State::Claiming;
            self.jobs.claims.push(claim);
        }
        self.hold_room();
        claimed
    }

    /// Between passes: starts the claimants that can start, and queues those whose claims can no longer be met.
    pub(super) fn review_claims(&mut self, events: &mut Vec<JobEvent>) {
        if self.jobs.claims.is_empty() {
            return;
        }
        for slot in self.without_leaving(Self::drop_void_claims) {
            self.jobs.table[slot].state = State::Waiting;
            self.queue_or_set_aside(slot);
        }
        // Room is held for all, but quota only for earlier ones: under a shared limit each would wait for the last.
        self.hold_room();
        for mut claim in std::mem::take(&mut self.jobs.claims) {
            claim.release(&mut self.stock);
            let slot = claim.slot;
            let parts = match self.can_meet(&mut claim) {
                true => Some(std::mem::take(&mut claim.parts)),
                false => self.attempt_now(slot).ok(),
            };
            if let Some(parts) = parts {
                self.start(slot, parts, self.now());
                events.push(JobEvent::Started(self.jobs.table[slot].id));
            } else {
                self.keep_claim(claim);
            }
        }
        self.lift_claims();
    }

    /// Runs `body` with the claims' room and quota out of reach.
    #[inline]
    pub(super) fn with_claims<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        if !self.jobs.claims.is_empty() {
            std::mem::take(&mut self.jobs.claims).into_iter().for_each(|claim| self.keep_claim(claim));
        }
        let result = body(self);
        if !self.jobs.claims.is_empty() {
            self.lift_claims();
        }
        result
    }

    /// The leaving jobs must be out of the stock.
    fn drop_void_claims(&mut self) -> Vec<JobSlot> {
        let mut void = Vec::new();
        for mut claim in std::mem::take(&mut self.jobs.claims) {
            if self.is_guaranteed(claim.slot) && self.can_meet(&mut claim) {
                self.keep_claim(claim);
            } else {
                void.push(claim.slot);
            }
        }
        self.lift_claims();
        void
    }

    /// Whether a claim that holds nothing could start on its places, as the stock stands.
    fn can_meet(&mut self, claim: &mut Claim) -> bool {
        let (ask, stock) = (&self.jobs.table[claim.slot].ask, &mut self.stock);
        let suited = claim.parts.iter().all(|part| {
            stock.agents.get(part.agent).is_some_and(|agent| agent.active)
                && stock.classes.has(ask.shapes()[part.shape as usize].class, part.agent)
        });
        let met = suited
            && check_quota(&stock.ledger, ask.role, &unreserved(&claim.parts), Owed::Lent).is_ok()
            && claim.hold(stock);
        claim.release(stock);
        met
    }

    fn keep_claim(&mut self, mut claim: Claim) {
        claim.hold(&mut self.stock);
        self.charge_claim(&claim);
        self.jobs.claims.push(claim);
    }

    fn charge_claim(&mut self, claim: &Claim) {
        self.stock.ledger.charge(self.jobs.table[claim.slot].ask.role, &unreserved(&claim.parts));
    }

    /// Gives back the room and the quota of all claims.
    fn lift_claims(&mut self) {
        self.release_room();
        for place in 0..self.jobs.claims.len() {
            let claim = &self.jobs.claims[place];
            let (role, charge) = (self.jobs.table[claim.slot].ask.role, unreserved(&claim.parts));
            self.stock.ledger.charge(role, &-&charge);
            self.relieve(role, &charge);
        }
    }

    fn hold_room(&mut self) {
        self.jobs.claims.iter_mut().for_each(|claim| _ = claim.hold(&mut self.stock));
    }

    fn release_room(&mut self) {
        self.jobs.claims.iter_mut().for_each(|claim| claim.release(&mut self.stock));
    }

    /// Runs `body` on the stock as it will be once the leaving jobs are gone.
    fn without_leaving<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        for job in self.jobs.leaving.iter().map(|&slot| &self.jobs.table[slot]) {
            job.parts().iter().for_each(|part| self.stock.put_back(part.agent, &part.bundle));
            self.stock.ledger.charge(job.ask.role, &-&unreserved(job.parts()));
        }
        let result = body(self);
        for job in self.jobs.leaving.iter().map(|&slot| &self.jobs.table[slot]) {
            job.parts().iter().for_each(|part| self.stock.take(part.agent, &part.bundle));
            self.stock.ledger.charge(job.ask.role, &unreserved(job.parts()));
        }
        result
    }
}

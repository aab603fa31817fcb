//! Asks what would fit if some running jobs were gone.

use super::Record;
use super::fit::{Ask, Parts, View, unreserved};
use crate::ledger::Owed;
use crate::stock::Stock;
use crate::table::{AgentId, JobSlot, Table};

/// Takes jobs out of the stock, and puts them back when dropped.
pub struct Trial<'a> {
    pub stock: &'a mut Stock,
    pub gone: Vec<JobSlot>,
    jobs: &'a Table<JobSlot, Record>,
    ask: &'a Ask,
    /// At most this many of the tasks fit, so that no search is made before it can succeed.
    room: u64,
}

impl<'a> Trial<'a> {
    pub fn new(stock: &'a mut Stock, jobs: &'a Table<JobSlot, Record>, ask: &'a Ask) -> Self {
        let room = stock.plan(ask, View::Free).err().unwrap_or(ask.count).into();
        Self { stock, gone: Vec::with_capacity(16), jobs, ask, room }
    }

    pub fn remove(&mut self, slot: JobSlot) {
        let job = &self.jobs[slot];
        for part in job.parts() {
            let before = self.room_on(part.agent);
            self.stock.put_back(part.agent, &part.bundle);
            self.room += u64::from(self.room_on(part.agent) - before);
        }
        self.charge(slot, -1);
        self.gone.push(slot);
    }

    /// Undoes the last removal.
    pub fn restore(&mut self) {
        if let Some(slot) = self.gone.pop() {
            self.jobs[slot].parts().iter().for_each(|part| self.stock.take(part.agent, &part.bundle));
            self.charge(slot, 1);
        }
    }

    pub fn attempt(&mut self, owed: Owed) -> Option<Parts> {
        (self.room >= self.ask.count.into())
            .then(|| self.stock.attempt(self.ask, View::Free, owed).ok())
            .flatten()
    }

    fn room_on(&self, agent: AgentId) -> u32 {
        self.stock.room_on(self.ask, agent, &self.stock.agents[agent].free)
    }

    fn charge(&mut self, slot: JobSlot, sign: i64) {
        if self.stock.ledger.has_quota() {
            let (job, plain) = (&self.jobs[slot], unreserved(self.jobs[slot].parts()));
            self.stock.ledger.charge(job.ask.role, &if sign < 0 { -&plain } else { plain });
        }
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        while !self.gone.is_empty() {
            self.restore();
        }
    }
}

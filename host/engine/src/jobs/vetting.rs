//! Sets aside the jobs that could never start, so that they block nothing.

use super::fit::{Obstacle, View};
use super::{JobEvent, Jobs, State};
use crate::Engine;
use crate::table::JobSlot;

/// Which jobs must be looked at again before the next pass.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    #[default]
    None,
    SetAside,
    /// Also the waiting ones, if any of their shapes may have lost its room.
    Shapes,
    All,
}

impl Jobs {
    /// The cluster has grown.
    pub fn vet_set_aside(&mut self) {
        self.doubt = self.doubt.max(Doubt::SetAside);
    }

    /// An agent has shrunk, or suits other jobs.
    pub fn vet_shapes(&mut self) {
        self.doubt = self.doubt.max(Doubt::Shapes);
    }

    /// The cluster or a quota has changed.
    pub fn vet_all(&mut self) {
        self.doubt = Doubt::All;
        self.forecasts.clear();
    }
}

impl Engine {
    /// What keeps a job from starting even on an empty cluster.
    #[inline]
    pub(super) fn lasting_obstacle(&mut self, slot: JobSlot) -> Option<Obstacle> {
        let owed = self.owed();
        self.stock.attempt(&self.jobs.table[slot].ask, View::Idle, owed).err()
    }

    pub(super) fn set_aside(&mut self, slot: JobSlot) {
        let job = &mut self.jobs.table[slot];
        job.state = State::SetAside;
        self.jobs.set_aside.insert(job.arrival, slot);
        self.jobs.unreported.push(job.arrival);
    }

    #[inline]
    pub(super) fn vet(&mut self, events: &mut Vec<JobEvent>) {
        if self.jobs.doubt != Doubt::None {
            self.vet_again();
        }
        for arrival in std::mem::take(&mut self.jobs.unreported) {
            if let Some(&slot) = self.jobs.set_aside.get(&arrival)
                && let Some(obstacle) = self.lasting_obstacle(slot)
            {
                let reason = self.describe(slot, obstacle, View::Idle);
                events.push(JobEvent::SetAside { job: self.jobs.table[slot].id, reason });
            }
        }
    }

    fn vet_again(&mut self) {
        let doubt = std::mem::take(&mut self.jobs.doubt);
        let all = doubt == Doubt::All || (doubt == Doubt::Shapes && !self.all_fit_when_idle());
        let queues =
            self.jobs.queues.iter().filter(|_| all).flat_map(|&member| self.members[member].queue.slots());
        let slots: Vec<_> = self.jobs.set_aside.values().copied().chain(queues).collect();
        for slot in slots {
            let hopeless = self.lasting_obstacle(slot).is_some();
            let job = &mut self.jobs.table[slot];
            match job.state {
                State::Waiting if hopeless => {
                    self.dequeue(slot);
                    self.set_aside(slot);
                }
                State::SetAside if !hopeless => {
                    job.state = State::Waiting;
                    self.jobs.set_aside.remove(&job.arrival);
                    self.enqueue(slot);
                }
                _ => {}
            }
        }
    }
}

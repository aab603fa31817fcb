//! Takes back a lent guarantee.

use super::fit::{Parts, unreserved};
use super::trial::Trial;
use crate::ledger::Owed;
use crate::table::JobSlot;
use crate::{Engine, IdleGuarantees};

impl Engine {
    /// Whether a job that started now would be safe from eviction, and may evict others to do so.
    #[inline]
    pub(super) fn may_reclaim(&self, slot: JobSlot) -> bool {
        self.settings.idle_guarantees == IdleGuarantees::Reclaim && self.is_guaranteed(slot)
    }

    #[inline]
    pub(super) fn is_guaranteed(&self, slot: JobSlot) -> bool {
        let ask = &self.jobs.table[slot].ask;
        self.stock.ledger.within_guarantee(ask.role, &ask.size)
    }

    /// The jobs whose eviction would let this one start, and where it would go. Nothing changes.
    pub(super) fn find_victims(&mut self, slot: JobSlot) -> Option<(Vec<JobSlot>, Parts)> {
        let (jobs, ask) = (&self.jobs.table, &self.jobs.table[slot].ask);
        let mut trial = Trial::new(&mut self.stock, jobs, ask);
        let mut newest = self
            .jobs
            .evictable
            .iter()
            .rev()
            .map(|&(_, slot)| slot)
            .filter(|&slot| jobs[slot].ask.role != ask.role);
        while trial.attempt(Owed::Lent).is_none() {
            let victim = newest.next()?;
            trial.remove(victim);
            // A job that could start again within its role's guarantee is not above it.
            if trial.stock.ledger.within_guarantee(jobs[victim].ask.role, &unreserved(jobs[victim].parts())) {
                trial.restore();
            }
        }
        // Some were taken on the way and turn out not to be needed. The oldest have the most work to lose.
        for victim in std::mem::take(&mut trial.gone).into_iter().rev() {
            trial.gone.push(victim);
            trial.restore();
            if trial.attempt(Owed::Lent).is_none() {
                trial.remove(victim);
            }
        }
        trial.attempt(Owed::Lent).map(|parts| (trial.gone.iter().rev().copied().collect(), parts))
    }
}

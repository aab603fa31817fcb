//! Takes back a lent guarantee.

use smallvec::SmallVec;

use super::Fate;
use super::fit::{Parts, unreserved};
use super::trial::Trial;
use crate::amounts::Amounts;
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
        let fate = |slot: JobSlot| jobs[slot].run().map(|run| run.fate);
        let mut newest =
            self.jobs.evictable.iter().rev().filter(|&&(_, slot)| jobs[slot].ask.role != ask.role).peekable();
        while trial.attempt(Owed::Lent).is_none() {
            let &(grant, first) = newest.next()?;
            let rest = std::iter::from_fn(|| newest.next_if(|next| next.0 == grant).map(|next| next.1));
            let tied: SmallVec<[JobSlot; 1]> =
                [first].into_iter().chain(rest).filter(|&slot| fate(slot) != Some(Fate::Leaving)).collect();
            if tied.iter().any(|&slot| fate(slot) == Some(Fate::Spared)) {
                continue;
            }
            tied.iter().for_each(|&victim| trial.remove(victim));
            let size =
                tied.iter().fold(Amounts::default(), |sum, &slot| &sum + &unreserved(jobs[slot].parts()));
            // A job that could start again within its role's guarantee is not above it.
            if trial.stock.ledger.within_guarantee(jobs[first].ask.role, &size) {
                tied.iter().for_each(|_| trial.restore());
            }
        }
        // Some were taken on the way and turn out not to be needed. The oldest have the most work to lose.
        let grant = |slot: JobSlot| jobs[slot].run().map(|run| run.grant);
        for tied in std::mem::take(&mut trial.gone).chunk_by(|&a, &b| grant(a) == grant(b)).rev() {
            trial.gone.extend(tied);
            tied.iter().for_each(|_| trial.restore());
            if trial.attempt(Owed::Lent).is_none() {
                tied.iter().for_each(|&victim| trial.remove(victim));
            }
        }
        trial.attempt(Owed::Lent).map(|parts| (trial.gone.iter().rev().copied().collect(), parts))
    }
}

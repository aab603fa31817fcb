//! Spares a pass from asking the sorters about jobs that cannot start in any order.
//!
//! Room only shrinks during a pass, so a job that fails a quick test once fails it for the rest of the pass. If no job
//! passes, the pass is over; if those of one framework do, they go by arrival. Either holds for any sorter.

use crate::ledger::Owed;
use crate::table::MemberId;
use crate::{Engine, IdleGuarantees};

pub enum Hope {
    None,
    /// The oldest untried job of this member is the next that might start.
    Only(MemberId),
    Several,
}

#[derive(Default)]
pub struct Hopefuls {
    enabled: bool,
    /// How many of the members with a queue have been looked at.
    seen: usize,
    /// Up to two of them, each with how many jobs at the back of its queue are not ruled out.
    found: [Option<(MemberId, usize)>; 2],
}

impl Engine {
    pub(super) fn hopefuls(&self) -> Hopefuls {
        // Evictions make room, and under a cap that may be reached each hopeless job counts.
        let evicts =
            self.settings.idle_guarantees == IdleGuarantees::Reclaim && self.stock.ledger.has_quota();
        let capped = self.settings.backfill_depth.is_some_and(|depth| self.jobs.waiting > depth);
        Hopefuls { enabled: !evicts && !capped, ..Hopefuls::default() }
    }

    /// Looks at each job once in a pass. Only if `may_skip` does it pass over hopeless jobs and answer `Only`.
    #[inline]
    pub(super) fn hope(&mut self, hopefuls: &mut Hopefuls, may_skip: bool) -> Hope {
        if !hopefuls.enabled {
            return Hope::Several;
        }
        let Some((member, left)) = self.renew(hopefuls, 0) else { return Hope::None };
        if !may_skip || self.renew(hopefuls, 1).is_some() {
            return Hope::Several;
        }
        let queue = &mut self.members[member].queue;
        queue.tried = queue.jobs.len() - left;
        Hope::Only(member)
    }

    /// Makes `found[place]` a member that still has a hopeful job.
    #[inline]
    fn renew(&mut self, hopefuls: &mut Hopefuls, place: usize) -> Option<(MemberId, usize)> {
        loop {
            let (member, left) =
                hopefuls.found[place].take().or_else(|| hopefuls.found[1].take()).or_else(|| {
                    hopefuls.seen += 1;
                    self.jobs.queues.get(hopefuls.seen - 1).map(|&member| (member, usize::MAX))
                })?;
            if let left @ 1.. = self.rule_out(member, left) {
                return Some(*hopefuls.found[place].insert((member, left)));
            }
        }
    }

    /// Of the last `left` jobs of a queue, how many remain from the first hopeful one on.
    #[inline]
    fn rule_out(&mut self, member: MemberId, left: usize) -> usize {
        let (role, queue) = (self.members[member].role, &self.members[member].queue);
        let (len, mut left) = (queue.jobs.len(), left.min(queue.untried()));
        if self.stock.has_reservations(role) {
            return left;
        }
        let mut room = self.stock.ledger.free.clone();
        if self.stock.ledger.has_quota() {
            self.stock.ledger.allowance(role, Owed::Lent).cut(&mut room);
        }
        while left > 0 {
            let slot = self.members[member].queue.jobs[len - left];
            if room.contains(&self.jobs.table[slot].ask.size) && self.may_pass_booking(slot) {
                break;
            }
            left -= 1;
        }
        left
    }
}

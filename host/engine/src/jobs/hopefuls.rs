//! Spares a pass from asking the sorters about jobs that cannot start in any order.
//!
//! Room only shrinks during a pass, so a job that fails a quick test once fails it for the rest of the pass. If no job
//! passes, the pass is over; if those of one framework do, they go by arrival. Either holds for any sorter.

use allocator_api::{RoleId, Time};

use super::queue::Waiting;
use crate::amounts::Amounts;
use crate::ledger::Owed;
use crate::table::MemberId;
use crate::{Engine, IdleGuarantees, lanes};

pub enum Hope {
    None,
    /// The oldest untried job of this member is the next that might start.
    Only(MemberId),
    Several,
}

#[derive(Default)]
pub struct Hopefuls {
    /// Whether to look at the shapes of the waiting jobs, and whether at the jobs themselves.
    by_shape: bool,
    by_job: bool,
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
        // Each walk takes a seed, and a sorter's luck should not hang on how many shapes there are.
        let draws = self.role_sorter.needs.seed || self.framework_sorters.needs.seed;
        let other_room =
            !self.stock.reserved_on.is_empty() || (evicts && self.role_order.any(lanes::OWED_JOBS));
        let by_shape = !draws && !other_room && self.jobs.shapes.are_few_for(self.jobs.waiting);
        Hopefuls { by_shape, by_job: !evicts && !capped, ..Hopefuls::default() }
    }

    /// Looks at each job once in a pass. Only if `may_skip` does it pass over hopeless jobs and answer `Only`.
    #[inline]
    pub(super) fn hope(&mut self, hopefuls: &mut Hopefuls, may_skip: bool) -> Hope {
        if hopefuls.by_shape && !self.any_has_room() {
            return Hope::None;
        }
        if !hopefuls.by_job {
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
        let left = left.min(queue.untried());
        if self.stock.has_reservations(role) {
            return left;
        }
        let room = self.most_for(role, Owed::Lent);
        let left = self.left_from(member, left, |_| &room);
        // Only now is the booking worth working out.
        let Some(longest) = (left > 0).then(|| self.time_to_booking()).flatten() else { return left };
        let beside = room.min(&self.jobs.booking.left_in_all);
        self.left_from(member, left, |estimate| if estimate > longest { &beside } else { &room })
    }

    /// The same, from the first job that is no larger than the `room` for its estimate.
    #[inline]
    fn left_from<'a>(&self, member: MemberId, left: usize, room: impl Fn(Time) -> &'a Amounts) -> usize {
        let jobs = &self.members[member].queue.jobs;
        let fits = |job: &Waiting| room(job.estimate).contains(&self.jobs.shapes[job.shape].ask.size);
        jobs.range(jobs.len() - left..).position(fits).map_or(0, |place| left - place)
    }

    /// How many of a member's next `most` untried jobs are sure to fail, up to the first that is not.
    #[inline]
    pub(super) fn count_hopeless(&mut self, member: MemberId, most: usize) -> usize {
        let (role, queue) = (self.members[member].role, &self.members[member].queue);
        let (first, most) = (queue.tried, most.min(queue.untried()));
        if most == 0 || self.stock.has_reservations(role) {
            return 0;
        }
        let room = self.most_for(role, self.owed());
        let reclaims = self.settings.idle_guarantees == IdleGuarantees::Reclaim
            && !self.stock.ledger.allowance(role, Owed::Lent).claim.is_zero();
        let is_hopeless = |&place: &usize| {
            let job = self.members[member].queue.jobs[place];
            let size = &self.jobs.shapes[job.shape].ask.size;
            let may_evict = reclaims && self.stock.ledger.within_guarantee(role, size);
            !(may_evict || (room.contains(size) && self.has_room(job.shape, job.estimate)))
        };
        (first..first + most).take_while(is_hopeless).count()
    }

    /// The most that is free and that quota lets a role take.
    #[inline]
    fn most_for(&self, role: RoleId, owed: Owed) -> Amounts {
        let ledger = &self.stock.ledger;
        let mut most = ledger.free.clone();
        if ledger.has_quota() {
            let allowance = ledger.allowance(role, owed);
            if owed == Owed::Held {
                most = most.min(&(&allowance.claim + &ledger.spare()));
            }
            allowance.cut(&mut most);
        }
        most
    }
}

//! The booking that keeps later jobs from delaying the first one that lacks room.

use allocator_api::{RoleId, Time};
use foldhash::HashMap;

use super::fit::{Obstacle, Parts, View, check_quota, unreserved};
use super::trial::Trial;
use crate::Engine;
use crate::amounts::Amounts;
use crate::bundle::Bundle;
use crate::ledger::Ledger;
use crate::table::{AgentId, JobSlot};

#[derive(Default)]
pub struct Booking {
    pub job: Option<JobSlot>,
    state: State,
    /// What the booked agents will have free beside the booked job. No other agent will have less than now.
    left: HashMap<AgentId, Bundle>,
    /// The same for the unreserved scalars of the whole cluster.
    left_in_all: Amounts,
    /// What the booked job will be charged.
    charge: Amounts,
    /// What will have been refunded by then. Kept only where there is quota.
    refunds: Vec<(RoleId, Amounts)>,
}

#[derive(Clone, Copy, Default)]
enum State {
    /// Most passes end before any job could delay the booked one, so this is worked out on demand.
    #[default]
    Unplanned,
    At(Time),
    /// Not even the end of all jobs would make room, so nothing is held for it.
    Impossible,
}

impl Booking {
    pub fn replan(&mut self) {
        self.state = State::Unplanned;
    }

    pub fn clear(&mut self) {
        (self.job, self.state) = (None, State::Unplanned);
    }
}

impl Engine {
    /// When the booked job is to start, if there is one.
    #[inline]
    pub(super) fn booked_time(&mut self) -> Option<Time> {
        if let (Some(slot), State::Unplanned) = (self.jobs.booking.job, self.jobs.booking.state) {
            self.jobs.booking.state = self.book_job(slot).map_or(State::Impossible, State::At);
        }
        if let State::At(time) = self.jobs.booking.state { Some(time) } else { None }
    }

    /// Plays the estimated ends forward until the job fits.
    fn book_job(&mut self, slot: JobSlot) -> Option<Time> {
        let (now, owed, jobs) = (self.now(), self.owed(), &mut self.jobs);
        let mut trial = Trial::new(&mut self.stock, &jobs.table, &jobs.table[slot].ask);
        let mut ends = jobs.ends.iter().map(|&(end, slot)| (end.max(now), slot)).peekable();
        let (time, parts) = loop {
            let (time, ended) = ends.next()?;
            trial.remove(ended);
            if ends.peek().is_none_or(|next| next.0 > time)
                && let Some(parts) = trial.attempt(owed)
            {
                break (time, parts);
            }
        };
        let booking = &mut jobs.booking;
        booking.charge = unreserved(&parts);
        booking.left_in_all = &trial.stock.ledger.free - &booking.charge;
        booking.left.clear();
        for part in parts {
            booking
                .left
                .entry(part.agent)
                .or_insert(trial.stock.agents[part.agent].free.clone())
                .subtract(&part.bundle);
        }
        booking.refunds.clear();
        if trial.stock.ledger.has_quota() {
            let gone = trial.gone.iter().map(|&slot| &jobs.table[slot]);
            booking.refunds.extend(gone.map(|job| (job.ask.role, unreserved(job.parts()))));
        }
        Some(time)
    }

    /// Whether a job that started now would still run at the booked time. One with no estimate always would.
    #[inline]
    fn outlasts_booking(&mut self, estimate: Time) -> bool {
        let end = self.now() + estimate;
        self.booked_time().is_some_and(|time| end > time || end == Time::NEVER)
    }

    /// A quick test that only a job that would delay the booked one fails. It must use no reservation.
    #[inline]
    pub(super) fn may_pass_booking(&mut self, slot: JobSlot) -> bool {
        !self.outlasts_booking(self.jobs.table[slot].estimate)
            || self.jobs.booking.left_in_all.contains(&self.jobs.table[slot].ask.size)
    }

    /// Takes a job that fits on `parts` now, and returns where it may go without delaying the booked one.
    #[inline]
    pub(super) fn pass_booking(&mut self, slot: JobSlot, parts: Parts) -> Result<Parts, Obstacle> {
        if !self.outlasts_booking(self.jobs.table[slot].estimate) {
            return Ok(parts);
        }
        let (owed, ask) = (self.owed(), &self.jobs.table[slot].ask);
        let parts = self
            .stock
            .attempt(ask, View::Within(&self.jobs.booking.left), owed)
            .map_err(|_| Obstacle::Booking)?;
        if self.stock.ledger.has_quota() && !self.leaves_booked_quota(ask.role, &unreserved(&parts)) {
            return Err(Obstacle::Booking);
        }
        Ok(parts)
    }

    fn leaves_booked_quota(&mut self, role: RoleId, charge: &Amounts) -> bool {
        let (owed, booking, ledger) = (self.owed(), &self.jobs.booking, &mut self.stock.ledger);
        let Some(booked) = booking.job.map(|slot| self.jobs.table[slot].ask.role) else { return true };
        let changes =
            || booking.refunds.iter().map(|(role, refund)| (*role, -refund)).chain([(role, charge.clone())]);
        let apply = |ledger: &mut Ledger, (role, change): (RoleId, Amounts)| {
            ledger.charge(role, &change);
            ledger.free -= &change;
        };
        changes().for_each(|change| apply(ledger, change));
        let fits = check_quota(ledger, booked, &booking.charge, owed).is_ok();
        changes().for_each(|(role, change)| apply(ledger, (role, -&change)));
        fits
    }

    /// Keeps the booking true as a job that passed it starts.
    #[inline]
    pub(super) fn note_backfill(&mut self, slot: JobSlot, parts: &Parts) {
        if self.jobs.booking.job.is_none() {
            return;
        }
        let (outlasts, booking) =
            (self.outlasts_booking(self.jobs.table[slot].estimate), &mut self.jobs.booking);
        if outlasts {
            booking.left_in_all -= &unreserved(parts);
            for part in parts {
                booking.left.entry(part.agent).and_modify(|left| left.subtract(&part.bundle));
            }
        } else if self.stock.ledger.has_quota() {
            booking.refunds.push((self.jobs.table[slot].ask.role, unreserved(parts)));
        }
    }
}

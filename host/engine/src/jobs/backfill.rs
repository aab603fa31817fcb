//! The booking that keeps later jobs from delaying the first one that lacks room.

use std::ops::Bound;

use allocator_api::{RoleId, Time};
use foldhash::HashMap;

use super::fit::{Obstacle, Parts, View, check_quota, unreserved};
use super::forecast::Forecast;
use crate::Engine;
use crate::amounts::Amounts;
use crate::bundle::Bundle;
use crate::ledger::Ledger;
use crate::table::{AgentId, Id, JobSlot};

#[derive(Default)]
pub struct Booking {
    pub job: Option<JobSlot>,
    state: State,
    /// What the booked agents will have free beside the booked job. No other agent will have less than now.
    left: HashMap<AgentId, Bundle>,
    /// The same for the unreserved scalars of the whole cluster.
    pub left_in_all: Amounts,
    /// What the booked job will be charged.
    charge: Amounts,
    /// What will have been refunded by then.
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
    /// Where a job that outlasts it may go.
    pub fn view(&self) -> View<'_> {
        View::Within(&self.left)
    }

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

    /// Books a job for the first of the estimated ends after which it fits.
    fn book_job(&mut self, slot: JobSlot) -> Option<Time> {
        let ask = &self.jobs.table[slot].ask;
        let lacking = self.stock.plan(ask, View::Free).err().map_or(0, |room| ask.count - room).into();
        let mut forecast = self.jobs.forecasts.take(&self.stock, ask);
        self.play_back(&mut forecast, lacking);
        forecast.refunds.iter().for_each(|(&role, sum)| charge(&mut self.stock.ledger, role, &-sum));
        let found = self.play_forward(&mut forecast, slot, lacking);
        if let Some((_, parts)) = &found {
            self.note_booking(&forecast, parts);
        }
        forecast.refunds.iter().for_each(|(&role, sum)| charge(&mut self.stock.ledger, role, sum));
        self.jobs.forecasts.keep(forecast);
        found.map(|(time, _)| time)
    }

    /// Moves a forecast back until it is too early for `lacking` more tasks, or is at the present.
    fn play_back(&self, forecast: &mut Forecast, lacking: u64) {
        for &(end, slot) in self.jobs.ends.range(..=last_at(forecast.until)).rev() {
            if end <= self.now() || (end <= forecast.until && forecast.gain < lacking) {
                break;
            }
            let job = &self.jobs.table[slot];
            forecast.remove(&self.stock, job.ask.role, job.parts());
            forecast.until = Time(end.0 - 1);
        }
    }

    /// Moves a forecast forward, and the ledger with it, until the job fits. Overdue jobs end now.
    fn play_forward(
        &mut self,
        forecast: &mut Forecast,
        slot: JobSlot,
        lacking: u64,
    ) -> Option<(Time, Parts)> {
        let (mut time, owed, jobs, stock) = (self.now(), self.owed(), &self.jobs, &mut self.stock);
        let mut ends =
            jobs.ends.range((Bound::Excluded(last_at(forecast.until)), Bound::Unbounded)).peekable();
        loop {
            while let Some(&(_, ended)) = ends.next_if(|&&(end, _)| end <= time) {
                let job = &jobs.table[ended];
                forecast.add(stock, job.ask.role, job.parts());
                charge(&mut stock.ledger, job.ask.role, &-&unreserved(job.parts()));
            }
            forecast.until = forecast.until.max(time);
            if forecast.gone > 0 && forecast.gain >= lacking {
                forecast.sort(stock);
                if let Ok(parts) = stock.attempt(&jobs.table[slot].ask, View::Later(forecast), owed) {
                    return Some((time, parts));
                }
            }
            time = ends.peek()?.0;
        }
    }

    /// The ledger must stand at the forecast's time.
    fn note_booking(&mut self, forecast: &Forecast, parts: &Parts) {
        let (booking, stock) = (&mut self.jobs.booking, &self.stock);
        booking.charge = unreserved(parts);
        booking.left_in_all = &stock.ledger.free - &booking.charge;
        booking.left.clear();
        for part in parts {
            let left = booking.left.entry(part.agent).or_insert_with(|| forecast.free(stock, part.agent));
            left.subtract(&part.bundle);
        }
        booking.refunds.clear();
        booking.refunds.extend(forecast.refunds.iter().map(|(&role, sum)| (role, sum.clone())));
    }

    /// The longest estimate with which a job that started now would end by the booked time. It is never unbounded.
    #[inline]
    pub(super) fn time_to_booking(&mut self) -> Option<Time> {
        Some(self.booked_time()?.min(Time::NEVER - Time(1)) - self.now())
    }

    /// Whether a job that started now would still run at the booked time. One with no estimate always would.
    #[inline]
    pub(super) fn outlasts_booking(&mut self, estimate: Time) -> bool {
        self.time_to_booking().is_some_and(|longest| estimate > longest)
    }

    /// Takes a job that fits on `parts` now, and returns where it may go without delaying the booked one.
    #[inline]
    pub(super) fn pass_booking(&mut self, slot: JobSlot, parts: Parts) -> Result<Parts, Obstacle> {
        if !self.outlasts_booking(self.jobs.table[slot].estimate) {
            return Ok(parts);
        }
        let (owed, ask) = (self.owed(), &self.jobs.table[slot].ask);
        let parts = self.stock.attempt(ask, self.jobs.booking.view(), owed).map_err(|_| Obstacle::Booking)?;
        if self.stock.ledger.has_quota() && !self.leaves_booked_quota(ask.role, &unreserved(&parts)) {
            return Err(Obstacle::Booking);
        }
        Ok(parts)
    }

    fn leaves_booked_quota(&mut self, role: RoleId, amounts: &Amounts) -> bool {
        let (owed, booking, ledger) = (self.owed(), &self.jobs.booking, &mut self.stock.ledger);
        let Some(booked) = booking.job.map(|slot| self.jobs.table[slot].ask.role) else { return true };
        let changes =
            || booking.refunds.iter().map(|(role, refund)| (*role, -refund)).chain([(role, amounts.clone())]);
        changes().for_each(|(role, change)| charge(ledger, role, &change));
        let fits = check_quota(ledger, booked, &booking.charge, owed).is_ok();
        changes().for_each(|(role, change)| charge(ledger, role, &-&change));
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

/// Makes a ledger stand as if `role` had taken `amounts`, which may be negative. Roles that no quota feels are left alone.
#[inline]
fn charge(ledger: &mut Ledger, role: RoleId, amounts: &Amounts) {
    ledger.free -= amounts;
    if ledger.governor(role).is_some() {
        ledger.charge(role, amounts);
    }
}

/// No job that ends at `time` comes after this in the order of ends.
fn last_at(time: Time) -> (Time, JobSlot) {
    (time, JobSlot::new(u32::MAX as usize))
}

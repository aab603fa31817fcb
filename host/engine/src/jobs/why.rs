//! Why a job waits. Asking changes no later decision.

use std::time::Duration;

use allocator_api::{Name, RoleId, Time};
use serde::Serialize;

use super::fit::{Obstacle, View};
use super::{JobId, State};
use crate::table::JobSlot;
use crate::{Blocked, Engine, Result, lanes};

/// The most roles ahead that a [`Standing`] names.
const MAX_RIVALS: usize = 3;

/// The kind of thing that holds a job back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// It could not start even on an empty cluster.
    Hopeless,
    /// It would take its role or an ancestor past a limit.
    Limit,
    /// What is free is kept for other roles.
    Guarantees,
    /// No agents have room.
    Room,
    /// It would delay the booked job.
    Booking,
    /// It has room, but the pass ended before its turn.
    Turn,
}

/// What holds a job back now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Why {
    /// In a word.
    pub cause: Cause,
    /// With numbers.
    pub reason: String,
    /// The job that it waits behind, if it has room itself.
    #[serde(skip)]
    pub behind: Option<JobId>,
}

/// Who is ahead of a waiting job.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Standing {
    /// How many older jobs its own framework has waiting.
    pub jobs_ahead: usize,
    /// How many roles with waiting jobs the role sorter puts before its own.
    pub roles_ahead: usize,
    /// The first few of those.
    pub rivals: Vec<Ranked>,
    /// Its own role.
    pub own: Ranked,
    /// How soon running jobs would leave it room, going by their estimates, if nothing else started.
    pub room_in_s: Option<f64>,
}

/// A role, and the role sorter's reason for its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs)]
pub struct Ranked {
    pub role: Name,
    pub reason: String,
}

impl Engine {
    /// Why each of these jobs was left waiting by the last pass; `None` for one that does not wait.
    ///
    /// `name` says what to call another job. The booking is worked out once for all of them.
    pub fn why(&mut self, jobs: &[JobId], name: &dyn Fn(JobId) -> String) -> Vec<Option<Why>> {
        let blocker = self.jobs.blocker.and_then(|id| self.job_slot(id).ok());
        let blocker = blocker.filter(|&slot| matches!(self.jobs.table[slot].state, State::Waiting));
        self.jobs.booking.job = blocker.filter(|_| self.settings.blocked == Blocked::Backfill);
        let whys = self.with_claims(|engine| {
            jobs.iter().map(|&id| engine.why_not(engine.job_slot(id).ok()?, blocker, name)).collect()
        });
        self.jobs.booking.clear();
        whys
    }

    fn why_not(
        &mut self,
        slot: JobSlot,
        blocker: Option<JobSlot>,
        name: &dyn Fn(JobId) -> String,
    ) -> Option<Why> {
        if matches!(self.jobs.table[slot].state, State::Running(_)) {
            return None;
        }
        let own = |cause, reason| Some(Why { cause, reason, behind: None });
        if matches!(self.jobs.table[slot].state, State::Claiming) {
            return own(
                Cause::Room,
                "is within its guarantee, and waits for the room of jobs that are leaving".into(),
            );
        }
        if let Some(obstacle) = self.lasting_obstacle(slot) {
            return own(Cause::Hopeless, self.describe(slot, obstacle, View::Idle));
        }
        let parts = match self.attempt_now(slot) {
            Ok(parts) => parts,
            Err(obstacle) => return own(obstacle.into(), self.describe(slot, obstacle, View::Free)),
        };
        let Some(blocker) = blocker.filter(|&blocker| blocker != slot) else {
            return own(Cause::Turn, "has room, and awaits the next pass".into());
        };
        let delays = self.pass_booking(slot, parts).is_err();
        let (job, estimate) = (&self.jobs.table[blocker], self.jobs.table[slot].estimate);
        let (behind, size) = (Some(job.id), self.resources(&job.ask.size.clone().into()));
        let other = format!("job {} of {} ({size})", name(job.id), self.roles[job.ask.role].party.name);
        let (cause, reason) = match (self.booked_time().filter(|_| delays), self.settings.backfill_depth) {
            (Some(time), _) => {
                let (own, booked) = (span(estimate), span(time - self.now()));
                (
                    Cause::Booking,
                    format!("would delay {other}, booked to start in {booked}; its own estimate is {own}"),
                )
            }
            (_, Some(depth)) if self.settings.blocked != Blocked::Wait => {
                (Cause::Turn, format!("has room, but is not among the {depth} jobs tried behind {other}"))
            }
            _ => (Cause::Turn, format!("has room, but is behind {other}, which has none")),
        };
        Some(Why { cause, reason, behind })
    }

    /// Where a waiting job stands in the order. This costs O(roles).
    pub fn standing(&mut self, id: JobId) -> Result<Standing> {
        let slot = self.job_slot(id)?;
        let job = &self.jobs.table[slot];
        let (role, queue) = (job.ask.role, &self.members[job.member].queue);
        let jobs_ahead =
            queue.jobs.partition_point(|other| self.jobs.table[other.slot].arrival < job.arrival);
        let (roles_ahead, rivals, own) = self.rank(role);
        let fits = self.attempt_now(slot).is_ok();
        self.jobs.booking.job = Some(slot).filter(|_| !fits);
        let room_at = self.booked_time().filter(|&time| time != Time::NEVER);
        self.jobs.booking.clear();
        let room_in_s = room_at.map(|time| (time - self.now()).seconds());
        Ok(Standing { jobs_ahead, roles_ahead, rivals, own, room_in_s })
    }

    /// How many roles are ahead of `role`, the first of them, and itself.
    fn rank(&mut self, role: RoleId) -> (usize, Vec<Ranked>, Ranked) {
        self.role_order.with_copy(&mut self.context, |order, context| {
            order.begin_all(context, lanes::JOBS);
            let ahead: Vec<_> =
                std::iter::from_fn(|| order.next(context)).take_while(|&id| id != role).collect();
            let mut ranked = |id: RoleId| {
                let role = &self.roles[id];
                Ranked { role: role.party.name.clone(), reason: order.explain(context, role.leaf) }
            };
            (ahead.len(), ahead.iter().take(MAX_RIVALS).map(|&id| ranked(id)).collect(), ranked(role))
        })
    }
}

impl From<Obstacle> for Cause {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Limit(_) => Self::Limit,
            Obstacle::Spare(_) => Self::Guarantees,
            Obstacle::Room => Self::Room,
            Obstacle::Booking => Self::Booking,
        }
    }
}

fn span(time: Time) -> String {
    match time {
        Time::NEVER => "unknown".into(),
        _ if time.0 > Time::NEVER.0 / 2 => "an unknown time".into(),
        _ => humantime::format_duration(Duration::from_secs(time.seconds().ceil() as u64)).to_string(),
    }
}

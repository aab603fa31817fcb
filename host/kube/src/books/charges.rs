//! Pods that are past the gate. Each is one running job of the engine, on the node where it is or is expected.

use std::sync::{Arc, LazyLock};

use allocator_api::{Job, Resources, Time};
use allot_engine::{JobId, MemberId, Result};
use foldhash::HashSet;

use super::eviction::Eviction;
use super::notices::Note;
use super::pods::{Booking, RETRY};
use super::{Books, Key};

/// How long room is held for a pod that the scheduler will not place. It retries at most every 10 s.
pub const PATIENCE: Time = Time(15_000);
/// The same for one of which no scheduler says anything. One with a long queue takes minutes to reach a pod.
pub const PATIENCE_WITH_SILENCE: Time = Time(300_000);

/// The agent of pods that count against their roles but hold no node's room. No node can have this name.
pub static PARKING: LazyLock<Arc<str>> = LazyLock::new(|| "(no node)".into());

pub struct Charge {
    pub job: JobId,
    pub member: MemberId,
    pub task: Resources,
    estimate: Time,
    pub seat: Seat,
    /// When it loses its planned room, unless it is bound by then.
    deadline: Time,
    /// And until when.
    pub eviction: (Eviction, Time),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seat {
    Bound(Arc<str>),
    Planned(Arc<str>),
    /// No node has room. It gets the next that does, ahead of the queue.
    Homeless,
    /// A node had room, but something that the books do not see kept it out. This lasts until it is bound.
    Stuck,
}

impl Seat {
    fn agent(&self) -> &Arc<str> {
        match self {
            Self::Bound(node) | Self::Planned(node) => node,
            Self::Homeless | Self::Stuck => &PARKING,
        }
    }
}

impl Books {
    pub(super) fn book_charged(&mut self, key: Key) {
        self.learn_kinds(key);
        if let Err(error) = self.join_nearest_role(key).and_then(|member| self.charge(key, member)) {
            // Its room at least is counted.
            match self.entries[&key].pod.node.clone() {
                Some(node) => self.book_foreign(key, node),
                None => self.release(key),
            }
            self.alarms.insert((self.engine.now() + RETRY, key));
            return self.notices.set(key, Some(Note::warning("NotCharged", error)));
        }
        self.follow_scheduler(key);
        self.follow_eviction(key);
    }

    /// Charges a pod, unless it is charged just so already.
    fn charge(&mut self, key: Key, member: MemberId) -> Result<()> {
        let entry = &self.entries[&key];
        let wanted = (member, &self.kinds.counted(&entry.pod.requests), entry.estimate());
        if entry.charge().is_some_and(|charge| (charge.member, &charge.task, charge.estimate) == wanted) {
            return Ok(());
        }
        let started = entry.passed().unwrap_or(Time::NEVER).min(self.engine.now());
        let seat = entry.pod.node.clone().map_or(Seat::Homeless, Seat::Bound);
        self.release(key);
        let (id, job) = (JobId(self.next_serial()), self.job_of(key));
        let adopted = self
            .make_room(seat.agent(), &job.task)
            .and_then(|()| self.engine.adopt_job(member, id, &job, started, seat.agent()));
        match adopted {
            Ok(()) => self.record_charge(key, member, id, job, seat),
            Err(_) => self.site(seat.agent()).held.subtract(&job.task),
        }
        adopted
    }

    /// Records a job that the engine runs, and that its node already counts.
    pub(super) fn record_charge(&mut self, key: Key, member: MemberId, id: JobId, job: Job, seat: Seat) {
        self.running.insert(id, key);
        self.tenants.track(member, true);
        self.list_seat(key, &seat, true);
        self.notices.set(key, None);
        self.loosen_group(key);
        let Job { task, estimate, .. } = job;
        let eviction = (Eviction::No, Time::NEVER);
        let charge = Charge { job: id, member, task, estimate, seat, deadline: Time::NEVER, eviction };
        self.edit(key, |entry| entry.booking = Booking::Charged(Box::new(charge)));
    }

    pub(super) fn refund(&mut self, key: Key, charge: &Charge) {
        let result = self.engine.finish(charge.job);
        self.expect(result);
        self.running.remove(&charge.job);
        self.tenants.untrack(charge.member, true);
        self.list_seat(key, &charge.seat, false);
        self.site(charge.seat.agent()).held.subtract(&charge.task);
    }

    /// Moves a charged pod.
    pub(super) fn reseat(&mut self, key: Key, seat: Seat) {
        let Some(charge) = self.entries[&key].charge().filter(|charge| charge.seat != seat) else { return };
        let (job, task, old) = (charge.job, charge.task.clone(), charge.seat.clone());
        if old.agent() != seat.agent() {
            let result =
                self.make_room(seat.agent(), &task).and_then(|()| self.engine.move_job(job, seat.agent()));
            let moved = self.expect(result).is_some();
            self.site(if moved { old.agent() } else { seat.agent() }).held.subtract(&task);
            if !moved {
                return;
            }
        }
        self.list_seat(key, &old, false);
        self.list_seat(key, &seat, true);
        self.notices.set(key, None);
        self.edit_charge(key, |charge| charge.seat = seat);
    }

    /// Puts a pod on the list for its kind of seat, or takes it off.
    fn list_seat(&mut self, key: Key, seat: &Seat, on: bool) {
        let list = match seat {
            Seat::Bound(_) => return,
            Seat::Planned(node) => &mut self.sites.entry(node.clone()).or_default().planned,
            Seat::Homeless => &mut self.homeless,
            Seat::Stuck => return self.count_stuck(&self.entries[&key].pod.id.namespace.clone(), on),
        };
        _ = if on { list.insert(key) } else { list.remove(&key) };
    }

    pub(super) fn edit_charge(&mut self, key: Key, edit: impl FnOnce(&mut Charge)) {
        self.edit(key, |entry| _ = entry.charge_mut().map(edit));
    }

    /// Moves a pod to where it is bound, or parks it once its planned room has gone unused for too long.
    fn follow_scheduler(&mut self, key: Key) {
        let (entry, now) = (&self.entries[&key], self.engine.now());
        if let Some(node) = entry.pod.node.clone() {
            return self.reseat(key, Seat::Bound(node));
        }
        let planned = entry.charge().filter(|charge| matches!(charge.seat, Seat::Planned(_)));
        let Some(charge) = planned.filter(|_| !entry.pod.gated) else { return };
        let (patience, message) = match &entry.pod.unschedulable {
            Some(message) => (PATIENCE, message.as_str()),
            None => (PATIENCE_WITH_SILENCE, "no scheduler has tried to place it"),
        };
        if charge.deadline <= now {
            let why = format!("counts against its role, but no room is held for it any longer: {message}");
            self.reseat(key, Seat::Stuck);
            self.notices.set(key, Some(Note::warning("Unschedulable", why)));
        } else if now + patience < charge.deadline {
            self.edit_charge(key, |charge| charge.deadline = now + patience);
            self.alarms.insert((now + patience, key));
        }
    }

    /// Plans a node for each admitted pod that has none, before the queue can take the room.
    pub(super) fn house_homeless(&mut self) {
        let mut no_room = HashSet::default();
        for key in self.homeless.clone() {
            let Some(member) = self.entries[&key].member() else { continue };
            let job = self.job_of(key);
            match (!no_room.contains(&job)).then(|| self.engine.find_room(member, &job)).flatten() {
                Some(node) => {
                    self.reseat(key, Seat::Planned(node.as_str().into()));
                    self.follow_scheduler(key);
                }
                None => {
                    no_room.insert(job);
                    self.edit_charge(key, |charge| charge.deadline = Time::NEVER);
                    let why = "is past the gate and counts against its role, but no node has room for it now";
                    self.notices.set(key, Some(Note::warning("Displaced", why)));
                }
            }
        }
        self.size_nodes();
    }
}

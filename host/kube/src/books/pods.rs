//! What each pod is to the books: nothing, a user of room, a waiter or a charge.

use std::mem::take;
use std::sync::Arc;

use allocator_api::{Job, Resources, Time};
use allot_engine::{Arrival, JobId, MemberId};

use super::Books;
use super::charges::Charge;
use super::eviction::Eviction;
use super::groups::GroupKey;
use super::matching::Class;
use super::namespaces::MAX_STUCK;
use super::notices::Note;
use crate::facts::{Pod, PodRef};

/// How long a pod that a validator or the API server has refused stays out of the queue.
pub const RETRY: Time = Time(30_000);

/// The books' name for a pod. Later pods have greater ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

impl Key {
    /// Pods queue in the order in which they were made, however late they join or often they are edited.
    pub fn arrival(self, created: Time) -> Arrival {
        // The key settles ties within a second, and the whole is exact in a sorter's `f64`.
        let second = (created.0 / 1000).clamp(0, (1 << 32) - 1) as u64;
        Arrival { time: created, turn: second << 21 | (self.0 % (1 << 21)) }
    }
}

pub struct Entry {
    pub pod: Pod,
    /// When these books admitted it. No fact undoes that, since the watch may lag behind the patch.
    pub admitted: Option<Time>,
    pub booking: Booking,
    /// The group that lists it.
    pub group: Option<GroupKey>,
    /// Its constraints, while the engine may match them.
    pub class: Option<Class>,
    /// Until when it stays out of the queue.
    refused: Option<Time>,
}

/// What has been counted for a pod, and so must be taken back.
#[derive(Default)]
pub enum Booking {
    #[default]
    Nothing,
    Foreign {
        node: Arc<str>,
        requests: Resources,
    },
    /// It has no job while its group is not ready.
    Waiting {
        member: MemberId,
        job: Option<JobId>,
    },
    Charged(Box<Charge>),
}

/// What the facts say that it should be.
enum Status {
    Nothing,
    Foreign(Arc<str>),
    Refused,
    Barred(Note),
    Waiting,
    Charged,
}

impl Entry {
    pub fn charge(&self) -> Option<&Charge> {
        if let Booking::Charged(charge) = &self.booking { Some(charge) } else { None }
    }

    pub fn charge_mut(&mut self) -> Option<&mut Charge> {
        if let Booking::Charged(charge) = &mut self.booking { Some(charge) } else { None }
    }

    pub fn member(&self) -> Option<MemberId> {
        match &self.booking {
            Booking::Waiting { member, .. } => Some(*member),
            _ => self.charge().map(|charge| charge.member),
        }
    }

    /// The job in which it waits.
    pub fn queued(&self) -> Option<JobId> {
        if let Booking::Waiting { job, .. } = self.booking { job } else { None }
    }

    pub fn is_gated(&self) -> bool {
        self.pod.gated && self.admitted.is_none()
    }

    /// When it passed the gate. A pod that never had one passed it as it was made.
    pub fn passed(&self) -> Option<Time> {
        (!self.is_gated()).then(|| self.admitted.or(self.pod.admitted).unwrap_or(self.pod.created))
    }

    pub fn estimate(&self) -> Time {
        self.pod.estimate.map_or(Time::NEVER, |estimate| estimate.max(Time::ZERO))
    }
}

impl Books {
    pub(super) fn see_pod(&mut self, pod: Pod) {
        let Some((key, entry)) = self.find(&pod.id) else { return self.add_pod(pod) };
        if entry.pod == pod {
            return;
        }
        let (queued, confirmed) = (entry.queued(), entry.admitted.is_some() && entry.pod.gated && !pod.gated);
        let leaving = entry.charge().is_some_and(|charge| charge.eviction.0 == Eviction::Leaving);
        let evicted = leaving && pod.terminating && !entry.pod.terminating;
        entry.pod = pod;
        if evicted {
            let note = Note::warning("Reclaimed", "was evicted, so that another role can have its guarantee");
            self.notices.set(key, Some(note));
        }
        if confirmed {
            self.notices.confirm(key);
        }
        if let Some(job) = queued {
            self.withdraw(job);
        }
        self.marked.pods.insert(key);
    }

    fn add_pod(&mut self, pod: Pod) {
        let key = Key(self.next_serial());
        self.keys.insert(pod.id.uid.clone(), key);
        self.spaces.entry(pod.id.namespace.clone()).or_default().pods.insert(key);
        let booking = Booking::Nothing;
        self.entries
            .insert(key, Entry { pod, admitted: None, booking, group: None, class: None, refused: None });
        self.marked.pods.insert(key);
    }

    pub(super) fn forget_pod(&mut self, pod: &PodRef) {
        let Some(key) = self.keys.remove(&pod.uid) else { return };
        self.release(key);
        self.file_in_group(key, None);
        self.entries.remove(&key);
        self.spaces.entry(pod.namespace.clone()).or_default().pods.remove(&key);
        self.prune_namespace(&pod.namespace);
        self.notices.forget(key);
        self.kinds.wanting.remove(&key);
        self.marked.pods.remove(&key);
    }

    pub(super) fn find(&mut self, pod: &PodRef) -> Option<(Key, &mut Entry)> {
        let key = *self.keys.get(&pod.uid)?;
        Some((key, self.entries.get_mut(&key)?))
    }

    /// Changes a pod's entry.
    pub(super) fn edit(&mut self, key: Key, edit: impl FnOnce(&mut Entry)) {
        self.entries.get_mut(&key).map(edit);
    }

    /// Books the marked pods, in the order of their admission: reclaim takes the newest first.
    pub(super) fn book_pods(&mut self) {
        while !self.marked.pods.is_empty() {
            let dated = |key| self.entries.get(&key).map(|entry| (entry.passed(), key));
            let mut marked: Vec<_> = take(&mut self.marked.pods).into_iter().filter_map(dated).collect();
            marked.sort_unstable();
            marked.into_iter().for_each(|(_, key)| self.book_pod(key));
        }
    }

    fn book_pod(&mut self, key: Key) {
        let entry = &self.entries[&key];
        let group = entry.pod.group.as_ref().filter(|_| self.is_managed(entry));
        self.file_in_group(key, group.map(|group| (entry.pod.id.namespace.clone(), group.name.clone())));
        match self.status(&self.entries[&key]) {
            Status::Nothing => self.bar(key, None),
            Status::Foreign(node) => self.book_foreign(key, node),
            Status::Refused => {}
            Status::Barred(note) => self.bar(key, Some(note)),
            Status::Waiting => self.book_waiting(key),
            Status::Charged => self.book_charged(key),
        }
    }

    fn is_managed(&self, entry: &Entry) -> bool {
        let namespace = self.spaces.get(&entry.pod.id.namespace).and_then(|space| space.namespace.as_ref());
        let admitted = entry.admitted.or(entry.pod.admitted).is_some();
        entry.pod.gated || admitted || namespace.is_some_and(|namespace| namespace.managed)
    }

    fn status(&self, entry: &Entry) -> Status {
        let pod = &entry.pod;
        if pod.finished {
            Status::Nothing
        } else if !self.is_managed(entry) {
            pod.node.clone().map_or(Status::Nothing, Status::Foreign)
        } else if entry.is_gated() {
            self.status_at_gate(entry)
        } else if pod.gated_by_others {
            Status::Nothing
        } else {
            Status::Charged
        }
    }

    fn status_at_gate(&self, entry: &Entry) -> Status {
        let pod = &entry.pod;
        // Without its namespace's labels, a pod's role and so its limits are not known.
        let space = self.spaces.get(&pod.id.namespace).filter(|space| space.namespace.is_some());
        let Some(space) = space.filter(|_| !pod.terminating) else { return Status::Nothing };
        if let Some(problem) = &pod.problem {
            Status::Barred(Note::warning("Invalid", problem))
        } else if pod.gated_by_others {
            Status::Barred(Note::normal(
                "OtherGate",
                "joins the queue once its other scheduling gates are gone",
            ))
        } else if space.stuck >= MAX_STUCK {
            let why =
                format!("waits until its namespace has fewer than {MAX_STUCK} unschedulable admitted pods");
            Status::Barred(Note::warning("TooManyUnschedulable", why))
        } else if entry.refused.is_some_and(|until| until > self.engine.now()) {
            Status::Refused
        } else {
            Status::Waiting
        }
    }

    /// Counts nothing for a pod, and says why if there is a reason to.
    fn bar(&mut self, key: Key, note: Option<Note>) {
        self.release(key);
        self.notices.set(key, note);
    }

    /// Keeps a pod out of the queue for a while.
    pub(super) fn refuse(&mut self, key: Key, note: Note) {
        let until = self.engine.now() + RETRY;
        self.edit(key, |entry| entry.refused = Some(until));
        self.alarms.insert((until, key));
        self.bar(key, Some(note));
    }

    pub(super) fn take_back_admission(&mut self, pod: &PodRef, reason: &str) {
        if let Some((key, entry)) = self.find(pod).filter(|(_, entry)| entry.pod.gated) {
            entry.admitted = None;
            self.refuse(
                key,
                Note::warning("NotAdmitted", format!("its gate could not be removed: {reason}")),
            );
        }
    }

    pub(super) fn book_foreign(&mut self, key: Key, node: Arc<str>) {
        self.bar(key, None);
        let requests = self.entries[&key].pod.requests.clone();
        self.site(&node).foreign.add(&requests);
        self.edit(key, |entry| entry.booking = Booking::Foreign { node, requests });
    }

    fn book_waiting(&mut self, key: Key) {
        let member = match self.join_asked_role(key) {
            Ok(member) => member,
            Err(allot_engine::Error::Fault(fault)) => {
                return self.refuse(key, Note::warning("BadRole", fault));
            }
            Err(error) => return self.bar(key, Some(Note::warning("BadRole", error))),
        };
        if let Some(obstacle) = self.learn_kinds(key) {
            return self.bar(key, Some(Note::warning("NeverFits", obstacle)));
        }
        if !matches!(self.entries[&key].booking, Booking::Waiting { member: old, .. } if old == member) {
            self.bar(key, None);
            self.tenants.track(member, false);
            self.edit(key, |entry| entry.booking = Booking::Waiting { member, job: None });
        }
        if self.entries[&key].group.is_none() {
            self.marked.singles.insert(key);
        }
    }

    /// Has the engine count what a pod asks for, or says why it cannot count all of it.
    pub(super) fn learn_kinds(&mut self, key: Key) -> Option<String> {
        let requests = &self.entries[&key].pod.requests;
        if self.kinds.learn(requests) {
            self.marked.sizes.extend(self.sites.keys().cloned());
            self.marked.pods.append(&mut self.kinds.wanting);
        }
        self.kinds.obstacle(requests).inspect(|_| _ = self.kinds.wanting.insert(key))
    }

    /// A pod as a job of one task.
    pub(super) fn job_of(&mut self, key: Key) -> Job {
        let entry = &self.entries[&key];
        let mut job = Job { estimate: entry.estimate(), ..Job::new(self.kinds.counted(&entry.pod.requests)) };
        // Each class costs an index of agents, and every pod of a DaemonSet has constraints of its own.
        let class = entry.pod.node.is_none().then(|| self.matching.class(&entry.pod.constraints));
        job.requires = class.as_deref().cloned().unwrap_or_default();
        self.edit(key, |entry| entry.class = class);
        job
    }

    /// Takes back whatever has been counted for a pod.
    pub(super) fn release(&mut self, key: Key) {
        let Some(entry) = self.entries.get_mut(&key) else { return };
        self.marked.groups.extend(entry.group.clone());
        entry.class = None;
        match take(&mut entry.booking) {
            Booking::Nothing => {}
            Booking::Foreign { node, requests } => self.site(&node).foreign.subtract(&requests),
            Booking::Waiting { member, job } => {
                job.into_iter().for_each(|job| self.withdraw(job));
                self.tenants.untrack(member, false);
            }
            Booking::Charged(charge) => self.refund(key, &charge),
        }
    }
}

//! Waiting pods as the engine's jobs, and their admission.

use std::mem::take;
use std::sync::Arc;

use allocator_api::{Job, Time};
use allot_engine::{JobId, MemberId};
use foldhash::HashMap;

use super::charges::Seat;
use super::notices::{Note, Review};
use super::pods::Booking;
use super::{Action, Books, Key};

/// Pods that are admitted together: one of the engine's waiting jobs.
pub struct Unit {
    /// Oldest first.
    pub pods: Vec<Key>,
    pub member: MemberId,
    /// When its last pod was made.
    pub arrived: Time,
    /// Which of the job's shapes each pod has.
    shapes: Vec<usize>,
    pub review: Review,
}

/// Pods that are ready to become a unit.
pub struct Ready {
    pub pods: Vec<Key>,
    /// Whether the rest of their group was admitted without them.
    pub left_behind: bool,
}

impl Books {
    /// Queues what is ready, and runs the engine. Half-admitted groups get a pass before newcomers are there.
    pub(super) fn queue_and_place(&mut self, actions: &mut Vec<Action>) {
        let mut ready = self.regroup();
        let unqueued = |key: &Key| {
            let single = self.entries.get(key).filter(|entry| entry.group.is_none());
            single.is_some_and(|entry| matches!(entry.booking, Booking::Waiting { job: None, .. }))
        };
        let singles = take(&mut self.marked.singles).into_iter().filter(unqueued);
        ready.extend(singles.map(|key| Ready { pods: vec![key], left_behind: false }));
        ready.sort_by_cached_key(|ready| ready.pods.last().map(|key| (self.entries[key].pod.created, *key)));

        let (first, rest): (Vec<_>, Vec<_>) = ready.into_iter().partition(|ready| ready.left_behind);
        if !first.is_empty() {
            first.into_iter().for_each(|ready| self.submit(ready.pods));
            self.place(actions);
        }
        rest.into_iter().for_each(|ready| self.submit(ready.pods));
        self.place(actions);
    }

    fn submit(&mut self, pods: Vec<Key>) {
        let Some((key, last)) = pods.last().map(|&key| (key, &self.entries[&key])) else { return };
        let (Some(member), arrived) = (last.member(), last.pod.created) else { return };
        let (id, (jobs, shapes)) = (JobId(self.next_serial()), self.shapes_of(&pods));
        if let Err(error) = self.engine.submit_gang(member, id, &jobs, key.arrival(arrived)) {
            return pods.into_iter().for_each(|key| self.refuse(key, Note::warning("Refused", &error)));
        }
        for &key in &pods {
            self.edit(key, |entry| entry.booking = Booking::Waiting { member, job: Some(id) });
            self.notices.set(key, None);
        }
        let review = self.notices.watch(id);
        self.units.insert(id, Unit { pods, member, arrived, shapes, review });
    }

    /// One job for each shape among some pods, and which of these each pod has. All end with the slowest.
    fn shapes_of(&mut self, pods: &[Key]) -> (Vec<Job>, Vec<usize>) {
        let estimate = pods.iter().map(|key| self.entries[key].estimate()).max().unwrap_or(Time::NEVER);
        let (mut jobs, mut places) = (Vec::<Job>::new(), HashMap::default());
        let shapes = pods.iter().map(|&key| {
            let place = *places.entry(Job { estimate, ..self.job_of(key) }).or_insert_with_key(|job| {
                jobs.push(Job { count: 0, ..job.clone() });
                jobs.len() - 1
            });
            jobs[place].count += 1;
            place
        });
        let shapes = shapes.collect();
        (jobs, shapes)
    }

    /// Takes a unit out of the queue. Its pods go on waiting.
    pub(super) fn withdraw(&mut self, id: JobId) {
        let Some(Unit { pods, member, review, .. }) = self.units.remove(&id) else { return };
        let result = self.engine.finish(id);
        self.expect(result);
        self.notices.unwatch(id, review);
        for key in pods {
            if self.entries[&key].queued().is_some() {
                self.edit(key, |entry| entry.booking = Booking::Waiting { member, job: None });
            }
        }
    }

    /// Books each pod of a job that has started, by itself and on its planned node.
    pub(super) fn admit(&mut self, id: JobId) -> Option<Action> {
        let Some(pieces) = self.split(id) else {
            let pods = self.units.get(&id)?.pods.clone();
            let note = Note::warning("Refused", "its place could not be booked");
            pods.into_iter().for_each(|key| self.refuse(key, note.clone()));
            return None;
        };
        let (Unit { pods, member, review, .. }, now) = (self.units.remove(&id)?, self.engine.now());
        self.notices.unwatch(id, review);
        for (&key, (id, job, node)) in pods.iter().zip(pieces) {
            self.sites.entry(node.clone()).or_default().held.add(&job.task);
            self.tenants.untrack(member, false);
            self.edit(key, |entry| entry.admitted = Some(now));
            self.record_charge(key, member, id, job, Seat::Planned(node));
        }
        let pods = pods.iter().map(|key| self.entries[key].pod.id.clone()).collect();
        Some(Action::Admit { pods, role: self.tenants.role(member).into() })
    }

    /// Gives each pod of a started unit a job and a node.
    fn split(&mut self, id: JobId) -> Option<Vec<(JobId, Job, Arc<str>)>> {
        let Unit { pods, shapes, .. } = self.units.get(&id)?;
        let (pods, shapes, placement) = (pods.clone(), shapes.clone(), self.engine.gang_placement(id));
        let spread = |(node, tasks): (allocator_api::Name, u32)| {
            std::iter::repeat_n(Arc::<str>::from(node.as_str()), tasks as usize)
        };
        let mut nodes: Vec<_> =
            self.expect(placement)?.into_iter().map(|parts| parts.into_iter().flat_map(spread)).collect();
        let mut pieces = Vec::new();
        for (&key, shape) in pods.iter().zip(shapes) {
            let piece = if pods.len() == 1 { id } else { JobId(self.next_serial()) };
            pieces.push((piece, self.job_of(key), nodes.get_mut(shape)?.next()?));
        }
        if pieces.len() > 1 {
            let lent: Vec<_> = pieces.iter().map(|(id, job, node)| (*id, job, &**node)).collect();
            let result = self.engine.split_job(id, &lent);
            self.expect(result)?;
        }
        Some(pieces)
    }
}

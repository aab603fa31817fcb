//! Which of a group's pods go together.
//!
//! This is worked out from the pods alone, so that a new leader comes to the same answer. A group has started while any
//! member is past the gate and neither finished nor terminating. After that its name is free for a new one.

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;

use allocator_api::Time;
use foldhash::HashSet;

use super::notices::Note;
use super::pods::{Booking, Entry};
use super::queue::Ready;
use super::{Books, Key};

/// The API server gives creation times in whole seconds.
const TICK: Time = Time(1000);

/// A namespace, and a name in it.
pub type GroupKey = (Arc<str>, Arc<str>);

#[derive(Default)]
pub struct Group {
    /// All managed pods with its label, in any state.
    members: BTreeSet<Key>,
    /// Whether the engine has yet to hear that its running jobs are evicted together.
    loose: bool,
}

/// What a group's waiting pods do.
#[derive(Default)]
struct Plan {
    ready: Vec<Ready>,
    held: Vec<(Key, Note)>,
}

impl Plan {
    fn hold(&mut self, pods: &[Key], note: &Note) {
        self.held.extend(pods.iter().map(|&key| (key, note.clone())));
    }
}

impl Books {
    /// Lists a pod in one group or in none, and marks the groups concerned.
    pub(super) fn file_in_group(&mut self, key: Key, new: Option<GroupKey>) {
        self.marked.groups.extend(new.clone());
        let old = self.entries[&key].group.clone();
        if old == new {
            return;
        }
        // The engine has it tied to its old group.
        self.release(key);
        if let Some(old) = old {
            let members = &mut self.groups.entry(old.clone()).or_default().members;
            if members.remove(&key) && members.is_empty() {
                self.groups.remove(&old);
            }
        }
        if let Some(new) = &new {
            self.groups.entry(new.clone()).or_default().members.insert(key);
        }
        self.edit(key, |entry| entry.group = new);
    }

    /// Notes that a pod has a new running job.
    pub(super) fn loosen_group(&mut self, key: Key) {
        let name = &self.entries[&key].group;
        if let Some(group) = name.as_ref().and_then(|name| self.groups.get_mut(name)) {
            group.loose = true;
            self.marked.groups.extend(name.clone());
        }
    }

    fn members(&self, name: &GroupKey) -> impl Iterator<Item = (Key, &Entry)> {
        self.groups
            .get(name)
            .into_iter()
            .flat_map(|group| &group.members)
            .map(|key| (*key, &self.entries[key]))
    }

    /// The members that are past the gate and mean to stay.
    pub(super) fn live_members(&self, name: &GroupKey) -> impl Iterator<Item = (Key, &Entry)> {
        self.members(name).filter(|(_, entry)| entry.charge().is_some() && !entry.pod.terminating)
    }

    /// Brings the marked groups into line, and returns what they have to queue.
    pub(super) fn regroup(&mut self) -> Vec<Ready> {
        let mut ready = Vec::new();
        for name in take(&mut self.marked.groups) {
            self.tie(&name);
            let mut plan = self.plan(&name);
            // A unit that is still wanted keeps its place.
            let mut kept = HashSet::default();
            plan.ready.retain(|ready| {
                let job = ready.pods.first().and_then(|key| self.entries[key].queued());
                let same = job.filter(|job| self.units.get(job).is_some_and(|unit| unit.pods == ready.pods));
                kept.extend(same);
                same.is_none()
            });
            let queued = self.members(&name).filter_map(|(_, entry)| entry.queued());
            let stale: BTreeSet<_> = queued.filter(|job| !kept.contains(job)).collect();
            stale.into_iter().for_each(|job| self.withdraw(job));
            plan.held.into_iter().for_each(|(key, note)| self.notices.set(key, Some(note)));
            ready.append(&mut plan.ready);
        }
        ready
    }

    fn tie(&mut self, name: &GroupKey) {
        if self.groups.get_mut(name).is_some_and(|group| take(&mut group.loose)) {
            let jobs: Vec<_> =
                self.live_members(name).filter_map(|(_, entry)| Some(entry.charge()?.job)).collect();
            if jobs.len() > 1 {
                let result = self.engine.tie_jobs(&jobs);
                self.expect(result);
            }
        }
    }

    fn plan(&self, name: &GroupKey) -> Plan {
        let mut plan = Plan::default();
        let waits =
            |(key, entry): (Key, &Entry)| matches!(entry.booking, Booking::Waiting { .. }).then_some(key);
        let mut waiting: Vec<_> = self.members(name).filter_map(waits).collect();
        waiting.sort_by_key(|key| self.entries[key].pod.created);
        let Some(oldest) = waiting.first().map(|key| &self.entries[key]) else { return plan };
        let live = self.live_members(name).count();
        let model = self.live_members(name).next().map_or(oldest, |(_, entry)| entry);

        let (agreeing, others): (Vec<_>, Vec<_>) =
            waiting.iter().partition(|key| terms(&self.entries[*key]) == terms(model));
        if let Some(other) = others.first() {
            let (one, other) = (self.describe_terms(model), self.describe_terms(&self.entries[other]));
            let note = Note::warning(
                "BadGroup",
                format!("the pods of group {} disagree: {one}, but {other}", name.1),
            );
            // Until it has started, there is no telling who is right.
            plan.hold(if live == 0 { &waiting } else { &others }, &note);
            if live == 0 {
                return plan;
            }
        }
        match terms(model).0 {
            size if live >= size => {
                plan.ready.extend(agreeing.iter().map(|&key| Ready { pods: vec![key], left_behind: false }));
            }
            size => self.plan_gang(name, &agreeing, size, live, &mut plan),
        }
        plan
    }

    /// For a group with fewer than `size` live members.
    fn plan_gang(&self, name: &GroupKey, waiting: &[Key], size: usize, live: usize, plan: &mut Plan) {
        let passed: Vec<_> = self.members(name).filter_map(|(_, entry)| entry.passed()).collect();
        let last = passed.iter().max();
        let made_by = |time: Time| waiting.partition_point(|key| self.entries[key].pod.created <= time);
        let going = match live {
            1.. => waiting.len().min(size - live),
            0 if waiting.len() >= size => size,
            // The rest of their run has succeeded, so no more will come.
            0 if waiting.len() + self.done_before(name, waiting) % size >= size => waiting.len(),
            // Those that were there when the last member was admitted belong to its run, though that has ended.
            0 => last.map_or(0, |&last| made_by(last - TICK)),
        };
        let (gang, rest) = waiting.split_at(going);
        if gang.is_empty() {
            let why = format!("group {} has {} of its {size} pods ready to queue", name.1, rest.len());
            return plan.hold(rest, &Note::normal("GroupIncomplete", why));
        }
        let left_behind = live > 0 && last.is_some_and(|&last| made_by(last) >= going);
        plan.ready.push(Ready { pods: gang.to_vec(), left_behind: left_behind && passed.len() < size });
        let why = format!("waits for the first {size} pods of group {} to be admitted", name.1);
        plan.hold(rest, &Note::normal("BehindGroup", why));
    }

    /// How many members have succeeded for the controller that made the oldest of `waiting`.
    fn done_before(&self, name: &GroupKey, waiting: &[Key]) -> usize {
        let Some(owner) = waiting.first().and_then(|key| self.entries[key].pod.owner.as_ref()) else {
            return 0;
        };
        self.members(name)
            .filter(|(_, entry)| entry.pod.succeeded && entry.pod.owner.as_ref() == Some(owner))
            .count()
    }

    fn describe_terms(&self, entry: &Entry) -> String {
        let (size, member) = terms(entry);
        let role = member.map_or("", |member| self.tenants.role(member));
        format!("{} has size {size} and role {role}", entry.pod.id.name)
    }
}

/// What a group's pods must agree on: its size and its role.
fn terms(entry: &Entry) -> (usize, Option<allot_engine::MemberId>) {
    (entry.pod.group.as_ref().map_or(1, |group| group.size.max(1) as usize), entry.member())
}

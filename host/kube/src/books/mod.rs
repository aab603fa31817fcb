//! Takes facts, drives the engine, and says what to do. No I/O.
//!
//! [`Books::observe`] only files a fact and marks what it touches. [`Books::decide`] then brings the engine into line
//! with whatever is marked. So facts may come in any order, and a rebuild is no special case.

mod charges;
mod eviction;
mod groups;
mod kinds;
mod matching;
mod messages;
mod namespaces;
mod nodes;
mod notices;
mod pods;
mod queue;
mod report;
mod sum;
mod tenants;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use allocator_api::Time;
use allot_engine::{Engine, JobEvent, JobId};
use foldhash::HashMap;

use crate::facts::{PodRef, SLOTS};
use groups::{Group, GroupKey};
use kinds::Kinds;
use matching::Matching;
pub use messages::{Action, Change, Notice, Outcome};
use namespaces::Space;
use nodes::Site;
use notices::Notices;
use pods::{Entry, Key};
use queue::Unit;
use tenants::Tenants;

/// The engine is also changed from outside, by swaps and reloads, so a pass runs at least this often.
const PASS_INTERVAL: Time = Time(1000);

/// What one controller knows of a cluster, and has decided.
pub struct Books {
    engine: Engine,
    tenants: Tenants,
    kinds: Kinds,
    matching: Matching,
    notices: Notices,

    /// From the config.
    namespace_roles: BTreeMap<String, String>,
    spaces: HashMap<Arc<str>, Space>,
    sites: HashMap<Arc<str>, Site>,
    entries: HashMap<Key, Entry>,
    /// By uid.
    keys: HashMap<Arc<str>, Key>,
    groups: HashMap<GroupKey, Group>,
    /// The engine's waiting jobs, oldest first.
    units: BTreeMap<JobId, Unit>,
    /// The pod of each of its running jobs.
    running: HashMap<JobId, Key>,
    /// Admitted pods for which no node has room.
    homeless: BTreeSet<Key>,
    /// When to look at a pod again.
    alarms: BTreeSet<(Time, Key)>,

    marked: Marked,
    next_pass: Time,
    /// The last [`Key`] or [`JobId`] given out.
    serial: u64,
    /// How many calls the engine has refused that the books were sure of.
    slips: u64,
}

/// What has changed since the last decision.
#[derive(Default)]
struct Marked {
    /// Nodes whose own facts are new.
    nodes: BTreeSet<Arc<str>>,
    /// Nodes whose agents may have the wrong size.
    sizes: BTreeSet<Arc<str>>,
    pods: BTreeSet<Key>,
    /// Pods of no group that are ready to queue.
    singles: BTreeSet<Key>,
    groups: BTreeSet<GroupKey>,
}

impl Marked {
    fn any(&self) -> bool {
        !(self.nodes.is_empty() && self.sizes.is_empty() && self.pods.is_empty() && self.groups.is_empty())
    }
}

impl Books {
    /// Takes over an engine that has no agents or frameworks.
    pub fn new(mut engine: Engine, namespace_roles: BTreeMap<String, String>) -> allot_engine::Result<Self> {
        let matching = Matching::default();
        engine.set_matcher(matching.matcher());
        engine.hide_from_shares(SLOTS)?;
        engine.defer_evictions();
        Ok(Self {
            engine,
            tenants: Tenants::default(),
            kinds: Kinds::default(),
            matching,
            notices: Notices::default(),
            namespace_roles,
            spaces: HashMap::default(),
            sites: HashMap::default(),
            entries: HashMap::default(),
            keys: HashMap::default(),
            groups: HashMap::default(),
            units: BTreeMap::new(),
            running: HashMap::default(),
            homeless: BTreeSet::new(),
            alarms: BTreeSet::new(),
            marked: Marked::default(),
            next_pass: Time::ZERO,
            serial: 0,
            slips: 0,
        })
    }

    /// The caller moves its clock, which counts from the Unix epoch.
    pub fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }

    /// Files a fact. Kinds may come in any order.
    pub fn observe(&mut self, change: Change) {
        match change {
            Change::Pod(pod) => self.see_pod(*pod),
            Change::PodGone(pod) => self.forget_pod(&pod),
            Change::Node(node) => self.see_node(node.name.clone(), Some(node)),
            Change::NodeGone(name) => self.see_node(name, None),
            Change::Namespace(namespace) => self.see_namespace(namespace.name.clone(), Some(namespace)),
            Change::NamespaceGone(name) => self.see_namespace(name, None),
        }
    }

    /// Takes back an action that has failed.
    pub fn hear(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::NotAdmitted { pod, reason } => self.take_back_admission(&pod, &reason),
            Outcome::NotEvicted { pods, reason } => self.take_back_eviction(&pods, &reason),
        }
    }

    /// What to do now, in the sorters' order. It is cheap if nothing has changed.
    ///
    /// Call it only while the lists of pods, nodes and namespaces are all complete.
    pub fn decide(&mut self) -> Vec<Action> {
        let (now, mut actions) = (self.engine.now(), Vec::new());
        while let Some(&(_, key)) = self.alarms.first().filter(|alarm| alarm.0 <= now) {
            self.alarms.pop_first();
            self.marked.pods.insert(key);
        }
        // A group's start lets its further members queue, hence the loop.
        while self.marked.any() || self.next_pass <= now {
            self.next_pass = now + PASS_INTERVAL;
            self.take_stock();
            self.house_homeless();
            self.queue_and_place(&mut actions);
        }
        self.tenants.prune(&mut self.engine);
        actions
    }

    /// Tells the engine what is held, and starts nothing. After this the roles exist, so sorters can be reminded.
    pub fn take_stock(&mut self) {
        self.describe_nodes();
        self.book_pods();
        self.size_nodes();
    }

    /// Runs one pass of the engine.
    fn place(&mut self, actions: &mut Vec<Action>) {
        let (mut events, mut victims) = (Vec::new(), Vec::new());
        self.engine.place(&mut events);
        for event in events {
            match event {
                JobEvent::Started(job) => actions.extend(self.admit(job)),
                JobEvent::Evicted { job, by } => victims.push((job, by)),
                JobEvent::SetAside { .. } => {}
            }
        }
        actions.extend(victims.into_iter().filter_map(|(job, by)| self.evict(job, by)));
    }

    /// Every pod, so that a new list can find those that have gone.
    pub fn pods(&self) -> impl Iterator<Item = &PodRef> {
        self.entries.values().map(|entry| &entry.pod.id)
    }

    /// The same for nodes.
    pub fn nodes(&self) -> impl Iterator<Item = &Arc<str>> {
        self.sites.iter().filter(|(_, site)| site.node.is_some()).map(|(name, _)| name)
    }

    /// The same for namespaces.
    pub fn namespaces(&self) -> impl Iterator<Item = &Arc<str>> {
        self.spaces.iter().filter(|(_, space)| space.namespace.is_some()).map(|(name, _)| name)
    }

    /// Replaces the roles that the config gives to namespaces.
    pub fn set_namespace_roles(&mut self, roles: BTreeMap<String, String>) {
        let old = take(&mut self.namespace_roles);
        for name in old.keys().chain(roles.keys()).filter(|&name| old.get(name) != roles.get(name)) {
            self.mark_namespace(name);
        }
        self.namespace_roles = roles;
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Takes the result of a call that only a fault in the books could make fail.
    #[track_caller]
    fn expect<T>(&mut self, result: allot_engine::Result<T>) -> Option<T> {
        #[cfg(test)]
        assert_eq!(result.as_ref().err(), None);
        self.slips += u64::from(result.is_err());
        result.ok()
    }
}

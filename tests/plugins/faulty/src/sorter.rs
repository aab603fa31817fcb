//! Collects and sorts, by the cpus held or by what the option `by` names.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use allocator_api::{Error, Facts, Gauge, Lanes, Needs, NodeId, Plugin, ResourceId, Setup, Sorter, Walk};

use crate::{Fault, coin};

pub struct FaultySorter {
    fault: Fault,
    by: String,
    backwards: bool,
    /// In the order of joining, but for departures. That order breaks ties.
    nodes: Vec<NodeId>,
    /// The most cpus that each node has held.
    peaks: BTreeMap<String, i64>,
    /// Each node's key when it last changed.
    cached: BTreeMap<NodeId, i64>,
    /// Last first.
    rest: Vec<NodeId>,
}

impl Plugin for FaultySorter {
    const NAME: &str = "faulty-sorter";
    const OPTIONS: &[(&str, &str)] =
        &[crate::OPTIONS[0], ("by", "peak, wait, priority or lot; by default cpus")];

    fn new(setup: &Setup) -> Result<Self, Error> {
        let (fault, by) = (Fault::new(setup)?, setup.option("by")?.unwrap_or_default());
        let (nodes, peaks, cached, rest) = Default::default();
        Ok(Self { backwards: fault.is("whim") && coin(), fault, by, nodes, peaks, cached, rest })
    }
}

impl FaultySorter {
    fn key(&self, facts: &Facts, id: NodeId, seed: u64) -> i64 {
        let node = &facts[id];
        match self.by.as_str() {
            "peak" => self.peaks.get(node.name.as_str()).copied().unwrap_or(0),
            "wait" => -(node.demand.waited(facts.cluster.now).0 as f64 * node.weight) as i64,
            "priority" => node.attributes.get("priority").and_then(|text| text.parse().ok()).unwrap_or(0),
            "lot" => {
                let mut hasher = DefaultHasher::new();
                (seed, id).hash(&mut hasher);
                hasher.finish() as i64
            }
            _ => node.held.get(ResourceId::CPUS).0,
        }
    }
}

impl Sorter for FaultySorter {
    fn needs(&self) -> Needs {
        let uses = |by: &str| self.by == by && !self.fault.is("modest");
        Needs { demand: uses("wait"), seed: uses("lot"), history: uses("peak") }
    }

    fn join(&mut self, facts: &Facts, node: NodeId) {
        self.nodes.push(node);
        self.update(facts, &[node]);
    }

    fn leave(&mut self, _: &Facts, node: NodeId) {
        if !self.fault.is("ghost") {
            let place = self.nodes.iter().position(|&id| id == node).expect("it has joined");
            self.nodes.swap_remove(place);
        }
    }

    fn update(&mut self, facts: &Facts, nodes: &[NodeId]) {
        for &id in nodes {
            let peak = self.peaks.entry(facts[id].name.to_string()).or_default();
            *peak = facts[id].held.get(ResourceId::CPUS).0.max(*peak);
            self.cached.insert(id, self.key(facts, id, 0));
        }
    }

    fn begin(&mut self, facts: &Facts, walk: &Walk) {
        let admits = |id: NodeId| {
            walk.admits(facts, id)
                || self.fault.is("ineligible")
                || self.fault.is("unconfined") && facts[id].lanes != Lanes::NONE
        };
        let mut order: Vec<_> = self.nodes.iter().copied().filter(|&id| admits(id)).collect();
        if order.iter().any(|&id| facts[id].grants > 1) {
            self.fault.strike();
        }
        order.sort_by_key(|id| {
            if self.fault.is("stale") { self.cached[id] } else { self.key(facts, *id, walk.seed) }
        });
        if !(self.backwards || self.fault.is("scope-bound") && walk.scopes().len() > 1) {
            order.reverse();
        }
        match self.fault.0.as_str() {
            "omit" => order.truncate(3),
            "repeat" => order.extend(order.first().copied()),
            "unknown" => order.push(NodeId(u32::MAX)),
            "leftovers" => order.append(&mut self.rest),
            _ => {}
        }
        self.rest = order;
    }

    fn next(&mut self, _: &Facts) -> Option<NodeId> {
        if self.fault.is("endless") { self.rest.last().copied() } else { self.rest.pop() }
    }

    fn explain(&mut self, _: &Facts, _: NodeId) -> String {
        self.backwards |= self.fault.is("shy");
        String::new()
    }

    fn gauges(&mut self, _: &Facts) -> Vec<Gauge> {
        let node = if self.fault.is("stray-gauge") { NodeId(999) } else { NodeId::ROOT };
        let value = if self.fault.is("nan-gauge") { f64::NAN } else { self.nodes.len() as f64 };
        vec![Gauge { name: "nodes".into(), node, value }]
    }

    fn save(&mut self, _: &Facts) -> Vec<u8> {
        let kept = self.peaks.iter().filter(|_| self.by == "peak" && !self.fault.is("forget"));
        kept.flat_map(|(name, peak)| format!("{name} {peak}\n").into_bytes()).collect()
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Error> {
        if self.fault.is("no-restore") {
            return Err("as asked".into());
        }
        for line in str::from_utf8(saved)?.lines() {
            let (name, peak) = line.split_once(' ').ok_or("a line is cut short")?;
            self.peaks.insert(name.into(), peak.parse()?);
        }
        Ok(())
    }
}

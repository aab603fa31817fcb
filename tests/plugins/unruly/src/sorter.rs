//! Puts the newest node first, when it behaves.

use std::cell::Cell;

use allocator_api::{Error, Facts, Gauge, NodeId, Plugin, Setup, Sorter, Walk};

use crate::{Fault, OPTIONS, rant};

thread_local! {
    /// A test has a thread to itself.
    static HAS_SERVED: Cell<bool> = const { Cell::new(false) };
}

pub struct Unruly {
    fault: Fault,
    rest: Vec<NodeId>,
    first: Option<NodeId>,
    ineligible: Option<NodeId>,
}

impl Plugin for Unruly {
    const NAME: &str = "unruly-sorter";
    const OPTIONS: &[(&str, &str)] = OPTIONS;

    fn new(setup: &Setup) -> Result<Self, Error> {
        let fault = Fault::new(setup)?;
        if HAS_SERVED.get() {
            fault.trip("new");
        }
        Ok(Self { fault, rest: Vec::new(), first: None, ineligible: None })
    }
}

impl Sorter for Unruly {
    fn join(&mut self, _: &Facts, _: NodeId) {
        HAS_SERVED.set(HAS_SERVED.get() || self.fault.0 == "new");
        self.fault.trip("join");
    }

    fn leave(&mut self, _: &Facts, _: NodeId) {
        self.fault.trip("leave");
    }

    fn update(&mut self, _: &Facts, _: &[NodeId]) {
        self.fault.trip("update");
    }

    fn begin(&mut self, facts: &Facts, walk: &Walk) {
        self.fault.trip("begin");
        self.rest = walk.eligible(facts).collect();
        self.first = self.rest.last().copied();
        self.ineligible = facts.nodes().map(|(id, _)| id).find(|&id| !walk.admits(facts, id));
    }

    fn next(&mut self, _: &Facts) -> Option<NodeId> {
        self.fault.trip("next");
        match self.fault.0.as_str() {
            "unknown" => Some(NodeId(u32::MAX)),
            "root" => Some(NodeId::ROOT),
            "ineligible" => self.ineligible.or_else(|| self.rest.pop()),
            "endless" => self.first,
            "silent" => None,
            "rant" => panic!("{}", rant()),
            "payload" => std::panic::panic_any(Fault("drop".into())),
            _ => self.rest.pop(),
        }
    }

    fn explain(&mut self, _: &Facts, _: NodeId) -> String {
        self.fault.trip("explain");
        rant()
    }

    fn gauges(&mut self, _: &Facts) -> Vec<Gauge> {
        self.fault.trip("gauges");
        let gauge = |name: &str, node, value| Gauge { name: name.into(), node: NodeId(node), value };
        match self.fault.0.as_str() {
            "stray-gauge" => vec![gauge("g", 999, 1.0)],
            "twin-gauges" => vec![gauge("g", 0, 1.0); 2],
            "long-gauge" => vec![gauge(&rant(), 0, 1.0)],
            "many-gauges" => (0..100_000).map(|n| gauge(&n.to_string(), 0, 1.0)).collect(),
            _ => vec![gauge("nan", 0, f64::NAN), gauge("infinite", 0, f64::INFINITY), gauge("sound", 0, 1.0)],
        }
    }

    fn save(&mut self, _: &Facts) -> Vec<u8> {
        self.fault.trip("save");
        vec![0; if self.fault.0 == "hoard" { 257 << 20 } else { 1 }]
    }

    fn restore(&mut self, _: &[u8]) -> Result<(), Error> {
        self.fault.trip("restore");
        Ok(())
    }
}

//! Weighted draws without replacement over the eligible leaves.
//!
//! A leaf's chance is the product, down its path, of its weight over that of its eligible siblings. The chances are
//! fixed when a walk begins, so siblings do not come out next to each other.

mod draw;
mod urns;

use allocator_api::{Error, Facts, Lanes, Needs, NodeId, Plugin, Setup, Sorter, Walk};

use draw::Draw;
use urns::Urns;

struct Random {
    urns: Urns,
    draw: Draw,
}

impl Plugin for Random {
    const NAME: &str = "random";
    const ABOUT: &str = "Seeded draws in proportion to weight, whatever is held";

    fn new(_: &Setup) -> Result<Self, Error> {
        Ok(Self { urns: Urns::new(), draw: Draw::new() })
    }
}

impl Sorter for Random {
    fn needs(&self) -> Needs {
        Needs { demand: false, seed: true, history: false }
    }

    fn join(&mut self, facts: &Facts, node: NodeId) {
        self.urns.make_room(node);
        self.urns.refile(facts, node);
    }

    fn leave(&mut self, facts: &Facts, node: NodeId) {
        self.urns.refile(facts, node);
    }

    fn update(&mut self, facts: &Facts, nodes: &[NodeId]) {
        nodes.iter().for_each(|&node| self.urns.refile(facts, node));
    }

    fn begin(&mut self, facts: &Facts, walk: &Walk) {
        self.draw.begin(&self.urns, facts, walk);
    }

    fn next(&mut self, _: &Facts) -> Option<NodeId> {
        self.draw.next(&self.urns)
    }

    fn explain(&mut self, facts: &Facts, node: NodeId) -> String {
        let weight = facts[node].weight;
        if self.urns.lanes(node) == Lanes::NONE {
            return format!("has weight {weight}, but can take nothing now, so it is not drawn");
        }
        let among_siblings = |id: NodeId| {
            self.urns.weight(id) / self.urns.of(facts[id].parent).iter().map(|urn| urn.total()).sum::<f64>()
        };
        let chance = 100.0 * facts.path(node).map(among_siblings).product::<f64>();
        format!(
            "has weight {weight}, so it comes first in {chance:.2}% of draws among all who can take something"
        )
    }
}

allocator_api::export!(sorter: Random);

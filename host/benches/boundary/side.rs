//! The same calls on a sorter that is compiled in and on one in a library.

use api::abi::SorterObject;
use api::{Facts, NodeId, Sorter, Walk};

pub trait Side {
    fn join(&mut self, facts: &Facts, node: NodeId);
    fn update(&mut self, facts: &Facts, nodes: &[NodeId]);
    fn begin(&mut self, facts: &Facts, walk: &Walk);
    fn next(&mut self, facts: &Facts) -> Option<NodeId>;
}

/// Called directly, so the compiler is free to inline it.
pub struct Native<S>(pub S);

impl<S: Sorter> Side for Native<S> {
    fn join(&mut self, facts: &Facts, node: NodeId) {
        self.0.join(facts, node);
    }

    fn update(&mut self, facts: &Facts, nodes: &[NodeId]) {
        self.0.update(facts, nodes);
    }

    fn begin(&mut self, facts: &Facts, walk: &Walk) {
        self.0.begin(facts, walk);
    }

    fn next(&mut self, facts: &Facts) -> Option<NodeId> {
        self.0.next(facts)
    }
}

impl Side for SorterObject {
    fn join(&mut self, facts: &Facts, node: NodeId) {
        Self::join(self, facts, node).unwrap();
    }

    fn update(&mut self, facts: &Facts, nodes: &[NodeId]) {
        Self::update(self, facts, nodes.into()).unwrap();
    }

    fn begin(&mut self, facts: &Facts, walk: &Walk) {
        Self::begin(self, facts, walk).unwrap();
    }

    fn next(&mut self, facts: &Facts) -> Option<NodeId> {
        Self::next(self, facts).unwrap().into()
    }
}

//! Keeps each node's demand equal to its subtree's.

use allocator_api::{Attributes, Demand, NodeId, Time};

use super::Ranking;
use crate::amounts::Amounts;

/// The oldest untried job of a leaf.
#[derive(Clone, Copy)]
pub struct Oldest<'a> {
    pub arrival: u64,
    pub submitted: Time,
    pub estimate: Time,
    pub size: &'a Amounts,
    pub attributes: &'a Attributes,
}

impl<T: Copy + Default> Ranking<T> {
    /// Adds `amounts`, which may be negative, to what waits at a node and its ancestors.
    pub fn add_demand(&mut self, node: NodeId, amounts: &Amounts) {
        self.edit_path(node, |node| amounts.add_to(&mut node.demand.total));
    }

    pub fn set_oldest(&mut self, mut node: NodeId, oldest: Option<Oldest>) {
        let mut old = self.node(node).demand.arrival;
        if old == oldest.map_or(u64::MAX, |job| job.arrival) {
            return;
        }
        describe(&mut self.edit(node).demand, oldest);
        while let parent = self.node(node).parent
            && parent != NodeId::ROOT
        {
            let first = self.requeue(node, old, self.node(node).demand.arrival);
            old = self.node(parent).demand.arrival;
            if first.map_or(u64::MAX, |(arrival, _)| arrival) == old {
                return;
            }
            let demand = first.map(|(_, child)| &self.node(child).demand);
            let copy = demand
                .map(|d| (d.arrival, d.submitted, d.estimate, Amounts::from(&d.size), d.attributes.clone()));
            let oldest = copy.as_ref().map(|&(arrival, submitted, estimate, ref size, ref attributes)| {
                Oldest { arrival, submitted, estimate, size, attributes }
            });
            describe(&mut self.edit(parent).demand, oldest);
            node = parent;
        }
    }

    /// Moves a node among its siblings, and returns the first of them.
    pub(super) fn requeue(&mut self, node: NodeId, old: u64, new: u64) -> Option<(u64, NodeId)> {
        let queue = self.queues.entry(self.nodes[node.index()].parent).or_default();
        queue.remove(&(old, node));
        if new != u64::MAX {
            queue.insert((new, node));
        }
        queue.first().copied()
    }
}

fn describe(demand: &mut Demand, oldest: Option<Oldest>) {
    (demand.arrival, demand.submitted, demand.estimate) =
        oldest.map_or((u64::MAX, Time::ZERO, Time::ZERO), |job| (job.arrival, job.submitted, job.estimate));
    oldest.map_or(&Amounts::default(), |job| job.size).copy_to(&mut demand.size);
    if !demand.attributes.is_empty() || oldest.is_some_and(|job| !job.attributes.is_empty()) {
        demand.attributes = oldest.map(|job| job.attributes.clone()).unwrap_or_default();
    }
}

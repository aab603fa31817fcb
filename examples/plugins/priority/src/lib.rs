//! Strict priority among sibling roles, from their `priority` attribute. Waiting raises it, so that nobody starves.

use std::{cmp::Reverse, num::NonZeroU32};

use allocator_api::{Cluster, Error, Keyed, Node, Plugin, Setup, SortKey};

struct Priority {
    ageing_s: f64,
}

impl Plugin for Priority {
    const NAME: &str = "priority";
    const ABOUT: &str = "The highest priority attribute first, raised by waiting; then the oldest job";
    const OPTIONS: &[(&str, &str)] = &[("ageing_s", "Seconds of waiting that add 1 (default: 3600)")];

    fn new(setup: &Setup) -> Result<Self, Error> {
        Ok(Self { ageing_s: setup.option("ageing_s")?.map_or(3600, NonZeroU32::get).into() })
    }
}

impl SortKey for Priority {
    type Key = (Reverse<f64>, u64);
    type State = ();
    const CHANGES_WITH_TIME: bool = true;

    fn key(&self, node: &Node, _: &(), cluster: &Cluster) -> Self::Key {
        let given = node.attributes.get("priority").and_then(|text| text.parse::<f64>().ok());
        let earned = (node.demand.waited(cluster.now).seconds() / self.ageing_s).floor();
        (Reverse(given.filter(|level| level.is_finite()).unwrap_or(0.0) + earned), node.demand.arrival)
    }
}

allocator_api::export!(sorter: Keyed<Priority>);

#[cfg(test)]
mod tests;

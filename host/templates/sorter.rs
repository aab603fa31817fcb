//! Puts first whoever holds the least of one resource, for its weight.

use allocator_api::{Cluster, Error, Keyed, Node, Plugin, Setup, SortKey, slog};

struct Policy {
    resource: String,
}

impl Plugin for Policy {
    const NAME: &str = "{{name}}";
    const ABOUT: &str = "Whoever holds the least of one resource goes first";
    const OPTIONS: &[(&str, &str)] = &[("resource", "The resource that counts (default: cpus)")];

    fn new(setup: &Setup) -> Result<Self, Error> {
        let resource = setup.option("resource")?.unwrap_or_else(|| String::from("cpus"));
        slog::debug!(setup.logger(), "ready"; "resource" => &resource);
        Ok(Self { resource })
    }
}

impl SortKey for Policy {
    type Key = f64;
    type State = ();

    /// The lowest key among siblings goes first.
    fn key(&self, node: &Node, _: &(), cluster: &Cluster) -> f64 {
        let held = cluster.resource(&self.resource).map_or(0.0, |id| node.held.get(id).units());
        held / node.weight
    }

    fn explain(&self, node: &Node, _: &(), cluster: &Cluster) -> String {
        format!("holds {} {} for each unit of weight", self.key(node, &(), cluster), self.resource)
    }
}

allocator_api::export!(sorter: Keyed<Policy>);

#[cfg(test)]
mod tests {
    use allot_testkit::Scenario;
    use serde_json::json;

    use super::*;

    #[test]
    fn whoever_holds_least_of_the_chosen_resource_goes_first() {
        let mut cluster = Scenario::new("cpus:8;gpus:2").sorter::<Keyed<Policy>>(json!({"resource": "gpus"}));
        cluster.submit("a1", "eng", "cpus:1;gpus:1").submit("b1", "ops", "cpus:6");
        assert_eq!(cluster.place(), ["a1", "b1"]);
        cluster.submit("a2", "eng", "cpus:1").submit("b2", "ops", "cpus:1");
        assert_eq!(cluster.place(), ["b2"]);
    }

    #[test]
    fn keeps_the_rules_of_a_sorter() {
        allot_testkit::check_sorter::<Keyed<Policy>>(json!({}));
    }
}

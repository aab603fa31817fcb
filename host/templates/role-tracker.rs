//! Nests roles by their paths, and gathers chosen ones under one parent so that they compete as one.

use std::collections::BTreeSet;

use allocator_api::{Error, Hierarchy, Plugin, Setup, Tracked};

const POOL: &str = "pool";

struct Policy {
    pooled: BTreeSet<String>,
}

impl Plugin for Policy {
    const NAME: &str = "{{name}}";
    const ABOUT: &str = "Gathers chosen roles under one parent";
    const OPTIONS: &[(&str, &str)] = &[("pooled", "The roles that go under \"pool\" (default: none)")];

    fn new(setup: &Setup) -> Result<Self, Error> {
        let pooled: BTreeSet<String> = setup.option("pooled")?.unwrap_or_default();
        if pooled.contains(POOL) {
            return Err(format!("option pooled: {POOL:?} cannot be its own parent").into());
        }
        Ok(Self { pooled })
    }
}

impl Hierarchy for Policy {
    /// `None` makes a role top-level.
    fn parent(&self, role: &str) -> Option<String> {
        if self.pooled.contains(role) {
            return Some(POOL.into());
        }
        role.rsplit_once('/').map(|(parent, _)| parent.into())
    }
}

allocator_api::export!(role_tracker: Tracked<Policy>);

#[cfg(test)]
mod tests {
    use allot_testkit::Scenario;
    use serde_json::json;

    use super::*;

    #[test]
    fn pooled_roles_get_one_share_between_them() {
        let options = json!({"pooled": ["ci", "docs"]});
        let mut cluster = Scenario::new("cpus:2").role_tracker::<Tracked<Policy>>(options);
        cluster.submit("c1", "ci", "cpus:1").submit("d1", "docs", "cpus:1").submit("w1", "web", "cpus:1");
        assert_eq!(cluster.place(), ["c1", "w1"]);
    }

    #[test]
    fn keeps_the_rules_of_a_role_tracker() {
        allot_testkit::check_role_tracker::<Tracked<Policy>>(json!({}));
    }
}

use allot_testkit::Scenario;
use serde_json::{Value, json};

use super::*;

fn options() -> Value {
    json!({"units": {"science": ["vision", "speech"], "company": ["science", "web"]}})
}

#[test]
fn a_units_limit_binds_its_members_together() {
    let mut cluster = Scenario::new("cpus:8").role_tracker::<Tracked<OrgTree>>(options());
    cluster.quota("science", "", "cpus:2").submit("v", "vision/ann", "cpus:2");
    assert_eq!(cluster.place(), ["v"]);
    cluster.submit("s", "speech", "cpus:2").submit("w", "web", "cpus:2");
    assert_eq!(cluster.place(), ["w"]);
}

#[test]
fn a_table_that_is_no_tree_is_refused() {
    for (units, reason) in [
        (json!({"a": ["b"], "b": ["a"]}), "cycle"),
        (json!({"a/b": ["a"]}), "cycle"),
        (json!({"a": ["c"], "b": ["c"]}), "in both"),
        (json!({"field sales": ["c"]}), "cannot name a role"),
    ] {
        let error = OrgTree::from_units(serde_json::from_value(units).unwrap()).err().unwrap();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn keeps_the_rules_of_a_role_tracker() {
    allot_testkit::check_role_tracker::<Tracked<OrgTree>>(options());
}

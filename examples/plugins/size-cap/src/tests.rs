use allot_testkit::{JobSpec, Scenario};
use serde_json::{Value, json};

use super::*;

fn options() -> Value {
    json!({"default": "cpus:2;gpus:0", "caps": {"eng": "cpus:8"}})
}

fn cluster() -> Scenario {
    Scenario::new("cpus:64;gpus:4").validator::<SizeCap>(options())
}

#[test]
fn all_tasks_count_against_the_nearest_cap() {
    assert_eq!(cluster().try_submit("a", "eng/web", JobSpec::new("cpus:4").count(2)), Ok(()));
    let refusal = cluster().try_submit("a", "eng/web", JobSpec::new("cpus:3").count(3));
    assert_eq!(refusal.unwrap_err(), "role eng/web may ask for at most 8 cpus at once");
}

#[test]
fn a_cap_of_zero_forbids_a_resource() {
    assert!(cluster().try_submit("a", "ops", "gpus:1").is_err());
    assert!(cluster().try_submit("a", "eng", "gpus:1").is_ok());
}

#[test]
fn launches_are_capped_too() {
    let mut cluster = cluster();
    let offer = cluster.role("ops").offers().remove(0);
    assert!(cluster.launch(&offer, "cpus:3").is_err());
    assert!(cluster.launch(&offer, "cpus:2").is_ok());
}

#[test]
fn keeps_the_rules_of_a_validator() {
    allot_testkit::check_validator::<SizeCap>(options());
}

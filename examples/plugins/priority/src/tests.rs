use allot_testkit::Scenario;
use serde_json::json;

use super::*;

/// Who gets the one cpu, when a plain job has waited this long and an urgent one arrives.
fn winner(waited_s: u32) -> Vec<String> {
    let mut cluster = Scenario::new("cpus:1").sorter::<Keyed<Priority>>(json!({"ageing_s": 60}));
    cluster.attributes("web", &[("priority", "2")]);
    cluster.submit("plain", "batch", "cpus:1").advance(waited_s).submit("urgent", "web", "cpus:1");
    cluster.place()
}

#[test]
fn higher_priority_goes_first_until_waiting_has_made_up_the_gap() {
    assert_eq!(winner(119), ["urgent"]);
    assert_eq!(winner(120), ["plain"]);
}

#[test]
fn keeps_the_rules_of_a_sorter() {
    allot_testkit::check_sorter::<Keyed<Priority>>(json!({"ageing_s": 1}));
}

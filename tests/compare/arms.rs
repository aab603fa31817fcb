//! Which arms run, on what cluster, and what becomes of one that fails.

use serde_json::{Value, json};

use super::{CONTENDING, TWO_CPUS, compare, compare_in, each};
use crate::libraries;
use crate::sandbox::Sandbox;

/// Each arm's name, and how long the role `b` waits in it.
fn waits_of_b(config: &str, args: &str) -> Value {
    let report = compare(&format!("{config}\n{TWO_CPUS}"), CONTENDING, &format!("--json {args}")).json();
    let arms = report["variants"].as_array().unwrap().iter();
    arms.map(|arm| json!([arm["name"], arm["roles"][1]["mean_wait_s"]])).collect()
}

#[test]
fn each_sorter_is_an_arm_in_the_order_given() {
    let waits = waits_of_b("", "--sorter fifo --sorter drf --sorter fifo");
    assert_eq!(waits, json!([["fifo", 20.0], ["drf", 0.0], ["fifo-2", 20.0]]));
    compare("", CONTENDING, "--sorter dfr").refused(&["\"dfr\"", "did you mean \"drf\""]);
}

#[test]
fn with_no_arms_named_the_configured_sorter_leads_the_stock_ones() {
    let report = compare("allocator.role_sorter = 'quota'", CONTENDING, "--json").json();
    let names: Vec<String> = serde_json::from_value(each(&report["variants"], "name")).unwrap();
    assert_eq!(names[0], "quota");
    for stock in ["drf", "fifo", "quota", "random"] {
        assert_eq!(names.iter().filter(|&name| name == stock).count(), 1, "{names:?}");
    }
}

#[test]
fn a_sorter_named_by_flag_keeps_its_configured_options() {
    let config = "allocator.role_sorter = { name = 'drf', exclude = 7 }";
    compare(config, CONTENDING, "--sorter drf").refused(&["cluster.toml:1:", "exclude"]);
}

#[test]
fn a_variant_may_change_any_setting() {
    let config = "allocator.role_sorter = 'fifo'
        variants.today = {}
        variants.fair.allocator.role_sorter = 'drf'
        variants.capped.roles.a.limits = 'cpus:1'
        variants.bigger.agents = [{ resources = 'cpus:4' }]";
    let expected = json!([["today", 20.0], ["fair", 0.0], ["capped", 0.0], ["bigger", 10.0]]);
    assert_eq!(waits_of_b(config, ""), expected);
}

#[test]
fn a_variant_may_build_its_roles_another_way() {
    let report =
        compare("variants.apart = {}\nvariants.one.workload.role = 'all'", CONTENDING, "--json").json();
    assert_eq!(each(&report["variants"][0]["roles"], "name"), json!(["a", "b"]));
    assert_eq!(each(&report["variants"][1]["roles"], "name"), json!(["all"]));
}

#[test]
fn a_flag_wins_over_the_variants_and_says_so() {
    let config = format!("variants.w.placement.blocked = 'wait'\nvariants.b = {{}}\n{TWO_CPUS}");
    let jobs = "id,role,submit,duration,cpus\n1,r,0,10,1\n2,r,0,10,2\n3,r,0,30,1\n";
    let report = compare(&config, jobs, "--json --blocked skip").json();
    assert_eq!(each(&report["variants"], "mean_wait_s"), json!([10.0, 10.0]));
    assert_eq!(report["notes"], json!(["--blocked overrides a setting in which the variants differ."]));
}

#[test]
fn an_assumed_cluster_runs_every_job_and_is_announced() {
    let jobs = "id,role,submit,duration,count,gpus,requires.model\n1,r,0,10,3,2,a\n2,r,990,10,1,1,b\n";
    let report = compare("", jobs, "--json").json();
    assert_eq!(report["variants"][0]["cluster"], json!({"gpus": 6.0}));
    assert_eq!(report["variants"][0]["jobs_started"], 2);
    let text = compare("", jobs, "").output();
    assert!(text.contains("gpus:6 was assumed") && text.contains("[[agents]]"), "{text}");
}

#[test]
fn what_the_jobs_and_the_config_do_not_share_is_announced() {
    let jobs = "id,role,submit,duration,cpus,gpu\nplain,r,0,1,1,\nodd,r,0,1,1,1\n";
    let text = compare(&format!("roles.s.weight = 2\n{TWO_CPUS}"), jobs, "--sorter drf").output();
    for part in ["No agent has gpu", "job \"odd\" never started", "role \"s\" has no jobs"] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}

pub fn with_fussy_plugins() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("plugins/{}", libraries::file_name("fussy")), libraries::bytes("fussy"));
    sandbox
}

#[test]
fn a_job_that_a_validator_refuses_never_starts() {
    let config = "plugins.path = ['plugins']\nallocator.validators = ['needs-ticket']";
    let jobs = "id,role,submit,duration,cpus,attributes.ticket\nwith,r,0,1,1,T-1\nwithout,r,0,1,1,\n";
    let report = compare_in(&with_fussy_plugins(), config, jobs, "--json").json();
    let refused = json!([{"reason": "needs-ticket: no ticket", "jobs": 1, "first_job": "without"}]);
    assert_eq!(report["variants"][0]["never_started"], refused);
}

#[test]
fn a_plugins_fault_fails_its_own_arm_only() {
    let sandbox = with_fussy_plugins();
    sandbox.write("out.csv", "old");
    let config = format!("plugins.path = ['plugins']\n{TWO_CPUS}");
    let args = "--sorter brittle --sorter drf --jobs-csv out.csv";
    let run = compare_in(&sandbox, &config, CONTENDING, &format!("{args} --json"));
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    run.refused(&["brittle", "snapped"]);
    assert_eq!(each(&report["variants"], "jobs_started"), json!([null, 5]));
    assert!(report["variants"][0]["error"].as_str().unwrap().contains("snapped"));
    assert!(compare_in(&sandbox, &config, CONTENDING, args).stdout.contains("Mean wait"));
    assert_eq!(std::fs::read(sandbox.path("out.csv")).unwrap(), b"old");
}

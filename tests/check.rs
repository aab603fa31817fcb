//! `allot plugin check` as a command, and scenarios. The suite's rules are tested in `conformance.rs`.

use allot_testkit::{JobSpec, Scenario};
use serde_json::{Value, json};

use crate::libraries;
use crate::sandbox::{Run, Sandbox};

const SORTER: &str = "faulty-sorter";

fn check(sandbox: &Sandbox, args: &[&str]) -> Run {
    sandbox.run(&[&["plugin", "check"], args].concat())
}

fn with_faulty() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("faulty.so", libraries::bytes("faulty"));
    sandbox
}

#[track_caller]
fn failed(run: Run) -> Value {
    assert_eq!(run.status, Some(1), "{run:?}");
    serde_json::from_str(&run.stdout).unwrap()
}

fn held(report: &Value) -> Vec<bool> {
    report["fairness"].as_array().unwrap().iter().map(|property| property["held"] == true).collect()
}

#[test]
fn drf_has_every_fairness_property_and_a_cost_at_both_sizes() {
    let report = &check(&Sandbox::new(), &["drf", "--json"]).json()[0];
    assert_eq!(held(report), [true; 3]);
    assert_eq!([&report["cost"][0]["roles"], &report["cost"][1]["roles"]], [100, 10_000]);
    assert!(report["cost"][0]["microseconds_per_job"].as_f64().unwrap() > 0.0);
}

#[test]
fn fifo_passes_with_no_fairness_property() {
    assert_eq!(held(&check(&Sandbox::new(), &["fifo", "--json"]).json()[0]), [false; 3]);
}

#[test]
fn a_crash_is_reported_with_a_shrunk_case_that_runs_again() {
    let sandbox = with_faulty();
    for (fault, words) in [("fault=abort", "aborted"), ("fault=segfault", "memory fault")] {
        let reports =
            failed(check(&sandbox, &["./faulty.so", "--only", SORTER, "--option", fault, "--json"]));
        let failure = &reports[0]["rules"][0]["failure"];
        assert!(failure["message"].as_str().unwrap().contains(words), "{failure}");
        assert!(failure["steps"].as_array().unwrap().len() < 10, "{failure}");

        let command = reports[0]["rerun"][0].as_str().unwrap();
        let command = shlex::split(command).unwrap();
        let again = sandbox.run(&command[1..].iter().map(String::as_str).collect::<Vec<_>>());
        assert!(again.status == Some(1) && again.stdout.contains(words), "{again:?}");
        check(&sandbox, &["./faulty.so", "--only", SORTER, "--case", failure["case"].as_str().unwrap()])
            .output();
    }
}

#[test]
fn a_hang_is_reported_with_its_case() {
    let args = ["./faulty.so", "--only", SORTER, "--option", "fault=hang", "--timeout", "1", "--json"];
    let reports = failed(check(&with_faulty(), &args));
    assert!(reports[0]["rules"][0]["failure"]["message"].as_str().unwrap().contains("hung"), "{reports}");
}

#[test]
fn options_come_from_the_config_and_then_the_command_line() {
    let sandbox = Sandbox::new();
    sandbox.write("c.toml", "[allocator]\nrole_sorter = { name = \"drf\", exclude = 7 }\n");
    let reports = failed(check(&sandbox, &["drf", "--config", "c.toml", "--json"]));
    assert!(reports[0]["error"].as_str().unwrap().contains("option exclude"), "{reports}");
    let reports =
        failed(check(&sandbox, &["drf", "--config", "c.toml", "--option", "exclude=gpus", "--json"]));
    assert_eq!(reports[0]["options"], json!({"exclude": "gpus"}));
}

#[test]
fn a_file_that_is_no_plugin_is_named() {
    let (sandbox, whole) = (Sandbox::new(), libraries::bytes("faulty"));
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    for (name, bytes) in [
        ("empty.so", &[][..]),
        ("text.so", b"hello\n"),
        ("half.so", &whole[..whole.len() / 2]),
        ("foreign.so", &program),
    ] {
        check(sandbox.write(name, bytes), &[name]).refused(&["cannot load", name]);
    }
    check(&sandbox, &["./missing.so"]).refused(&["missing.so"]);
}

#[test]
fn a_wrong_name_or_option_gets_a_suggestion() {
    check(&Sandbox::new(), &["dfr"]).refused(&["did you mean \"drf\""]);
    check(&Sandbox::new(), &["drf", "--option", "exclud=[]"]).refused(&["did you mean \"exclude\""]);
}

#[test]
fn a_scenario_follows_shares_weights_and_quota() {
    let mut cluster = Scenario::new("cpus:4");
    cluster.submit("a1", "eng/ml", JobSpec::new("cpus:1").count(2)).submit("b1", "ops", "cpus:1");
    assert_eq!(cluster.place(), ["a1", "b1"]);
    cluster.submit("a2", "eng/ml", "cpus:1").submit("b2", "ops", "cpus:1");
    assert_eq!(cluster.order(), ["ops", "eng/ml"]);
    assert_eq!(cluster.weight("eng", 4.0).order(), ["eng/ml", "ops"]);
    assert_eq!(cluster.quota("eng", "", "cpus:2").place(), ["b2"]);
    assert_eq!(cluster.finish("a1").place(), ["a2"]);
    assert_eq!(cluster.parent("eng/ml").as_deref(), Some("eng"));
}

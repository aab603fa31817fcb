//! Scaling the load and the cluster, windows and the warm-up.

use serde_json::{Value, json};

use super::{CONTENDING, TWO_CPUS, compare, each, job_rows};

/// On one cpu, each job ends just as the next arrives.
const STEADY: &str = "id,role,submit,duration,cpus\n1,a,100,10,1\n2,b,110,10,1\n3,b,120,10,1\n4,c,130,10,1\n";
const ONE_CPU: &str = "agents = [{ resources = 'cpus:1' }]\n";

fn report(config: &str, jobs: &str, args: &str) -> Value {
    let sorter = if config.contains("variants") { "" } else { "--sorter fifo" };
    compare(config, jobs, &format!("--json {sorter} {args}")).json()
}

fn column(name: &str, config: &str, args: &str) -> Vec<String> {
    job_rows(config, STEADY, &format!("--sorter fifo {args}")).iter().map(|row| row[name].clone()).collect()
}

#[track_caller]
fn assert_noted(report: &Value, part: &str) {
    assert!(report["notes"].to_string().contains(part), "no {part:?} in {}", report["notes"]);
}

#[test]
fn load_brings_arrivals_closer_and_leaves_durations() {
    assert_eq!(column("submit", ONE_CPU, "--load 2"), ["100", "105", "110", "115"]);
    assert_eq!(column("end", ONE_CPU, "--load 2"), ["110", "120", "130", "140"]);
    assert_eq!(column("submit", ONE_CPU, "--load 0.5"), ["100", "120", "140", "160"]);
}

#[test]
fn an_assumed_cluster_does_not_grow_with_the_load() {
    // The log's jobs keep one cpu busy, so two are assumed.
    assert_eq!(column("start", "", "--load 1000"), ["100", "100.01", "110", "110.01"]);
}

#[test]
fn a_window_includes_its_start_and_excludes_its_end_however_it_is_spelled() {
    let dates = "--from 1970-01-01T00:01:50 --until 1970-01-01T01:02:10+01:00";
    for window in ["--from 110 --until 130", "--from 10s --until 0.5m", dates] {
        assert_eq!(column("id", ONE_CPU, window), ["2", "3"], "{window}");
    }
    assert_eq!(column("id", "what_if = { from = 1970-01-01T00:01:50, until = 130 }", ""), ["2", "3"]);
}

#[test]
fn jobs_outside_the_window_are_counted_and_their_roles_are_gone() {
    let report = report(ONE_CPU, STEADY, "--from 10s");
    assert_eq!(report["workload"]["skipped"], json!({"being outside the window": 1}));
    assert_eq!(each(&report["variants"][0]["roles"], "name"), json!(["b", "c"]));
    assert_eq!(each(&report["variants"][0]["roles"], "jobs"), json!([2, 1]));
}

#[test]
fn a_window_that_misses_the_logs_clock_is_announced() {
    assert_noted(&report(ONE_CPU, STEADY, "--from 30"), "The window from 30 leaves out no job");
}

#[test]
fn warm_up_jobs_delay_the_others_and_are_the_same_jobs_at_any_load() {
    let config = format!("{ONE_CPU}variants.today = {{}}\nvariants.busy.what_if.load = 2");
    let report = report(&config, STEADY, "--warm-up 20s");
    assert_eq!(each(&report["variants"], "jobs_started"), json!([2, 2]));
    assert_eq!(each(&report["variants"], "mean_wait_s"), json!([0.0, 12.5]));
    assert_noted(&report, "busy: Jobs arrive 2 times as fast");
}

#[test]
fn a_flag_wins_over_the_variants_what_ifs_and_says_so() {
    let config = format!("{ONE_CPU}variants.today = {{}}\nvariants.busy.what_if.load = 4");
    let report = report(&config, STEADY, "--load 2");
    assert_eq!(each(&report["variants"], "mean_wait_s"), json!([7.5, 7.5]));
    assert_noted(&report, "--load overrides");
}

#[test]
fn a_pool_is_scaled_in_size() {
    let report = report(TWO_CPUS, CONTENDING, "--cluster 2.1");
    assert_eq!(report["variants"][0]["mean_wait_s"], 2.0);
    assert_noted(&report, "to 1 agent (4 cpus)");
}

#[test]
fn agents_are_scaled_in_number_and_no_kind_is_lost() {
    let node = |number| format!("{{ name = 'n{number}', resources = 'cpus:1' }},");
    let nodes: String = (1..=10).map(node).collect();
    let config = format!("agents = [{nodes} {{ name = 'gpu', count = 2, resources = 'cpus:4;gpus:1' }}]");
    assert_noted(&report(&config, STEADY, "--cluster 0.2"), "to 3 agents (6 cpus, 1 gpus)");
    assert_noted(&report(&config, STEADY, "--cluster 1.5"), "to 18 agents (27 cpus, 3 gpus)");
}

#[test]
fn a_what_if_that_leaves_nothing_is_refused_with_the_logs_extent() {
    compare("", STEADY, "--from 2d").refused(&["no job was submitted from 2d", "from 0s to 30s"]);
    compare("", STEADY, "--from 2024-01-01").refused(&["1970-01-01T00:02:10Z"]);
    compare("", STEADY, "--from 120 --until 110").refused(&["from 100 to 130"]);
    compare("variants.v.what_if.warm_up = '1m'", STEADY, "").refused(&[
        "variant \"v\"",
        "warm-up of 1m",
        "30s",
    ]);
}

#[test]
fn a_malformed_what_if_is_refused_where_it_stands() {
    for flag in
        ["--load=0", "--load=nan", "--cluster=1e9", "--warm-up=soon", "--from=03/04/2024", "--seeds=0"]
    {
        assert_eq!(compare("", STEADY, flag).status, Some(2), "{flag}");
    }
    compare("\nwhat_if.load = -1", STEADY, "").refused(&["cluster.toml:2:", "0.001 to 1000"]);
    compare("what_if.warmup = 1", STEADY, "").refused(&["cluster.toml:1:", "did you mean \"warm_up\""]);
}

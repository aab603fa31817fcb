//! Generated jobs, and repeating a comparison with several seeds.

use serde_json::{Value, json};

use super::{CONTENDING, TWO_CPUS, compare, each};
use crate::sandbox::{Run, Sandbox};

const BUSY: &str = "agents = [{ resources = 'cpus:4' }]
    [generator.team]
    copies = 3
    jobs = 30
    every = { mean = '1m' }
    duration = { mean = '1m' }
    resources = ['cpus:1', 'cpus:2']
";

fn generate_in(sandbox: &Sandbox, config: &str, args: &str) -> Run {
    let command = format!("compare --config cluster.toml {args}");
    sandbox.write("cluster.toml", config).run(&Vec::from_iter(command.split_whitespace()))
}

fn generate(config: &str, args: &str) -> Run {
    generate_in(&Sandbox::new(), config, args)
}

/// Each job's id, submit time and duration.
fn jobs(config: &str, args: &str) -> Vec<(String, f64, f64)> {
    let sandbox = Sandbox::new();
    generate_in(&sandbox, config, &format!("--sorter fifo --jobs-csv out.csv {args}")).output();
    let job = |row: csv::StringRecord| {
        let [submit, start, end] = [3, 4, 5].map(|column| row[column].parse::<f64>().unwrap());
        (row[1].to_string(), submit, ((end - start) * 1000.0).round() / 1000.0)
    };
    csv::Reader::from_path(sandbox.path("out.csv")).unwrap().into_records().flatten().map(job).collect()
}

#[test]
fn plain_values_give_regular_jobs() {
    let config = "generator.a = { jobs = 2, start = '1h', every = '1m', duration = 5, resources = 'cpus:1' }";
    assert_eq!(jobs(config, ""), [("a.1".into(), 3660.0, 5.0), ("a.2".into(), 3720.0, 5.0)]);
}

#[test]
fn each_distribution_has_the_quantiles_that_its_parameters_say() {
    let laws = [
        ("{ mean = 100 }", 69.3, 299.6),
        ("{ mean = 100, min = 80, max = 200 }", 80.0, 200.0),
        ("{ median = 100, p95 = 400 }", 100.0, 400.0),
        ("{ min = 100, max = '5m' }", 200.0, 290.0),
        ("[10, 20, 30]", 20.0, 30.0),
        ("{ values = [10, 20, 30], weights = [7, 3, 0] }", 10.0, 20.0),
    ];
    for (law, median, p95) in laws {
        let config =
            format!("generator.a = {{ jobs = 4000, every = '1d', duration = {law}, resources = 'cpus:1' }}");
        let mut durations: Vec<_> = jobs(&config, "").into_iter().map(|job| job.2).collect();
        durations.sort_by(f64::total_cmp);
        for (found, expected) in [(durations[2000], median), (durations[3800], p95)] {
            assert!((found / expected - 1.0).abs() < 0.1, "{law}: {found}, not {expected}");
        }
    }
}

#[test]
fn jobs_change_with_the_seed_and_not_with_another_role_or_key() {
    let before = jobs(BUSY, "");
    assert_ne!(jobs(BUSY, "--seed 2"), before);
    let mut more = jobs(
        &format!("{BUSY}tasks = [1, 2]\n[generator.a]\njobs = 9\nduration = [1, 2]\nresources = 'cpus:1'"),
        "",
    );
    more.retain(|job| job.0.starts_with("team"));
    assert_eq!(more, before);
}

#[test]
fn a_variant_changes_one_key_of_a_generated_role() {
    let report =
        generate(&format!("{BUSY}[variants]\na = {{}}\nb.generator.team.copies = 2"), "--json").json();
    assert_eq!(each(&report["variants"], "jobs_started"), json!([90, 60]));
    assert_eq!(each(&report["variants"][1]["roles"], "name"), json!(["team-1", "team-2"]));
}

#[test]
fn a_log_named_by_flag_replaces_the_generator() {
    assert_eq!(compare(BUSY, CONTENDING, "--json").json()["workload"]["jobs"], 5);
    generate(&format!("workload.path = 'x'\n{BUSY}"), "").refused(&["cluster.toml:1:", "not both"]);
}

#[test]
fn a_wrong_generator_is_refused_on_its_line() {
    let cases = [
        ("tasks = 0", ":8:", "above 0"),
        ("tasks = []", ":8:", "no values"),
        ("tasks = { min = 3, max = 2 }", ":8:", "min is above max"),
        ("tasks = { values = [1, 2], weights = [1] }", ":8:", "one weight for each"),
        ("start = { median = 9, p95 = 1 }", ":8:", "no less than the median"),
        ("start = { mean = 9, p95 = 10 }", ":8:", "give one of"),
        ("start = 'soon'", ":8:", "not a length of time"),
        ("[generator.b]\njobs = 1\nduration = 1\nresources = 'ports:[1-2]'", ":11:", "unreserved amounts"),
        (
            "[generator.x]\ncopies = 999\njobs = 99999\nduration = 1\nresources = 'cpus:1'",
            ":8:",
            "most is 20000000",
        ),
        ("[generator.team-2]\njobs = 1\nduration = 1\nresources = 'cpus:1'", ":8:", "one of the copies"),
    ];
    for (setting, line, cause) in cases {
        generate(&format!("{BUSY}{setting}"), "").refused(&[line, cause]);
    }
}

#[test]
fn results_are_the_same_bytes_on_any_number_of_threads() {
    let sandbox = Sandbox::new();
    let output = |threads| {
        let args = ["compare", "--config", "cluster.toml", "--seeds", "4", "--json"];
        let output =
            sandbox.write("cluster.toml", BUSY).command(&args).env("RAYON_NUM_THREADS", threads).output();
        output.unwrap().stdout
    };
    let alone = output("1");
    assert!(serde_json::from_slice::<Value>(&alone).is_ok());
    assert_eq!(alone, output("5"));
}

#[test]
fn an_interval_is_that_of_the_same_seeds_run_one_by_one() {
    let run = |args: &str| generate(BUSY, &format!("--json --sorter fifo --sorter random {args}")).json();
    let changes = [7, 8, 9].map(|seed| {
        let waits = each(&run(&format!("--seed {seed}"))["variants"], "mean_wait_s");
        waits[1].as_f64().unwrap() - waits[0].as_f64().unwrap()
    });
    let mean = changes.iter().sum::<f64>() / 3.0;
    let margin = 4.302_653 * (changes.iter().map(|change| (change - mean).powi(2)).sum::<f64>() / 6.0).sqrt();
    assert!(margin > 0.01);
    let report = run("--seed 7 --seeds 3");
    let interval = &report["variants"][1]["compared"]["overall"]["mean_wait_s"]["change_interval"];
    for (end, expected) in [("low", mean - margin), ("high", mean + margin)] {
        assert!((interval[end].as_f64().unwrap() - expected).abs() < 1e-3, "{interval}, not {expected}");
    }
}

#[test]
fn more_seeds_than_there_is_room_for_are_refused() {
    let config = "generator.a = { copies = 1000, jobs = 1, duration = [1, 2], resources = 'cpus:1' }";
    generate(config, "--sorter drf --sorter fifo --seeds 252").refused(&["2000 roles", "at most 251"]);
}

#[test]
fn a_note_says_what_the_seeds_do_not_cover() {
    let notes = |args| compare(TWO_CPUS, CONTENDING, &format!("--json {args}")).json()["notes"].to_string();
    assert!(notes("--sorter drf --sorter fifo --seeds 3").contains("Nothing here is random"));
    assert!(notes("--sorter drf --sorter random --seeds 3").contains("only the sorter's draws in random."));
    assert_eq!(notes("--sorter drf --sorter random"), "[]");
}

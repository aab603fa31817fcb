//! The table, `--json` and `--jobs-csv`.

use std::fs;

use serde_json::json;

use super::{CONTENDING, TWO_CPUS, compare, compare_in, job_rows};
use crate::sandbox::Sandbox;

#[test]
fn figures_follow_their_definitions() {
    // Waits of 0, 40 and 42 s; slowdowns of 1, 42 / 10 and 60 / 18; 118 of 120 cpu seconds.
    let jobs = "id,role,submit,duration,cpus\n1,a,100,40,2\n2,a,100,2,1\n3,b,100,18,2\n4,c,100,1,3\n";
    let config = format!("placement.blocked = 'wait'\n{TWO_CPUS}");
    let report = compare(&config, jobs, "--sorter fifo --json").json();
    let expected = json!({
        "name": "fifo", "jobs_started": 3, "jobs_never_started": 1, "mean_wait_s": 82.0 / 3.0,
        "median_wait_s": 40.0, "p95_wait_s": 42.0, "max_wait_s": 42.0, "makespan_s": 60.0, "evictions": 0,
    });
    let arm = &report["variants"][0];
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&arm[key], value, "{key}"));
    let near = |value: &serde_json::Value, wanted: f64| (value.as_f64().unwrap() - wanted).abs() < 1e-9;
    assert!(near(&arm["mean_bounded_slowdown"], (1.0 + 4.2 + 60.0 / 18.0) / 3.0), "{arm}");
    assert!(near(&arm["utilization"]["cpus"], 118.0 / 120.0), "{arm}");
    let roles = arm["roles"].as_array().unwrap().iter();
    let roles: Vec<_> = roles.map(|role| json!([role["name"], role["jobs"], role["mean_wait_s"]])).collect();
    assert_eq!(roles, [json!(["a", 2, 20.0]), json!(["b", 1, 42.0]), json!(["c", 1, null])]);
}

#[test]
fn an_evicted_run_is_lost_work_and_not_utilization() {
    let config =
        format!("allocator.idle_guarantees = 'reclaim'\nroles.owner.guarantees = 'cpus:2'\n{TWO_CPUS}");
    let jobs = "id,role,submit,duration,cpus\n1,guest,0,80,2\n2,owner,30,10,2\n";
    let arm = &compare(&config, jobs, "--json").json()["variants"][0];
    let found = json!([arm["evictions"], arm["lost_work"], arm["utilization"]]);
    assert_eq!(found, json!([1, {"cpus": 60.0}, {"cpus": 0.75}]));
}

#[test]
fn the_table_sets_each_arm_beside_the_baseline() {
    let run = compare(TWO_CPUS, CONTENDING, "--sorter fifo --sorter drf");
    assert_eq!(run.stderr, "", "there is no progress bar without a terminal");
    let text = run.output();
    let lines: Vec<_> = text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    for line in [
        "fifo drf",
        "Mean wait 8.00 s 8.00 s",
        "a (4) 5.00 s 10.0 s 2.0x",
        "b (1) 20.0 s 0 s -100%",
        "drf less for 1 role: b (1 job), 20.0 s to 0 s",
        "Read 5 rows and skipped none.",
    ] {
        assert!(lines.iter().any(|found| found == line), "no {line:?} in {text}");
    }
}

#[test]
fn many_arms_and_long_names_stay_within_100_columns() {
    let jobs: String =
        (0..200).map(|job| format!("{job},{}{job},0,{},1\n", "long".repeat(20), 1 + job % 9)).collect();
    let sorters = "--sorter fifo --sorter random ".repeat(5);
    let text = compare(TWO_CPUS, format!("id,role,submit,duration,cpus\n{jobs}"), &sorters).output();
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
    assert!(text.lines().any(|line| line.contains("fifo") && line.ends_with("random-5")), "{text}");
}

#[test]
fn results_are_the_same_on_any_number_of_threads() {
    let sandbox = Sandbox::new();
    let results = ["1", "5"].map(|threads| {
        let mut command = sandbox.command(&["compare", "--json", "--jobs-csv", "out.csv"]);
        let output = command.env("RAYON_NUM_THREADS", threads).output().unwrap();
        (output.stdout, fs::read(sandbox.path("out.csv")).unwrap())
    });
    assert!(results[0] == results[1]);
}

#[test]
fn jobs_csv_replaces_the_old_file_and_leaves_no_other() {
    let sandbox = Sandbox::new();
    sandbox.write("out/jobs.csv", "old\n".repeat(1000));
    compare_in(&sandbox, TWO_CPUS, CONTENDING, "--sorter fifo --sorter drf --jobs-csv out/jobs.csv").output();
    let text = fs::read_to_string(sandbox.path("out/jobs.csv")).unwrap();
    assert!(text.starts_with("variant,id,role,submit,start,end,"), "{text}");
    assert!(text.contains("\nfifo,b1,b,0,20,30,") && text.contains("\ndrf,b1,b,0,0,10,"), "{text}");
    assert_eq!(text.lines().count(), 11);
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
}

#[test]
fn jobs_csv_replaces_neither_an_input_nor_a_folder() {
    let sandbox = Sandbox::new();
    for (path, cause) in
        [("./jobs", "input"), ("cluster.toml", "input"), (".", "folder"), ("no/out.csv", "no/out.csv")]
    {
        compare_in(&sandbox, "", CONTENDING, &format!("--jobs-csv {path}")).refused(&["cannot write", cause]);
        assert_eq!(fs::read_to_string(sandbox.path("jobs")).unwrap(), CONTENDING);
    }
}

#[test]
fn names_stay_text_in_spreadsheets_and_on_the_terminal() {
    let config = format!("variants.\"+v\\u001b[2J\" = {{}}\n{TWO_CPUS}");
    let jobs = "id,role,submit,duration,cpus\n\"=SUM(1,2)\",@r,0,1,1\n\u{1b}[31m,r,0,1,9\n";
    let row = &job_rows(&config, jobs, "")[0];
    assert_eq!([&row["variant"], &row["id"], &row["role"]], ["'+v\u{1b}[2J", "'=SUM(1,2)", "'@r"]);
    assert!(!compare(&config, jobs, "").output().contains('\u{1b}'));
}

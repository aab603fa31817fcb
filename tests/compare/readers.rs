//! Workload files, clean, untidy and wrong.

use std::io::Write;

use serde_json::json;

use super::{compare, each, job_rows};

const CSV: &str = "id,role,submit,duration,count,cpus,mem
one,eng/web,0,1200,2,1.5,2048
two,opé,5,20.5,,2,512
";

/// Job 3 has no size and job 4 no duration. Job 1 asks for fewer processors than it was given.
const SWF: &str = "; MaxNodes: 2
; MaxProcs: 4
1 0 0 100 4 -1 -1 3 200 2048 1 7 1 -1 -1 -1 -1 -1
2 10 0 50 2 12.50 -1 -1 -1 -1 0 8 -1 -1 -1 -1 -1 -1

3 20 0 50 -1 -1 -1 -1 -1 -1 1 8 1 -1 -1 -1 -1 -1
4 30 0 -1 1 -1 -1 1 -1 -1 5 8 1 -1 -1 -1 -1 -1
";

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}

/// `text` as different systems store it.
fn encodings(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{text}");
    let (front, back) = text.as_bytes().split_at(30);
    vec![
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.trim_end().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        gzip(&marked),
        [gzip(front), gzip(back)].concat(),
        marked.into(),
    ]
}

fn assert_read_alike(clean: &str, files: impl IntoIterator<Item = Vec<u8>>) {
    let expected = compare("", clean, "--sorter drf --json").json();
    for file in files {
        assert_eq!(compare("", &file, "--sorter drf --json").json(), expected, "{}", file.escape_ascii());
    }
}

#[test]
fn encoding_and_packing_change_nothing() {
    assert_read_alike(CSV, encodings(CSV));
    assert_read_alike(SWF, encodings(SWF));
}

#[test]
fn a_spreadsheets_csv_reads_like_a_clean_one() {
    let (header, rows) = CSV.split_once('\n').unwrap();
    let files = [
        CSV.replace(',', ";").replace('.', ","),
        CSV.replace(',', "\t"),
        CSV.replace(',', " , "),
        CSV.replace('\n', ",,\n\n,,,,\n"),
        CSV.replace("one", "\"o,\n\"\"ne\"").replace("2048", "2 GiB"),
        format!("sep=;\n;;;\n{}", CSV.replace(',', ";")),
        format!("Jobs, by id\n\n# exported today\n{}\n{rows}", header.to_uppercase()),
        format!("{CSV}{header}\n# the end\n"),
    ];
    assert_read_alike(CSV, files.map(String::into_bytes));
}

#[test]
fn a_number_that_reads_two_ways_needs_its_decimal_mark() {
    let jobs = "id;role;submit;duration;cpus\nj;r;0;1.500;1\n";
    compare("", jobs, "").refused(&["jobs:2: column 4 (duration)", "1.500 or 1500", "decimal"]);
    for (mark, end) in [('.', "1.5"), (',', "1500")] {
        assert_eq!(job_rows(&format!("workload.decimal = '{mark}'"), jobs, "")[0]["end"], end);
    }
}

#[test]
fn swf_runs_on_its_own_cluster_and_counts_what_it_skips() {
    let report = compare("", SWF, "--sorter drf --json").json();
    let skipped = json!({"no processor count": 1, "negative duration": 1});
    assert_eq!(report["workload"], json!({"jobs": 2, "rows": 4, "skipped": skipped}));
    assert_eq!(report["variants"][0]["utilization"], json!({"cpus": 400.0 / 600.0}));
    assert_eq!(report["variants"][0]["mean_wait_s"], 45.0);
    assert_eq!(report["notes"], json!([]));
}

#[test]
fn swf_memory_counts_only_where_agents_have_some() {
    let with = compare("agents = [{ resources = 'cpus:4;mem:8' }]", SWF, "--json").json();
    assert_eq!(with["variants"][0]["utilization"]["mem"], 600.0 / 1200.0);
    let without = compare("agents = [{ resources = 'cpus:4' }]", SWF, "--json").json();
    assert_eq!(without["variants"][0]["jobs_started"], 2);
    assert_eq!(
        without["notes"],
        json!(["No agent has mem, so the jobs that ask for it (1) run without it."])
    );
}

fn roles(jobs: &str, args: &str) -> serde_json::Value {
    each(&compare("", jobs, &format!("--sorter drf --json {args}")).json()["variants"][0]["roles"], "name")
}

#[test]
fn roles_are_built_from_columns() {
    assert_eq!(roles(SWF, ""), json!(["7", "8"]));
    assert_eq!(roles(SWF, "--role all"), json!(["all"]));
    assert_eq!(roles(SWF, "--role {group}/u{user}"), json!(["1/u7", "unknown/u8"]));
    assert_eq!(roles(CSV, "--role site/{role}"), json!(["site/eng/web", "site/opé"]));
}

#[test]
fn odd_values_become_valid_roles_and_stay_distinct() {
    let teams = ["a b", "a%20b", "a/b", "a_b", "-x", "..", "*", ""];
    let rows: String = teams.iter().enumerate().map(|(id, team)| format!("{id},{team},0,1,1\n")).collect();
    let found = roles(&format!("id,Team,submit,duration,cpus\n{rows}"), "--role {team}");
    assert_eq!(found, json!(["%2A", "%2Dx", "%2E.", "a%20b", "a%2520b", "a%2Fb", "a_b", "unknown"]));
}

#[test]
fn a_wrong_template_is_refused() {
    compare("", SWF, "--role {usr}").refused(&["{usr}", "{user}, {group}"]);
    compare("", CSV, "--role {user}").refused(&["jobs:1:", "{user}", "{id}, {role}"]);
    assert_eq!(compare("", CSV, "--role {role").status, Some(2));
    compare("\nworkload.role = 'a//{user}'", SWF, "").refused(&["cluster.toml:2:", "empty part"]);
}

#[test]
fn a_column_that_is_no_resource_must_be_named_as_a_label() {
    let jobs = "id,role,submit,duration,cpus,note\nj,r,0,1,1,urgent\n";
    compare("", jobs, "").refused(&["jobs:2: column 6 (note)", "labels"]);
    assert_eq!(job_rows("workload.labels = ['note']", jobs, "")[0]["start"], "0");
    compare("workload.labels = ['nite']", jobs, "").refused(&["jobs:1:", "\"nite\""]);
    compare("workload.labels = ['note']", SWF, "").refused(&["labels", "Standard Workload Format"]);
}

#[test]
fn a_bad_row_is_refused_with_its_line_and_column() {
    let csv = [
        ("j,r,soon,1,1,1,1", "column 3 (submit): \"soon\" is not a number"),
        ("j,r,0,-1,1,1,1", "column 4 (duration): -1 is negative"),
        ("j,r,0,NaN,1,1,1", "column 4 (duration)"),
        ("j,r,1700000000000,1,1,1,1", "column 3 (submit): 1700000000000.0 is above the limit"),
        ("j,r,0,1,0,1,1", "column 5 (count)"),
        ("j,r,0,1,1.5,1,1", "column 5 (count)"),
        ("j,r,0,1,10000001,1,1", "column 5 (count)"),
        ("j,r,0,1,1,-2,1", "column 6 (cpus)"),
        ("j,r,0,1,1,1,1e30", "column 7 (mem)"),
        ("j,r,0,1,1,0,", "the job asks for no resources"),
        (",r,0,1,1,1,1", "column 1 (id)"),
        ("one,r,0,1,1,1,1", "the id \"one\" is also on line 2"),
        ("j,a//b,0,1,1,1,1", "role \"a//b\" has an empty part"),
        ("j,r,0,1", "the row has 4 cells and the header has 7"),
        ("j,r,0,1,1,1,5,1", "column 8"),
        ("\"j,r,0,1,1,1,1", "a quote is never closed"),
    ];
    for (row, cause) in csv {
        compare("", format!("{CSV}\n{row}\n").replace('\n', "\r\n"), "")
            .refused(&[&format!("jobs:5: {cause}")]);
    }
    let swf = [
        ("5 0 0 1 1", "a job is 18 numbers, and this line has 5"),
        ("5 0 0 x 1 -1 -1 1 -1 -1 1 1 1 -1 -1 -1 -1 -1", "column 4 (duration)"),
        ("5 0 0 1 1 -1 -1 1e9 -1 -1 1 1 1 -1 -1 -1 -1 -1", "column 8 (processors asked)"),
    ];
    for (row, cause) in swf {
        compare("", format!("{SWF}{row}\n"), "").refused(&[&format!("jobs:8: {cause}")]);
    }
}

#[test]
fn a_bad_file_is_refused_with_the_cause() {
    let packed = gzip(SWF);
    let files: [(Vec<u8>, &str); 10] = [
        ("".into(), "empty"),
        ("hello\n".into(), "neither"),
        ("; MaxProcs: 4\n".into(), "no jobs"),
        ("id,role,submit,duration,cpus\n".into(), "no jobs"),
        ("id,role,duration,cpus\n".into(), "no column \"submit\""),
        ("id,role,submit,duration\n".into(), "no column for a resource"),
        ("id,role,submit,duration,cpus,CPUs\n".into(), "twice"),
        ([CSV.as_bytes(), b"caf\xe9,r,0,1,1,1,1\n"].concat(), "jobs:4: the text is not UTF-8"),
        (packed[..packed.len() - 12].into(), "cut short"),
        (gzip(CSV.to_owned() + &"x".repeat(2 << 20)), "jobs:4: the line is longer"),
    ];
    for (file, cause) in files {
        compare("", file, "").refused(&["jobs", cause]);
    }
}

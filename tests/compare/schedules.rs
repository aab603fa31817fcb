//! When jobs start, in the cases of `schedules.txt`.

use super::job_rows;

#[test]
fn jobs_start_when_the_rules_say() {
    for case in include_str!("schedules.txt").split("\n== ").skip(1) {
        let (rule, case) = case.split_once('\n').unwrap();
        let (config, table) = case.split_once("--\n").unwrap();
        let (jobs, expected): (Vec<_>, Vec<_>) = table.lines().filter_map(|row| row.split_once("=>")).unzip();
        let rows = job_rows(&format!("{config}\n[variants.only]"), jobs.join("\n"), "");
        assert_eq!(rows.len(), jobs.len() - 1, "{rule}");
        for (job, expected) in jobs.iter().zip(expected).skip(1) {
            let row = rows.iter().find(|row| job.split(',').next() == Some(&row["id"])).unwrap();
            let start = if row["reason"].is_empty() { &row["start"] } else { "never" };
            assert_eq!(start, expected.trim(), "{rule}: {row:?}");
        }
    }
}

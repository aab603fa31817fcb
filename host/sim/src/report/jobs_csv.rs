//! `--jobs-csv`

use std::borrow::Cow;
use std::io::{self, Write};

use allocator_api::Time;

use crate::{Comparison, Fate};

const COLUMNS: [&str; 11] =
    ["variant", "id", "role", "submit", "start", "end", "wait", "framework", "count", "evictions", "reason"];

/// Writes a row for each job of each arm that ran.
pub fn jobs_csv(comparison: &Comparison, out: impl Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(COLUMNS)?;
    for (arm, outcome) in comparison.outcomes() {
        let workload = &arm.workload;
        let mut evictions = vec![0u32; workload.jobs.len()];
        outcome.schedule.evictions.iter().for_each(|eviction| evictions[eviction.job] += 1);
        for ((job, fate), evictions) in workload.jobs.iter().zip(outcome.schedule.fates()).zip(evictions) {
            let (times, reason) = match fate {
                Fate::Started(start) => ([start, start + job.duration, start - job.submit].map(seconds), ""),
                Fate::NeverStarted(reason) => (Default::default(), reason),
            };
            let member = &workload.members[job.member()];
            let names = [&arm.name, workload.id(job), &workload.roles[member.role]].map(inert);
            let rest = (inert(&member.framework), job.count, evictions, inert(reason));
            csv.serialize((names, seconds(job.submit), times, rest))?;
        }
    }
    csv.flush()
}

fn seconds(time: Time) -> String {
    time.seconds().to_string()
}

/// Keeps a spreadsheet from running `text` as a formula.
fn inert(text: &str) -> Cow<'_, str> {
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text.into() }
}

//! `--json`

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use allot_workload::Workload;
use serde::Serialize;

use super::compared::Compared;
use crate::{Comparison, Figures, Timeline};

#[derive(Serialize)]
struct Document<'a> {
    workload: Counts<'a>,
    /// The first arm that ran to its end.
    baseline: Option<&'a str>,
    variants: Vec<Variant<'a>>,
    notes: &'a [String],
}

#[derive(Serialize)]
struct Counts<'a> {
    jobs: usize,
    skipped: &'a BTreeMap<&'static str, u64>,
    rows: u64,
}

#[derive(Serialize)]
struct Variant<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// Only where it is not the baseline's.
    #[serde(skip_serializing_if = "Option::is_none")]
    workload: Option<Counts<'a>>,
    cluster: &'a BTreeMap<String, f64>,
    #[serde(flatten)]
    figures: Option<&'a Figures>,
    #[serde(flatten)]
    compared: Option<Compared<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explain: Option<&'a Timeline>,
}

/// Writes every figure as one JSON object.
pub fn json(comparison: &Comparison, mut out: impl Write) -> io::Result<()> {
    let common = &comparison.baseline().workload;
    let baseline = comparison.trials.iter().find(|trial| trial.outcome.is_ok());
    let variants = comparison.trials.iter().map(|trial| Variant {
        name: &trial.arm.name,
        error: trial.outcome.as_ref().err().map(ToString::to_string),
        workload: (!Arc::ptr_eq(&trial.arm.workload, common)).then(|| counts(&trial.arm.workload)),
        cluster: &trial.arm.cluster.total,
        figures: trial.outcome.as_ref().ok().map(|outcome| &outcome.figures),
        compared: baseline.and_then(|baseline| Compared::new(baseline, trial)),
        explain: trial.explanation.as_ref(),
    });
    let document = Document {
        workload: counts(common),
        baseline: baseline.map(|trial| &*trial.arm.name),
        variants: variants.collect(),
        notes: &comparison.notes,
    };
    serde_json::to_writer_pretty(&mut out, &document)?;
    writeln!(out)
}

fn counts(workload: &Workload) -> Counts<'_> {
    Counts { jobs: workload.jobs.len(), skipped: &workload.skipped, rows: workload.rows() }
}

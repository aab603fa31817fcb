//! What a table is made of, and how its figures are written.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::case::Case;
use crate::run::Runs;

pub struct Section {
    pub title: &'static str,
    /// The headings of each row's figures.
    pub columns: &'static [&'static str],
    /// The seconds after which a run is stopped.
    pub limit: u64,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub name: String,
    pub target: String,
    pub cases: Vec<Case>,
    judge: Judge,
}

/// Is given the runs of each case.
type Judge = Box<dyn Fn(&[Runs]) -> Verdict>;

pub struct Verdict {
    pub figures: Vec<String>,
    pub met: bool,
}

impl Row {
    pub fn new(
        name: String,
        target: impl Into<String>,
        cases: impl Into<Vec<Case>>,
        judge: impl Fn(&[Runs]) -> Verdict + 'static,
    ) -> Self {
        Self { name, target: target.into(), cases: cases.into(), judge: Box::new(judge) }
    }

    /// `None` if a case ran past `limit`.
    pub fn measure(&self, binary: &Path, limit: Duration) -> Result<Option<Verdict>> {
        let runs = self.cases.iter().map(|case| Runs::of(case, binary, limit));
        Ok(runs.collect::<Result<Option<Vec<_>>>>()?.map(|runs| (self.judge)(&runs)))
    }
}

pub fn time(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{} µs", number(seconds * 1e6)),
        ..1.0 => format!("{} ms", number(seconds * 1e3)),
        _ => format!("{} s", number(seconds)),
    }
}

pub fn memory(bytes: f64) -> String {
    format!("{} MB", number(bytes / 1e6))
}

pub fn times(ratio: f64) -> String {
    format!("{}x", number(ratio))
}

pub fn number(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => count(value.round() as usize),
    }
}

pub fn count(value: usize) -> String {
    indicatif::HumanCount(value as u64).to_string()
}

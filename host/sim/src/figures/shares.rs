//! What each role received against what it was entitled to, while it had demand.

use std::collections::BTreeSet;

use allocator_api::Time;
use serde::Serialize;

use super::entitlement;
use super::record::{Record, Span};
use super::usage::Usage;

/// Fractions of the cluster, averaged over the time in which a role had jobs queued or running.
#[derive(Clone, Debug, Serialize)]
pub struct Share {
    /// The resource that they are fractions of: the one of which the role demanded the largest.
    pub resource: String,
    /// How long that time was.
    pub demand_s: f64,
    /// What it held.
    pub received: f64,
    /// What its weight gave it, up to its demand.
    pub entitled: f64,
    /// `received / entitled`
    pub ratio: f64,
}

/// One for each of the workload's roles.
pub(super) fn measure(record: &Record, usage: &[Usage]) -> Vec<Option<Share>> {
    let dominant: Vec<_> = usage.iter().map(|usage| dominant(record, usage)).collect();
    let demand = time_with_demand(record);
    let mut shares = vec![None; usage.len()];
    for resource in dominant.iter().flatten().copied().collect::<BTreeSet<_>>() {
        for (role, entitled) in entitlement::accrue(record, resource).into_iter().enumerate() {
            if dominant[role] == Some(resource) && entitled > 0.0 {
                let (held, demand_s) = (usage[role].held(resource), demand[role].seconds());
                let whole = record.totals[resource] * demand_s;
                shares[role] = Some(Share {
                    resource: record.workload.resources[resource].clone(),
                    demand_s,
                    received: held / whole,
                    entitled: entitled / whole,
                    ratio: held / entitled,
                });
            }
        }
    }
    shares
}

/// Jain's index.
pub(super) fn fairness<'a>(shares: impl Iterator<Item = &'a Share>) -> Option<f64> {
    let (count, sum, squares) = shares.fold((0.0, 0.0, 0.0), |(count, sum, squares), share| {
        (count + 1.0, sum + share.ratio, squares + share.ratio * share.ratio)
    });
    (squares > 0.0).then(|| f64::min(sum * sum / (count * squares), 1.0))
}

fn dominant(record: &Record, usage: &Usage) -> Option<usize> {
    let amounts = usage.demanded.iter().zip(&record.totals).enumerate();
    let asked = amounts.filter(|&(_, (&demanded, &total))| demanded > 0.0 && total > 0.0);
    let fractions = asked.map(|(resource, (demanded, total))| (resource, demanded / total));
    fractions.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(resource, _)| resource)
}

/// Jobs come in order of submit, so each adds only what lies past the ends of those before it.
fn time_with_demand(record: &Record) -> Vec<Time> {
    let workload = record.workload;
    let mut roles = vec![(Time::ZERO, record.period); workload.roles.len()];
    for (place, job) in workload.jobs.iter().enumerate() {
        let (sum, uncovered) = &mut roles[workload.role(job)];
        if let Some(part) = record.stay(place).and_then(|stay| stay.within(*uncovered)) {
            (*sum, *uncovered) = (*sum + part.length(), Span { from: part.until, ..*uncovered });
        }
    }
    roles.into_iter().map(|(sum, _)| sum).collect()
}

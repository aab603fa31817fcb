//! The books, as the page and the metrics show them.

use allot_console::{FrameworkRow, Waiting, WaitingJob};
use allot_engine::{JobId, Why};

use super::Books;

use super::pods::Entry;

impl Books {
    /// The `most` pods or groups that have been queued longest. A group shows its first pod's requests.
    pub fn waiting(&mut self, most: usize) -> Waiting {
        let ids: Vec<_> = self.units.keys().take(most).copied().collect();
        let whys = self.why(&ids);
        let jobs = self.units.iter().zip(whys).filter_map(|((&id, unit), why)| {
            let first = &self.entries[unit.pods.first()?];
            Some(WaitingJob {
                id,
                name: name(first),
                role: self.tenants.role(unit.member).into(),
                count: unit.pods.len() as u32,
                resources: first.pod.requests.clone(),
                submitted: unit.arrived,
                why,
            })
        });
        Waiting { total: self.units.len(), jobs: jobs.collect() }
    }

    pub(super) fn why(&mut self, jobs: &[JobId]) -> Vec<Option<Why>> {
        let first = |job| self.entries.get(self.units.get(&job)?.pods.first()?);
        self.engine.why(jobs, &|job| first(job).map_or_else(|| job.to_string(), name))
    }

    /// The namespaces that have pods waiting or charged.
    pub fn frameworks(&self) -> Vec<FrameworkRow> {
        let rows = self.tenants.iter().map(|(namespace, tenancies)| {
            let mut roles: Vec<_> = tenancies.iter().map(|tenancy| tenancy.role.clone()).collect();
            roles.sort();
            let tasks = tenancies.iter().map(|tenancy| tenancy.charged).sum();
            FrameworkRow { id: namespace.into(), name: namespace.into(), roles, connected: None, tasks }
        });
        rows.collect()
    }

    /// Counts of pods and nodes. This costs O(pods).
    pub fn gauges(&self) -> Vec<(&'static str, f64)> {
        let open = self
            .sites
            .values()
            .filter(|site| site.node.as_ref().is_some_and(|node| node.schedulable))
            .count();
        let gated = self.entries.values().filter(|entry| entry.is_gated()).count();
        let counts = [
            ("master/slaves_active", open),
            ("master/slaves_inactive", self.nodes().count() - open),
            ("master/jobs_waiting", self.units.len()),
            ("master/jobs_running", self.running.len()),
            ("kube/pods_gated", gated),
            ("kube/pods_planned", self.sites.values().map(|site| site.planned.len()).sum()),
            ("kube/pods_displaced", self.homeless.len()),
            ("kube/pods_unschedulable", self.spaces.values().map(|space| space.stuck).sum()),
            ("kube/booking_errors", self.slips as usize),
        ];
        counts.map(|(name, count)| (name, count as f64)).into()
    }
}

/// A pod's group's name, or else its own.
fn name(entry: &Entry) -> String {
    let pod = &entry.pod;
    format!("{}/{}", pod.id.namespace, pod.group.as_ref().map_or(&pod.id.name, |group| &group.name))
}

//! Gauges and counters, worked out from the books on request so that none can go stale.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;

use allocator_api::{NodeId, Quantity, RoleId};

use crate::Engine;
use crate::amounts::Amounts;
use crate::ledger::Terms;

/// How many cycles' times the percentiles cover.
const WINDOW: usize = 1000;

/// One figure. It displays as its name in Mesos's style, such as `allocator/mesos/roles/eng/shares/cpus`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric<'a> {
    /// The name below `allocator/mesos/`, with a `{label}` for each part that varies.
    pub pattern: &'static str,
    /// The values of those labels, in order.
    pub labels: &'a [&'a str],
    /// The figure.
    pub value: f64,
}

impl fmt::Display for Metric<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("allocator/mesos/")?;
        let mut labels = self.labels.iter();
        for (i, piece) in self.pattern.split(['{', '}']).enumerate() {
            f.write_str(if i % 2 == 0 { piece } else { labels.next().unwrap_or(&"") })?;
        }
        Ok(())
    }
}

/// The times of recent cycles, in milliseconds.
#[derive(Default)]
pub struct CycleTimes(VecDeque<f64>);

/// The sums of a subtree that only reports need.
#[derive(Clone, Default)]
pub struct Sums {
    pub allocated: Amounts,
    /// As the ledger has it, but without offers.
    pub consumed: Amounts,
    unreserved_offers: Amounts,
    /// The `consumed` of the highest roles that have a quota.
    under_quota: Amounts,
}

type Emit<'a> = &'a mut dyn FnMut(&'static str, &[&str], f64);

fn units(amounts: &Amounts, resource: usize) -> f64 {
    Quantity(amounts.get(resource)).units()
}

impl Engine {
    /// Notes how long a cycle took. The engine has no clock to tell.
    pub fn record_cycle_time(&mut self, milliseconds: f64) {
        self.cycle_times.0.truncate(WINDOW - 1);
        self.cycle_times.0.push_front(milliseconds);
    }

    /// Calls `each` with every metric.
    pub fn metrics(&mut self, mut each: impl FnMut(Metric)) {
        let emit: Emit = &mut |pattern, labels, value| each(Metric { pattern, labels, value });
        let sums = self.subtree_sums();
        self.cluster_metrics(&sums[0], emit);
        for (id, _) in self.roles.iter().skip(1) {
            self.role_metrics(id, emit);
            if let Some(terms) = &self.stock.ledger.account(id).terms {
                self.quota_metrics(id, terms, &sums[id.index()], emit);
            }
        }
        self.cycle_metrics(emit);
        self.plugin_metrics(emit);
    }

    /// By role index.
    pub(crate) fn subtree_sums(&self) -> Vec<Sums> {
        let roles = self.subtree(RoleId::ROOT);
        let mut sums = vec![Sums::default(); roles.iter().map(|role| role.index() + 1).max().unwrap_or(1)];
        for id in roles.into_iter().skip(1).rev() {
            let (role, account, own) =
                (&self.roles[id], self.stock.ledger.account(id), &mut sums[id.index()]);
            own.allocated += &role.allocated;
            own.unreserved_offers += &(&role.offered - &role.offered_reserved);
            own.consumed = &account.consumed - &own.unreserved_offers;
            if account.terms.is_some() {
                own.under_quota = own.consumed.clone();
            }
            let (own, parent) = (own.clone(), &mut sums[role.parent.index()]);
            parent.allocated += &own.allocated;
            parent.unreserved_offers += &own.unreserved_offers;
            parent.under_quota += &own.under_quota;
        }
        sums
    }

    /// `cpus`, `mem`, `disk`, and whatever else an agent has ever had.
    fn stocked_kinds(&self) -> impl Iterator<Item = (usize, &str)> {
        let names = self.context.cluster.resources.iter().map(|name| name.as_str()).enumerate();
        names.filter(|&(resource, _)| resource < 3 || self.stocked.get(resource) > 0)
    }

    fn cluster_metrics(&self, sums: &Sums, emit: Emit) {
        let held = self.roles.iter().fold(sums.allocated.clone(), |held, (_, role)| &held + &role.offered);
        for (resource, name) in self.stocked_kinds() {
            emit("resources/{resource}/total", &[name], units(&self.total, resource));
            emit("resources/{resource}/offered_or_allocated", &[name], units(&held, resource));
        }
        let guaranteed = &self.roles[RoleId::ROOT].promised_below;
        for (resource, name) in self.context.cluster.resources.iter().enumerate() {
            if self.stock.ledger.has_quota()
                && (guaranteed.get(resource) > 0 || self.stocked.get(resource) > 0)
            {
                emit("quota/resources/{resource}/guarantee", &[name], units(guaranteed, resource));
                emit("quota/resources/{resource}/consumed", &[name], units(&sums.under_quota, resource));
            }
        }
    }

    fn role_metrics(&self, id: RoleId, emit: Emit) {
        let role = &self.roles[id];
        let (name, node, total) =
            (role.party.name.as_str(), self.role_order.node(role.node), &self.context.cluster.total);
        emit("roles/{role}/shares/dominant", &[name], node.held.dominant_share(total) / node.weight);
        let held = Amounts::from(&node.held);
        for (resource, kind) in self.stocked_kinds().filter(|&(_, kind)| kind != "dominant") {
            let share = Quantity(held.get(resource)).share_of(Quantity(self.total.get(resource)));
            emit("roles/{role}/shares/{resource}", &[name, kind], share);
        }
        emit("offer_filters/roles/{role}/active", &[name], role.filters as f64);
    }

    fn quota_metrics(&self, id: RoleId, terms: &Terms, sums: &Sums, emit: Emit) {
        let (role, ledger) = (&self.roles[id], &self.stock.ledger);
        let held = Amounts::from(&self.role_order.node(role.node).held);
        let shortfall = terms.guarantees.above(&ledger.account(id).consumed);
        let (filtered, unsatisfiable) = (self.refused_by(id).min(&shortfall), shortfall.above(&ledger.free));
        let allocated = sums.allocated.min(&terms.guarantees);
        for (resource, kind) in self.context.cluster.resources.iter().enumerate() {
            let mut emit =
                |pattern, amounts| emit(pattern, &[&role.party.name, kind], units(amounts, resource));
            let guaranteed = terms.guarantees.get(resource) > 0;
            let limit = terms
                .limits
                .iter()
                .find(|limit| limit.0 == resource)
                .map(|limit| Amounts::one(resource, limit.1));
            if guaranteed {
                emit("quota/roles/{role}/resources/{resource}/guarantee", &terms.guarantees);
                emit("quota/roles/{role}/resources/{resource}/allocated", &allocated);
                emit("quota/roles/{role}/resources/{resource}/filtered", &filtered);
                emit("quota/roles/{role}/resources/{resource}/unsatisfiable", &unsatisfiable);
            }
            if let Some(limit) = &limit {
                emit("quota/roles/{role}/resources/{resource}/limit", limit);
            }
            if guaranteed || limit.is_some() {
                emit("quota/roles/{role}/resources/{resource}/offered_or_allocated", &held);
            }
            if guaranteed || limit.is_some() || self.stocked.get(resource) > 0 {
                emit("quota/roles/{role}/resources/{resource}/consumed", &sums.consumed);
            }
        }
    }

    /// The free unreserved scalars that filters of a subtree's frameworks cover.
    fn refused_by(&self, top: RoleId) -> Amounts {
        let mut by_agent = BTreeMap::<_, Amounts>::new();
        let roles = self.subtree(top).into_iter().map(|id| &self.roles[id]).filter(|role| role.filters > 0);
        for &id in roles.flat_map(|role| role.members()).flat_map(|member| &self.members[member].holdings) {
            let holding = &self.holdings[id];
            let most = by_agent.entry(holding.agent).or_default();
            holding.filters.iter().for_each(|filter| *most = most.max(&filter.refused.plain));
        }
        by_agent.iter().fold(Amounts::default(), |sum, (&agent, most)| {
            &sum + &most.min(&self.stock.agents[agent].free.plain)
        })
    }

    fn cycle_metrics(&self, emit: Emit) {
        emit("allocation_runs", &[], self.cycle.count as f64);
        let Some(&last) = self.cycle_times.0.front() else { return };
        let mut times = Vec::from(self.cycle_times.0.clone());
        times.sort_by(f64::total_cmp);
        emit("allocation_run_ms", &[], last);
        emit("allocation_run_ms/count", &[], times.len() as f64);
        let quantiles = [
            ("min", 0.0),
            ("p50", 0.5),
            ("p90", 0.9),
            ("p95", 0.95),
            ("p99", 0.99),
            ("p999", 0.999),
            ("p9999", 0.9999),
            ("max", 1.0),
        ];
        for (name, quantile) in quantiles {
            emit(
                "allocation_run_ms/{statistic}",
                &[name],
                times[(quantile * (times.len() - 1) as f64).round() as usize],
            );
        }
    }

    fn plugin_metrics(&mut self, emit: Emit) {
        for gauge in self.role_order.gauges(&mut self.context) {
            let Some(plugin) = self.role_order.sorter_name() else { break };
            match gauge.node {
                NodeId::ROOT => emit("role_sorter/{plugin}/{gauge}", &[plugin, &gauge.name], gauge.value),
                node => {
                    let labels = [plugin, &self.role_order.node(node).name, &gauge.name];
                    emit("role_sorter/{plugin}/roles/{role}/{gauge}", &labels, gauge.value);
                }
            }
        }
        for (_, role) in self.roles.iter_mut() {
            let Some(team) = &mut role.team else { continue };
            for gauge in team.gauges(&mut self.context) {
                let (plugin, role) = (team.sorter_name().unwrap_or_default(), role.party.name.as_str());
                match gauge.node {
                    NodeId::ROOT => emit(
                        "framework_sorter/{plugin}/roles/{role}/{gauge}",
                        &[plugin, role, &gauge.name],
                        gauge.value,
                    ),
                    node => {
                        let labels = [plugin, role, &team.node(node).name, &gauge.name];
                        emit(
                            "framework_sorter/{plugin}/roles/{role}/frameworks/{framework}/{gauge}",
                            &labels,
                            gauge.value,
                        );
                    }
                }
            }
        }
        for shadow in self.role_order.shadow_statuses() {
            emit("shadows/{plugin}/decisions", &[&shadow.name], shadow.decisions as f64);
            emit("shadows/{plugin}/differed", &[&shadow.name], shadow.differed as f64);
            for (role, &gain) in &shadow.gains {
                emit("shadows/{plugin}/roles/{role}/gain", &[&shadow.name, role], gain as f64);
            }
        }
        for (plugin, &count) in &self.context.fault_counts {
            emit("plugins/{plugin}/faults", &[plugin], count as f64);
        }
    }
}

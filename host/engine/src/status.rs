//! The books, as front ends report them.

use std::collections::BTreeMap;

use allocator_api::{Attributes, Name, Quantity, Resources, RoleId, Usage};
use serde::Serialize;

use crate::Engine;
use crate::bundle::Bundle;
use crate::table::{AgentId, MemberId};

/// A quantity of each scalar resource, by name.
pub type Scalars = BTreeMap<Name, Quantity>;

/// An offer or an allocation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Held {
    /// On which agent.
    pub agent: Name,
    /// In which role.
    pub role: Name,
    /// Of which framework.
    pub framework: Name,
    /// What.
    pub resources: Resources,
}

/// An agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AgentStatus {
    /// Its name.
    pub name: Name,
    /// Its attributes.
    pub attributes: Attributes,
    /// Whether it gets offers and jobs.
    pub active: bool,
    /// All that it has.
    pub total: Resources,
    /// What is neither offered nor allocated.
    pub free: Resources,
}

/// A role's quota, and what counts against it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct QuotaStatus {
    /// The role's name.
    pub role: Name,
    /// What is set aside for it.
    pub guarantee: Scalars,
    /// The most that it may consume.
    pub limit: Scalars,
    /// Its subtree's reservations and unreserved allocations. Offers are left out.
    pub consumed: Scalars,
}

/// A role. Sums are of its subtree unless they say otherwise.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RoleStatus {
    /// Its name.
    pub name: Name,
    /// Its parent, unless it is at the top.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Name>,
    /// Its weight.
    pub weight: f64,
    /// Its quota.
    pub quota: QuotaStatus,
    /// Its own frameworks.
    pub frameworks: Vec<Name>,
    /// The distinct frameworks of its subtree.
    pub total_frameworks: Vec<Name>,
    /// In use by tasks.
    pub allocated: Scalars,
    /// In offers.
    pub offered: Scalars,
    /// Reserved, used or not.
    pub reserved: Scalars,
    /// Offered or allocated.
    pub resources: Scalars,
    /// Allocated to the role itself.
    pub allocation: Scalars,
    /// Allocated to its subtree.
    pub total_allocation: Scalars,
}

impl Engine {
    /// Every role, by name. If the tracker fails, its figures are left empty and the fault is recorded.
    pub fn roles(&mut self) -> Vec<RoleStatus> {
        let sums = self.subtree_sums();
        let (mut statuses, mut works) = (Vec::new(), true);
        for id in self.roles.ids().into_iter().skip(1) {
            // A fresh instance may not fail as the last did, but one that does is not asked for every role.
            let report =
                works.then(|| self.tracked_report(id).or_else(|_| self.tracked_report(id)).ok()).flatten();
            works = report.is_some();
            let (report, role, quota) = (report.unwrap_or_default(), &self.roles[id], self.quota_of(id));
            let pick =
                |usage: &[Usage], part: fn(&Usage) -> i64| self.scalars(usage.iter().map(part).enumerate());
            let stated = |resources: &Resources| {
                resources.iter().filter_map(|r| Some((r.name.clone(), r.value.scalar()?))).collect()
            };
            statuses.push(RoleStatus {
                name: role.party.name.clone(),
                parent: (role.parent != RoleId::ROOT).then(|| self.roles[role.parent].party.name.clone()),
                weight: role.weight.unwrap_or(1.0),
                quota: QuotaStatus {
                    role: role.party.name.clone(),
                    guarantee: stated(&quota.guarantees),
                    limit: stated(&quota.limits),
                    consumed: self.scalars(sums[id.index()].consumed.iter()),
                },
                frameworks: report.frameworks.to_vec(),
                total_frameworks: report.total_frameworks.to_vec(),
                allocated: pick(&report.total, |usage| usage.allocated.0),
                offered: pick(&report.total, |usage| usage.offered.0),
                reserved: pick(&report.total, |usage| usage.reserved.0),
                resources: pick(&report.total, |usage| usage.allocated.0.saturating_add(usage.offered.0)),
                allocation: pick(&report.own, |usage| usage.allocated.0),
                total_allocation: pick(&report.total, |usage| usage.allocated.0),
            });
        }
        statuses.sort_by(|a, b| a.name.cmp(&b.name));
        statuses
    }

    /// What all agents have, reserved or not.
    pub fn total(&self) -> Scalars {
        self.scalars(self.total.iter())
    }

    /// What all tasks and jobs use.
    pub fn allocated(&self) -> Scalars {
        let mut allocated = self.roles[RoleId::ROOT].allocated.clone();
        self.roles.iter().skip(1).for_each(|(_, role)| allocated += &role.allocated);
        self.scalars(allocated.iter())
    }

    /// What all roles are guaranteed together, nested guarantees counted once.
    pub fn guaranteed(&self) -> Scalars {
        self.scalars(self.roles[RoleId::ROOT].promised_below.iter())
    }

    /// Whether less is free than roles are owed.
    pub fn lacks_for_guarantees(&self) -> bool {
        !self.stock.ledger.free.contains(self.stock.ledger.total_owed())
    }

    /// A role's [`QuotaStatus::consumed`], in time that grows only with its subtree.
    pub fn consumed(&self, role: &str) -> Scalars {
        let Some(&top) = self.role_ids.get(role) else { return Scalars::new() };
        let mut consumed = self.stock.ledger.account(top).consumed.clone();
        for role in self.subtree(top).into_iter().map(|id| &self.roles[id]) {
            consumed -= &(&role.offered - &role.offered_reserved);
        }
        self.scalars(consumed.iter())
    }

    /// Whether both roles exist, and the first is the second or one of its descendants.
    pub fn is_under(&self, role: &str, top: &str) -> bool {
        let ids = self.role_ids.get(role).zip(self.role_ids.get(top));
        ids.is_some_and(|(&role, &top)| self.stock.ledger.is_under(role, top))
    }

    /// One agent.
    pub fn agent(&self, name: &str) -> crate::Result<AgentStatus> {
        self.agent_id(name).map(|id| self.agent_status(id))
    }

    /// Every agent, by name.
    pub fn agents(&self) -> Vec<AgentStatus> {
        let mut agents: Vec<_> = self.stock.agents.iter().map(|(id, _)| self.agent_status(id)).collect();
        agents.sort_by(|a, b| a.name.cmp(&b.name));
        agents
    }

    /// All that is offered, by agent, role and framework.
    pub fn offers(&self) -> Vec<Held> {
        self.list_held(
            self.holdings.iter().map(|(_, holding)| (holding.agent, holding.member, &holding.offered)),
        )
    }

    /// All that is allocated, to tasks and to jobs, by agent, role and framework.
    pub fn allocations(&self) -> Vec<Held> {
        let launched =
            self.holdings.iter().map(|(_, holding)| (holding.agent, holding.member, &holding.allocated));
        self.list_held(launched.chain(self.jobs.held()))
    }

    pub(crate) fn list_held<'a>(
        &self,
        parts: impl Iterator<Item = (AgentId, MemberId, &'a Bundle)>,
    ) -> Vec<Held> {
        let mut sums = BTreeMap::<_, Bundle>::new();
        for (agent, member, bundle) in parts.filter(|part| !part.2.is_empty()) {
            let (agent, member) = (&self.stock.agents[agent].about.party, &self.members[member]);
            let (role, framework) =
                (&self.roles[member.role].party, &self.frameworks[member.framework].party);
            sums.entry([&agent.name, &role.name, &framework.name]).or_default().add(bundle);
        }
        let held = |(names, bundle): ([&Name; 3], Bundle)| {
            let [agent, role, framework] = names.map(Name::clone);
            Held { agent, role, framework, resources: self.resources(&bundle) }
        };
        sums.into_iter().map(held).collect()
    }

    fn agent_status(&self, id: AgentId) -> AgentStatus {
        let agent = &self.stock.agents[id];
        let (name, attributes) = (agent.about.party.name.clone(), agent.about.party.attributes.clone());
        let (total, free) = (self.resources(&agent.about.total), self.resources(&agent.free));
        AgentStatus { name, attributes, active: agent.active, total, free }
    }

    fn scalars(&self, amounts: impl Iterator<Item = (usize, i64)>) -> Scalars {
        let names = &self.context.cluster.resources;
        let named =
            amounts.filter_map(|(resource, amount)| Some((names.get(resource)?.clone(), Quantity(amount))));
        named.filter(|(_, quantity)| quantity.0 != 0).collect()
    }
}

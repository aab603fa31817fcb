//! The terms of quota, one function to each.

use allot_engine::Quota;

use super::cluster::{Cluster, Id, is_under};
use super::resources::{SCALARS, Scalars};

/// A resource that the limits leave out is unlimited.
fn limits(quota: &Quota) -> Scalars {
    let mut limits = Scalars::UNLIMITED;
    for limit in &quota.limits {
        let place = SCALARS.iter().position(|name| limit.name == *name).unwrap();
        limits.0[place] = limit.value.scalar().unwrap().0;
    }
    limits
}

impl Cluster {
    fn guarantee(&self, role: &str) -> Scalars {
        self.quotas.get(role).map_or(Scalars::ZERO, |quota| Scalars::of(&quota.guarantees))
    }

    /// Of the roles with a quota that pass `test`, those that are under no other. A sum over them counts nothing twice.
    fn outermost(&self, test: &dyn Fn(&str) -> bool) -> Vec<Id> {
        let mut roles: Vec<Id> = Vec::new();
        for &role in self.quotas.keys() {
            if test(role) && !roles.iter().any(|top| is_under(role, top)) {
                roles.push(role);
            }
        }
        roles
    }

    /// All that is reserved in the subtree, plus the unreserved resources offered or allocated there.
    fn consumed(&self, top: &str) -> Scalars {
        let held = self.held().filter(|(at, _)| is_under(at.role, top));
        Scalars::of(self.reservations().filter(|resource| is_under(resource.role(), top)))
            + held.map(|(_, bundle)| bundle.unreserved).sum()
    }

    /// How far consumed falls short of the guarantee, or what the roles below are owed together if that is more.
    fn owed(&self, top: &str) -> Scalars {
        let below = self.owed_together(&|role| role != top && is_under(role, top));
        match self.guarantee(top) {
            Scalars::ZERO => below,
            guarantee => below.max(guarantee - self.consumed(top)),
        }
    }

    fn owed_together(&self, test: &dyn Fn(&str) -> bool) -> Scalars {
        self.outermost(test).into_iter().map(|role| self.owed(role)).sum()
    }

    /// The free unreserved resources of all agents, active or not.
    pub fn all_free(&self) -> Scalars {
        let total: Scalars = self.agents.iter().map(|agent| agent.total.unreserved).sum();
        total - self.held().map(|(_, bundle)| bundle.unreserved).sum()
    }

    pub fn spare(&self) -> Scalars {
        self.all_free() - self.owed_together(&|_| true)
    }

    /// How far grants to `role` can lower the total owed: all of it but what other branches are owed.
    pub fn claim(&self, role: &str) -> Scalars {
        self.owed_together(&|_| true) - self.owed_together(&|other| !is_under(role, other))
    }

    /// What fits under the limits of `role` and its ancestors.
    pub fn headroom(&self, role: &str) -> Scalars {
        self.under_limits(role, |_| Scalars::ZERO)
    }

    /// The same, after leaving room under each limit for what its other branches are owed.
    pub fn headroom_beside_guarantees(&self, role: &str) -> Scalars {
        self.under_limits(role, |top| {
            self.owed_together(&|other| is_under(other, top) && !is_under(role, other))
        })
    }

    fn under_limits(&self, role: &str, kept: impl Fn(&str) -> Scalars) -> Scalars {
        let above = self.quotas.iter().filter(|(top, _)| is_under(role, top));
        let rooms = above.map(|(top, quota)| limits(quota) - self.consumed(top) - kept(top));
        rooms.fold(Scalars::UNLIMITED, Scalars::min)
    }

    /// Whether `role` is owed all of `more`, going by the resources that its and its ancestors' guarantees name.
    pub fn within_guarantee(&self, role: &str, more: Scalars) -> bool {
        let above = self.quotas.keys().filter(|top| is_under(role, top));
        let counted = more.named_by(above.map(|top| self.guarantee(top)).sum());
        counted != Scalars::ZERO && self.claim(role).contains(counted)
    }

    /// What is guaranteed to a role or, where that is more, to its descendants together.
    pub fn promised(&self, top: &str) -> Scalars {
        let below = self.outermost(&|role| role != top && is_under(role, top));
        self.guarantee(top).max(below.into_iter().map(|role| self.promised(role)).sum())
    }

    /// Whether what each role is promised is within the guarantees and limits that it states.
    pub fn quotas_nest(&self) -> bool {
        self.quotas.iter().all(|(role, quota)| {
            let (promised, guarantee) = (self.promised(role), self.guarantee(role));
            limits(quota).contains(promised) && promised.named_by(guarantee) == guarantee
        })
    }
}

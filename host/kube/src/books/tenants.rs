//! Each namespace is one of the engine's frameworks, and is in a role for as long as it has pods there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use allot_engine::{Engine, Error, MemberId, Result};
use foldhash::HashMap;

/// One namespace in one role.
pub struct Tenancy {
    pub namespace: Arc<str>,
    pub role: String,
    /// How many of its pods wait or are charged.
    pods: usize,
    /// How many are charged.
    pub charged: usize,
}

#[derive(Default)]
pub struct Tenants {
    tenancies: HashMap<MemberId, Tenancy>,
    by_namespace: BTreeMap<Arc<str>, BTreeSet<MemberId>>,
    /// Those that may have no pods. They last until [`Self::prune`], so that a pod that is booked anew costs its
    /// role no history.
    idle: BTreeSet<MemberId>,
}

impl Tenants {
    /// Puts a namespace in `role`, which must be `top` or below it.
    pub fn join(
        &mut self,
        engine: &mut Engine,
        namespace: &Arc<str>,
        role: &str,
        top: &str,
    ) -> Result<MemberId> {
        let member = engine.member(namespace, role).or_else(|_| self.add(engine, namespace, role))?;
        // The tracker owns the tree, so a path alone does not say whose limits hold.
        match engine.is_under(role, top) {
            true => Ok(member),
            false => Err(Error::Invalid(format!("role {role:?} is not below the namespace's role, {top:?}"))),
        }
    }

    fn add(&mut self, engine: &mut Engine, namespace: &Arc<str>, role: &str) -> Result<MemberId> {
        if !self.by_namespace.contains_key(namespace) {
            engine.add_framework((**namespace).into(), &[role])?;
        }
        let member = engine.add_to_role(namespace, role)?;
        let tenancy = Tenancy { namespace: namespace.clone(), role: role.into(), pods: 0, charged: 0 };
        self.tenancies.insert(member, tenancy);
        self.by_namespace.entry(namespace.clone()).or_default().insert(member);
        self.idle.insert(member);
        Ok(member)
    }

    pub fn role(&self, member: MemberId) -> &str {
        self.tenancies.get(&member).map_or("", |tenancy| &tenancy.role)
    }

    pub fn track(&mut self, member: MemberId, charged: bool) {
        if let Some(tenancy) = self.tenancies.get_mut(&member) {
            tenancy.pods += 1;
            tenancy.charged += usize::from(charged);
        }
    }

    pub fn untrack(&mut self, member: MemberId, charged: bool) {
        if let Some(tenancy) = self.tenancies.get_mut(&member) {
            tenancy.pods -= 1;
            tenancy.charged -= usize::from(charged);
            self.idle.extend((tenancy.pods == 0).then_some(member));
        }
    }

    pub fn prune(&mut self, engine: &mut Engine) {
        while let Some(member) = self.idle.pop_first() {
            let idle = self.tenancies.get(&member).is_some_and(|tenancy| tenancy.pods == 0);
            let Some(Tenancy { namespace, role, .. }) =
                idle.then(|| self.tenancies.remove(&member)).flatten()
            else {
                continue;
            };
            let members = self.by_namespace.entry(namespace.clone()).or_default();
            members.remove(&member);
            // Both calls fail only for what is gone already.
            if members.is_empty() {
                self.by_namespace.remove(&namespace);
                _ = engine.remove_framework(&namespace);
            } else {
                _ = engine.remove_from_role(&namespace, &role);
            }
        }
    }

    /// Each namespace, with its roles.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Vec<&Tenancy>)> {
        self.by_namespace.iter().map(|(namespace, members)| {
            (&**namespace, members.iter().filter_map(|member| self.tenancies.get(member)).collect())
        })
    }
}

//! Setting guarantees and limits, and the rules that they must keep together.

use allocator_api::{Limit, Quantity, Resource, ResourceId, Resources, RoleId};

use crate::amounts::Amounts;
use crate::ledger::Terms;
use crate::{Engine, Error, Quota, Result};

impl Engine {
    /// Replaces a role's guarantees and limits. An empty quota is none.
    pub fn set_quota(&mut self, role: &str, quota: &Quota) -> Result<()> {
        self.set_quotas(&[(role, quota)])
    }

    /// Replaces several roles' quotas, all or none. Only the outcome must keep the rules of nesting.
    pub fn set_quotas(&mut self, quotas: &[(&str, &Quota)]) -> Result<()> {
        self.call(|engine| {
            let mut old = Vec::new();
            let applied = quotas.iter().try_for_each(|&(name, quota)| {
                let (role, terms) = (engine.ensure_role(name)?, engine.read_terms(name, quota)?);
                old.push((role, engine.replace_terms(role, terms)));
                engine.check_size("the guarantees", &engine.roles[RoleId::ROOT].promised_below)
            });
            let checked =
                applied.and_then(|()| old.iter().try_for_each(|&(role, _)| engine.check_nesting(role)));
            if checked.is_err() {
                old.into_iter().rev().for_each(|(role, terms)| drop(engine.replace_terms(role, terms)));
            }
            engine.widen_leaves();
            checked
        })
    }

    pub(crate) fn quota_of(&self, role: RoleId) -> Quota {
        let Some(terms) = &self.stock.ledger.account(role).terms else { return Quota::default() };
        let limits =
            terms.limits.iter().map(|&(index, limit)| Resource::new(self.kind_name(index), Quantity(limit)));
        Quota {
            guarantees: self.resources(&terms.guarantees.clone().into()),
            limits: Resources::sum(limits).unwrap_or_default(),
        }
    }

    fn read_terms(&mut self, role: &str, quota: &Quota) -> Result<Option<Terms>> {
        let guarantees = self.amounts("guarantees", &quota.guarantees)?;
        let ceilings = self.amounts("limits", &quota.limits)?;
        let mut terms = Terms { guarantees, ..Terms::default() };
        for resource in &quota.limits {
            let index = self.kind(&resource.name)?;
            let guarantee = Quantity(terms.guarantees.get(index));
            if guarantee.0 > ceilings.get(index) {
                let name = &resource.name;
                return Err(Error::Invalid(format!(
                    "{role}'s guarantee {name}:{guarantee} is above its limit {resource}"
                )));
            }
            terms.limits.push((index, ceilings.get(index)));
        }
        Ok(Some(terms).filter(|terms| !terms.guarantees.is_zero() || !terms.limits.is_empty()))
    }

    /// What a role and its descendants are guaranteed, nested guarantees counted once.
    fn promised(&self, role: RoleId) -> Amounts {
        let below = &self.roles[role].promised_below;
        self.stock
            .ledger
            .account(role)
            .terms
            .as_ref()
            .map_or_else(|| below.clone(), |terms| terms.guarantees.max(below))
    }

    fn replace_terms(&mut self, role: RoleId, terms: Option<Terms>) -> Option<Terms> {
        let limit = |&(index, limit): &(usize, i64)| Limit {
            resource: ResourceId(index as u32),
            quantity: Quantity(limit),
        };
        self.role_order.edit(self.roles[role].node).limits =
            terms.iter().flat_map(|terms| &terms.limits).map(limit).collect();

        let path: Vec<_> = self.stock.ledger.path(role).map(|id| (id, self.promised(id))).collect();
        let old = self.stock.ledger.account(role).terms.as_deref().cloned();
        self.widen(role);
        self.stock.ledgers().into_iter().for_each(|ledger| ledger.set_terms(role, terms.clone()));
        self.widen(role);
        for (id, before) in path {
            let (after, parent) = (self.promised(id), self.roles[id].parent);
            after.copy_to(&mut self.role_order.edit(self.roles[id].node).guarantees);
            self.roles[parent].promised_below += &(&after - &before);
        }
        self.jobs.vet_all();
        old
    }

    fn check_nesting(&self, role: RoleId) -> Result<()> {
        for id in self.stock.ledger.path(role) {
            let Some(terms) = &self.stock.ledger.account(id).terms else { continue };
            let guarantees = terms.guarantees.iter().map(|stated| ("guarantee", stated));
            for (what, (index, most)) in
                guarantees.chain(terms.limits.iter().map(|&stated| ("limit", stated)))
            {
                let below = self.roles[id].promised_below.get(index);
                if below > most {
                    let (name, role) = (self.kind_name(index), &self.roles[id].party.name);
                    let (below, most) = (Quantity(below), Quantity(most));
                    return Err(Error::Conflict(format!(
                        "the guarantees below {role} would add up to {name}:{below}, above its {what} of {most}"
                    )));
                }
            }
        }
        Ok(())
    }
}

//! Whether a role below its guarantee has any use for more.

use allocator_api::{Quantity, RoleId};

use crate::amounts::Amounts;
use crate::{Engine, Metric};

impl Engine {
    /// Calls `each` with what the subtree of each role with a guarantee asks for. It visits every waiting job.
    pub fn demand_metrics(&self, mut each: impl FnMut(Metric)) {
        let roles = self.subtree(RoleId::ROOT);
        let places = roles.iter().map(|role| role.index() + 1).max().unwrap_or(1);
        let mut sums = vec![(Amounts::default(), 0); places];
        for (_, member) in self.members.iter() {
            let (waiting, takers) = &mut sums[member.role.index()];
            member.queue.slots().for_each(|slot| *waiting += &self.jobs.table[slot].ask.size);
            *takers += usize::from(!member.suppressed);
        }
        for id in roles.into_iter().skip(1).rev() {
            let (role, (waiting, takers)) = (&self.roles[id], std::mem::take(&mut sums[id.index()]));
            let parent = &mut sums[role.parent.index()];
            parent.0 += &waiting;
            parent.1 += takers;
            let terms = self.stock.ledger.account(id).terms.as_ref();
            let Some(terms) = terms.filter(|terms| !terms.guarantees.is_zero()) else { continue };
            let name = role.party.name.as_str();
            each(Metric {
                pattern: "quota/roles/{role}/offer_takers",
                labels: &[name],
                value: takers as f64,
            });
            for (resource, _) in terms.guarantees.iter().filter(|&(_, amount)| amount > 0) {
                each(Metric {
                    pattern: "quota/roles/{role}/resources/{resource}/waiting",
                    labels: &[name, self.kind_name(resource)],
                    value: Quantity(waiting.get(resource)).units(),
                });
            }
        }
    }
}

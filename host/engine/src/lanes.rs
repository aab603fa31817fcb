//! Which walks a role takes part in, so that no walk passes over roles that it can give nothing.
//!
//! A role's lanes may be too wide, never too narrow. Grants only shrink what roles can take, so lanes are narrowed
//! when a walk finds them out of date, and widened before the next walk after something is freed.

use allocator_api::{Lanes, RoleId};

use crate::Engine;
use crate::amounts::Amounts;
use crate::ledger::Owed;

/// It has an untried job.
pub const JOBS: Lanes = Lanes(1);
/// It has an untried job, and is owed something.
pub const OWED_JOBS: Lanes = Lanes(1 << 1);
/// It takes offers.
pub const OPEN: Lanes = Lanes(1 << 2);
/// It takes offers, and is owed something.
pub const OWED: Lanes = Lanes(1 << 3);

/// The most entries of `min_allocatable`.
pub const MAX_MINIMUMS: usize = 16;
const MINIMUMS_FROM: usize = 4;
const RESOURCES_FROM: usize = MINIMUMS_FROM + MAX_MINIMUMS;
/// Resources share this many lanes, which bounds how many different sets of lanes a sorter meets.
const RESOURCE_LANES: usize = 8;

/// A lane for each of these resources: it is owed some, and its limits leave room for an offer.
#[inline]
pub fn owed(resources: &Amounts) -> Lanes {
    Lanes(
        resources
            .iter()
            .fold(0, |bits, (resource, _)| bits | 1 << (RESOURCES_FROM + resource % RESOURCE_LANES)),
    )
}

impl Engine {
    /// A lane for each entry of `min_allocatable` that passes `test`: its limits leave room for that much.
    #[inline]
    pub(crate) fn reachable(&self, test: impl Fn(&Amounts) -> bool) -> Lanes {
        let passed = self.minimums.iter().enumerate().filter(|(_, minimum)| test(minimum));
        Lanes(passed.fold(0, |bits, (entry, _)| bits | 1 << (MINIMUMS_FROM + entry)))
    }

    #[inline]
    pub(crate) fn refresh_lanes(&mut self, role: RoleId) {
        self.role_order.set_lanes(self.roles[role].leaf, self.lanes_of(role));
    }

    #[inline]
    fn lanes_of(&self, role: RoleId) -> Lanes {
        let wants = self.roles[role].wants;
        let allowance = self.stock.ledger.allowance(role, Owed::Held);
        let when = |condition, lanes| if condition { lanes } else { Lanes::NONE };
        let is_owed = !allowance.claim.is_zero();
        let mut lanes = when(wants.meet(JOBS), JOBS | when(is_owed, OWED_JOBS));
        if wants.meet(OPEN) {
            let reachable = self.reachable(|minimum| allowance.breach(minimum).is_none());
            lanes |= OPEN
                | reachable
                | when(is_owed, OWED | when(reachable != Lanes::NONE, owed(&allowance.claim)));
        }
        lanes
    }

    /// Notes that `role` has other terms or reservations, so that it and its relatives may be able to take more.
    pub(crate) fn widen(&mut self, role: RoleId) {
        if let Some(governor) = self.stock.ledger.governor(role) {
            self.widen_under(governor);
            self.agenda.visit_all();
        }
    }

    /// Notes that `role` consumes `freed` less. Quota that held nobody back has nobody to let go.
    #[inline]
    pub(crate) fn relieve(&mut self, mut role: RoleId, freed: &Amounts) {
        while self.stock.ledger.has_quota() && role != RoleId::ROOT {
            let account = self.stock.ledger.account(role);
            let was_tight = account.was_tight(freed, &self.largest);
            if was_tight || account.is_newly_owed(freed) {
                self.widen_under(role);
            }
            if was_tight {
                self.agenda.visit_all();
            }
            role = self.roles[role].parent;
        }
    }

    fn widen_under(&mut self, role: RoleId) {
        if !std::mem::replace(&mut self.roles[role].narrowed, true) {
            self.narrowed.push(role);
        }
    }

    /// Widens at once the lanes that cost O(1) to widen. Whole subtrees wait, so that many changes share one visit.
    pub(crate) fn widen_leaves(&mut self) {
        while let Some(id) =
            self.narrowed.pop_if(|id| self.roles.get(*id).is_some_and(|role| role.children.is_empty()))
        {
            self.roles[id].narrowed = false;
            self.refresh_lanes(id);
        }
        self.role_order.flush(&mut self.context);
    }

    /// Must run before any walk.
    #[inline]
    pub(crate) fn widen_lanes(&mut self) {
        // A role stays marked until the end, so that nested subtrees are visited once.
        let mut next = 0;
        while let Some(&id) = self.narrowed.get(next) {
            next += 1;
            // It may have gone since.
            let Some(role) = self.roles.get(id) else { continue };
            self.narrowed.extend(role.children.iter().filter(|&&child| !self.roles[child].narrowed));
            self.refresh_lanes(id);
        }
        while let Some(id) = self.narrowed.pop() {
            if self.roles.get(id).is_some() {
                self.roles[id].narrowed = false;
            }
        }
    }
}

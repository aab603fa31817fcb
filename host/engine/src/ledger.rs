//! What each role consumes and is owed: the one quota check, for offers and jobs alike.

use std::collections::BTreeMap;

use allocator_api::RoleId;
use smallvec::SmallVec;

use crate::amounts::Amounts;

/// A role's guarantees, and its limits by resource index.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub guarantees: Amounts,
    pub limits: SmallVec<[(usize, i64); 4]>,
}

#[derive(Default)]
pub struct Account {
    parent: RoleId,
    pub terms: Option<Box<Terms>>,
    /// The subtree's reservations, and its unreserved offers and allocations.
    pub consumed: Amounts,
    /// The larger of its own shortfall and `owed_below`.
    pub owed: Amounts,
    /// What its children are owed together.
    pub owed_below: Amounts,
}

impl Account {
    /// Whether, before `freed` was given back, a limit may have left a role here or below less than `wanted`.
    #[inline]
    pub fn was_tight(&self, freed: &Amounts, wanted: &Amounts) -> bool {
        self.terms.iter().flat_map(|terms| &terms.limits).any(|&(resource, limit)| {
            let (freed, taken) = (freed.get(resource), self.consumed.get(resource));
            freed > 0 && limit - taken - self.owed_below.get(resource) - freed < wanted.get(resource)
        })
    }

    /// Whether it may be owed some resource, beyond what its children are, only since `freed` was given back.
    #[inline]
    pub fn is_newly_owed(&self, freed: &Amounts) -> bool {
        let own = |resource| self.owed.get(resource) - self.owed_below.get(resource);
        self.terms.is_some() && freed.iter().any(|(resource, freed)| (1..=freed).contains(&own(resource)))
    }
}

/// How much more one limit lets a role take.
#[derive(Clone, Copy, Debug)]
pub struct Cap {
    /// The role itself or an ancestor.
    pub role: RoleId,
    pub resource: usize,
    pub room: i64,
}

/// What quota says of a role's next grant.
#[derive(Default)]
pub struct Allowance {
    /// How much of it would lower the total owed, and so needs no spare.
    pub claim: Amounts,
    caps: SmallVec<[Cap; 4]>,
}

impl Allowance {
    #[inline]
    pub fn cut(&self, amounts: &mut Amounts) {
        for cap in &self.caps {
            if amounts.get(cap.resource) > cap.room {
                *amounts.slot(cap.resource) = cap.room;
            }
        }
    }

    /// The nearest limit that `amounts` would pass.
    #[inline]
    pub fn breach(&self, amounts: &Amounts) -> Option<Cap> {
        self.caps.iter().find(|cap| amounts.get(cap.resource) > cap.room).copied()
    }
}

/// Whether what other branches are owed is kept free under a shared limit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owed {
    Held,
    Lent,
}

/// Every change and every question costs O(depth).
pub struct Ledger {
    accounts: Vec<Account>,
    /// The free unreserved scalars of all agents.
    pub free: Amounts,
    quotas: usize,
}

impl Default for Ledger {
    fn default() -> Self {
        Self { accounts: vec![Account::default()], free: Amounts::default(), quotas: 0 }
    }
}

impl Ledger {
    /// An account needs no closing: by the time its role goes, it is blank.
    pub fn open(&mut self, role: RoleId, parent: RoleId) {
        self.accounts.resize_with(self.accounts.len().max(role.index() + 1), Account::default);
        self.accounts[role.index()].parent = parent;
    }

    #[inline]
    pub fn account(&self, role: RoleId) -> &Account {
        &self.accounts[role.index()]
    }

    #[inline]
    pub fn has_quota(&self) -> bool {
        self.quotas > 0
    }

    /// A role and its ancestors, upwards, without the root.
    #[inline]
    pub fn path(&self, role: RoleId) -> impl Iterator<Item = RoleId> {
        std::iter::successors(Some(role), |&id| Some(self.account(id).parent))
            .take_while(|&id| id != RoleId::ROOT)
    }

    /// Whether `role` may use what is reserved for `owner`.
    #[inline]
    pub fn is_under(&self, role: RoleId, owner: RoleId) -> bool {
        owner == RoleId::ROOT || self.path(role).any(|id| id == owner)
    }

    /// The highest role with a quota at or above `role`. Only its subtree feels what `role` consumes.
    #[inline]
    pub fn governor(&self, role: RoleId) -> Option<RoleId> {
        self.has_quota()
            .then(|| self.path(role).filter(|&id| self.account(id).terms.is_some()).last())
            .flatten()
    }

    pub fn set_terms(&mut self, role: RoleId, terms: Option<Terms>) {
        let account = &mut self.accounts[role.index()];
        self.quotas = self.quotas + usize::from(terms.is_some()) - usize::from(account.terms.is_some());
        // Passing through blank terms makes `charge` work out what is owed once more.
        let kept = terms.is_some();
        account.terms = Some(Box::new(terms.unwrap_or_default()));
        self.charge(role, &Amounts::default());
        self.accounts[role.index()].terms.take_if(|_| !kept);
    }

    /// Adds `amounts`, which may be negative, to what `role` consumes.
    #[inline]
    pub fn charge(&mut self, mut role: RoleId, amounts: &Amounts) {
        let mut more_owed = None;
        while role != RoleId::ROOT {
            let account = &mut self.accounts[role.index()];
            account.consumed += amounts;
            if let Some(more) = &more_owed {
                account.owed_below += more;
            }
            if account.terms.is_some() || more_owed.is_some() {
                let shortfall = account.terms.as_ref().map(|terms| terms.guarantees.above(&account.consumed));
                let owed = shortfall.unwrap_or_default().max(&account.owed_below);
                more_owed = Some(&owed - &account.owed);
                account.owed = owed;
            }
            role = account.parent;
        }
        if let Some(more) = &more_owed {
            self.accounts[0].owed_below += more;
        }
    }

    #[inline]
    pub fn total_owed(&self) -> &Amounts {
        &self.accounts[0].owed_below
    }

    #[inline]
    pub fn spare(&self) -> Amounts {
        self.free.above(self.total_owed())
    }

    #[inline]
    pub fn allowance(&self, role: RoleId, owed: Owed) -> Allowance {
        if self.has_quota() { self.allowance_by_terms(role, owed) } else { Allowance::default() }
    }

    fn allowance_by_terms(&self, role: RoleId, owed: Owed) -> Allowance {
        let mut allowance = Allowance::default();
        for role in self.path(role) {
            let account = self.account(role);
            let Some(terms) = &account.terms else { continue };
            for &(resource, limit) in terms.limits.as_slice() {
                // What is owed below this node, and not to the branch that we came up.
                let others = account.owed_below.get(resource) - allowance.claim.get(resource);
                let room =
                    limit - account.consumed.get(resource) - if owed == Owed::Held { others } else { 0 };
                allowance.caps.push(Cap { role, resource, room: room.max(0) });
            }
            allowance.claim += &(&account.owed - &account.owed_below);
        }
        allowance
    }

    /// Whether taking `amounts` keeps `role` within its guarantees, in the resources that they name.
    pub fn within_guarantee(&self, role: RoleId, amounts: &Amounts) -> bool {
        let terms = self.path(role).filter_map(|id| self.account(id).terms.as_ref());
        let named = terms.fold(Amounts::default(), |named, terms| named.max(&terms.guarantees));
        let counted = amounts.zip(&named, |amount, named| if named > 0 { amount } else { 0 });
        !counted.is_zero() && self.allowance(role, Owed::Lent).claim.contains(&counted)
    }

    /// A limit that these charges, taken together, would push a role past or further past.
    pub fn breach(&self, charges: impl Iterator<Item = (RoleId, Amounts)>) -> Option<Cap> {
        let mut net = BTreeMap::<RoleId, Amounts>::new();
        for (role, amounts) in charges {
            self.path(role).for_each(|id| *net.entry(id).or_default() += &amounts);
        }
        net.iter().find_map(|(&role, more)| {
            let account = self.account(role);
            account.terms.as_ref()?.limits.iter().find_map(|&(resource, limit)| {
                let room = (limit - account.consumed.get(resource)).max(0);
                (more.get(resource) > room).then_some(Cap { role, resource, room })
            })
        })
    }
}

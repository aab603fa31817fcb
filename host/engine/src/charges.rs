//! The one way in which what a framework holds enters and leaves the books.

use allocator_api::RoleId;

use crate::Engine;
use crate::amounts::Amounts;
use crate::bundle::Bundle;
use crate::frameworks::Member;
use crate::table::MemberId;

/// The two ways to hold resources.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Offered,
    Allocated,
}

impl Engine {
    /// Books `bundle` to a member, in all but the role sorter. Returns what [`Self::post`] must then be given.
    #[inline]
    pub(crate) fn book(
        &mut self,
        member: MemberId,
        bundle: &Bundle,
        held: Use,
        grant: Option<u64>,
    ) -> Amounts {
        let scalars = bundle.scalars();
        self.account(member, &scalars, &bundle.plain, held, grant);
        scalars
    }

    /// Tells the role sorter of a booking. A walk over roles holds this back until it ends.
    #[inline]
    pub(crate) fn post(&mut self, role: RoleId, scalars: &Amounts, grant: Option<u64>) {
        self.role_order.hold(self.roles[role].leaf, scalars, grant);
    }

    #[inline]
    pub(crate) fn charge(&mut self, member: MemberId, bundle: &Bundle, held: Use, grant: Option<u64>) {
        let scalars = self.book(member, bundle, held, grant);
        self.post(self.members[member].role, &scalars, grant);
    }

    #[inline]
    pub(crate) fn refund(&mut self, member: MemberId, bundle: &Bundle, held: Use) {
        let (role, scalars) = (self.members[member].role, -&bundle.scalars());
        self.account(member, &scalars, &-&bundle.plain, held, None);
        self.post(role, &scalars, None);
    }

    #[inline]
    pub(crate) fn account(
        &mut self,
        member: MemberId,
        scalars: &Amounts,
        plain: &Amounts,
        held: Use,
        grant: Option<u64>,
    ) {
        let Member { role: id, node, .. } = self.members[member];
        self.stock.ledger.charge(id, plain);
        let role = &mut self.roles[id];
        if held == Use::Offered {
            role.offered += scalars;
            if scalars != plain {
                role.offered_reserved += &(scalars - plain);
            }
        } else {
            role.allocated += scalars;
        }
        if let Some(number) = grant {
            role.grants = (role.grants.0 + 1, number);
        }
        if role.sole.is_none() {
            role.team().hold(node, scalars, grant);
        }
        self.touch(id);
    }
}

//! Puts what holds a job back into words and numbers.

use allocator_api::{Quantity, RoleId};

use super::fit::{Obstacle, View};
use crate::Engine;
use crate::amounts::Amounts;
use crate::ledger::{Cap, Ledger};
use crate::table::JobSlot;

/// The most roles that one reason names.
const MAX_NAMED: usize = 3;

impl Engine {
    pub(super) fn describe(&mut self, slot: JobSlot, obstacle: Obstacle, view: View) -> String {
        let ask = &self.jobs.table[slot].ask;
        let fitting = self.stock.plan(ask, view).err().unwrap_or(ask.count);
        let left_out =
            ask.gang.as_ref().and_then(|shapes| Some(&shapes[self.stock.plan_gang(shapes, view).err()?]));
        let ledger = self.stock.ledger_of(view);
        let needs =
            |resource| format!("needs {} {}", Quantity(ask.size.get(resource)), self.kind_name(resource));
        let (has, is) = if matches!(view, View::Idle) {
            ("in all", "the empty cluster")
        } else {
            ("free", "the cluster")
        };
        match obstacle {
            Obstacle::Limit(cap) => {
                format!("{}, but {}", needs(cap.resource), self.describe_cap(ledger, cap))
            }
            Obstacle::Spare(resource) => {
                let (free, owners) =
                    (Quantity(ledger.free.get(resource)), self.describe_owed(ledger, ask.role, resource));
                format!("{}; {is} has {free} free, but keeps guarantees: {owners}", needs(resource))
            }
            Obstacle::Room
                if let Some(resource) =
                    ledger.free.lacks(&ask.size).filter(|_| !self.stock.has_reservations(ask.role)) =>
            {
                format!(
                    "{}, but the cluster has {} {has}",
                    needs(resource),
                    Quantity(ledger.free.get(resource))
                )
            }
            Obstacle::Room => {
                let ask = left_out.unwrap_or(ask);
                let with = match &self.stock.classes.table[ask.class].requires {
                    // Only the matcher knows what they mean.
                    _ if self.stock.classes.matcher.is_some() => " open to it".into(),
                    requires if requires.is_empty() => String::new(),
                    requires => format!(" with {requires}"),
                };
                let task = self.resources(&ask.task.clone().into());
                match ask.count {
                    count if left_out.is_some() => format!(
                        "needs {count} of {task} beside its other tasks, but agents{with} have too little {has}"
                    ),
                    1 => format!("needs {task} on one agent, but no agent{with} has that {has}"),
                    count => format!(
                        "needs {count} tasks of {task}, but agents{with} have {has} enough for {fitting}"
                    ),
                }
            }
            Obstacle::Booking => "would delay the booked job".into(),
        }
    }

    fn describe_cap(&self, ledger: &Ledger, Cap { role, resource, room }: Cap) -> String {
        let account = ledger.account(role);
        let limits = account.terms.iter().flat_map(|terms| &terms.limits);
        let limit = limits.filter(|limit| limit.0 == resource).map(|limit| limit.1).sum::<i64>();
        let consumed = account.consumed.get(resource);
        let mut text = format!("{}'s limit is {}", self.roles[role].party.name, Quantity(limit));
        if consumed > 0 {
            text += &format!(", with {} consumed", Quantity(consumed));
        }
        if limit - consumed > room {
            text += &format!(
                ", and {} of that is kept for guarantees below it",
                Quantity(limit - consumed - room)
            );
        }
        text
    }

    /// The roles that are owed the most of a resource, other than those whose guarantee `asker` can use.
    fn describe_owed(&self, ledger: &Ledger, asker: RoleId, resource: usize) -> String {
        let own = |role| -> Amounts { &ledger.account(role).owed - &ledger.account(role).owed_below };
        let others = self.roles.iter().filter(|&(id, _)| !ledger.is_under(asker, id));
        let mut owed: Vec<_> = others
            .map(|(id, role)| (-own(id).get(resource), &role.party.name))
            .filter(|owed| owed.0 < 0)
            .collect();
        owed.sort();
        let mut named: Vec<_> = owed
            .iter()
            .take(MAX_NAMED)
            .map(|(amount, role)| format!("{} for {role}", Quantity(-amount)))
            .collect();
        if let Some(rest) = owed.get(MAX_NAMED..).filter(|rest| !rest.is_empty()) {
            named.push(format!(
                "{} for {} more",
                Quantity(-rest.iter().map(|owed| owed.0).sum::<i64>()),
                rest.len()
            ));
        }
        named.join(", ")
    }
}

//! What the agents have free, and what quota says of it.
//!
//! No plugin hears of a change here, so job placement can play changes forward and then undo them.

use std::collections::BTreeSet;

use allocator_api::{Party, RoleId};
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::bundle::Bundle;
use crate::jobs::Classes;
use crate::ledger::Ledger;
use crate::table::{AgentId, HoldingId, MemberId, Table};

pub struct Agent {
    pub free: Bundle,
    pub active: bool,
    /// Sorted.
    pub holdings: SmallVec<[(MemberId, HoldingId); 2]>,
    /// What a cycle does not read.
    pub about: Box<About>,
}

pub struct About {
    pub party: Party,
    pub total: Bundle,
    /// How many agents were added before it.
    pub number: u64,
}

#[derive(Default)]
pub struct Stock {
    pub agents: Table<AgentId, Agent>,
    pub ledger: Ledger,
    /// The ledger as it would be with nothing offered or allocated.
    pub idle_ledger: Ledger,
    /// The agents on which each role has reservations, if it has any.
    pub reserved_on: HashMap<RoleId, BTreeSet<AgentId>>,
    pub classes: Classes,
}

impl Stock {
    pub fn ledgers(&mut self) -> [&mut Ledger; 2] {
        [&mut self.ledger, &mut self.idle_ledger]
    }

    #[inline]
    pub fn has_to_offer(&self, agent: AgentId) -> bool {
        self.agents.get(agent).is_some_and(|agent| agent.active && !agent.free.is_empty())
    }

    #[inline]
    pub fn take(&mut self, agent: AgentId, bundle: &Bundle) {
        self.agents[agent].free.subtract(bundle);
        self.ledger.free -= &bundle.plain;
        self.classes.note(agent);
    }

    #[inline]
    pub fn put_back(&mut self, agent: AgentId, bundle: &Bundle) {
        self.agents[agent].free.add(bundle);
        self.ledger.free += &bundle.plain;
        self.classes.note(agent);
    }
}

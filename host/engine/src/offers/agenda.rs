//! Which agents the next cycle must visit.
//!
//! A cycle offers all that can be offered, and a grant never lets anyone take more. So an agent has nothing further
//! to give until something is freed on it, or something lets a role take more anywhere.

use rand::RngExt;

use crate::AgentOrder;
use crate::context::Context;
use crate::stock::Stock;
use crate::table::{AgentId, Id};

/// Which lists an id is in. Both may hold ids whose agent has gone.
#[derive(Clone, Copy, Default)]
struct Listed {
    stocked: bool,
    changed: bool,
}

#[derive(Default)]
pub struct Agenda {
    /// All agents that may have something free.
    stocked: Vec<AgentId>,
    changed: Vec<AgentId>,
    listed: Vec<Listed>,
    everything: bool,
    /// A lack of spare has held something back, so that any gain may let it go.
    pub short_of_spare: bool,
    /// How many agents of this cycle's list are in their final order.
    ordered: usize,
}

impl Agenda {
    #[inline]
    pub fn visit(&mut self, agent: AgentId) {
        if self.listed.len() <= agent.index() {
            self.listed.resize(agent.index() + 1, Listed::default());
        }
        let was = std::mem::replace(&mut self.listed[agent.index()], Listed { stocked: true, changed: true });
        if !was.stocked {
            self.stocked.push(agent);
        }
        if !was.changed {
            self.changed.push(agent);
        }
    }

    #[inline]
    pub fn visit_all(&mut self) {
        self.everything = true;
    }

    #[inline]
    pub fn freed(&mut self, agent: AgentId) {
        self.visit(agent);
        self.everything |= self.short_of_spare;
    }

    #[inline]
    fn list(&mut self) -> &mut Vec<AgentId> {
        if self.everything { &mut self.stocked } else { &mut self.changed }
    }

    pub fn begin(&mut self, stock: &Stock, order: AgentOrder) {
        self.short_of_spare &= !self.everything;
        self.ordered = 0;
        if order == AgentOrder::Name {
            self.list().sort_by_key(|&id| stock.agents.get(id).map(|agent| &agent.about.party.name));
            self.ordered = self.list().len();
        }
    }

    /// The agent at `place`, which may be at most one beyond those asked for so far. The shuffle goes no further.
    #[inline]
    pub fn agent(&mut self, context: &mut Context, place: usize) -> Option<AgentId> {
        let len = self.list().len();
        if place == self.ordered && place < len {
            self.list().swap(place, context.chance.random_range(place..len));
            self.ordered += 1;
        }
        self.list().get(place).copied()
    }

    /// Forgets the agents that are not `worth` a visit until something is freed on them.
    pub fn end(&mut self, worth: impl Fn(AgentId) -> bool) {
        for place in (0..if self.everything { self.ordered } else { 0 }).rev() {
            if !worth(self.stocked[place]) {
                self.listed[self.stocked.swap_remove(place).index()].stocked = false;
            }
        }
        self.changed.drain(..).for_each(|agent| self.listed[agent.index()].changed = false);
        self.everything = false;
    }
}

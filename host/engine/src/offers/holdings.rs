//! What one framework has in one role on one agent: an offer, an allocation and filters.

use allocator_api::{Resources, Time};

use super::filters::Filter;
use crate::bundle::Bundle;
use crate::charges::Use;
use crate::table::{AgentId, HoldingId, MemberId};
use crate::{Engine, Error, Result};

/// Where an offer or an allocation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct At<'a> {
    /// On which agent.
    pub agent: &'a str,
    /// In which role.
    pub role: &'a str,
    /// Of which framework.
    pub framework: &'a str,
}

/// Exists while any of its three parts is not empty.
#[derive(Default)]
pub struct Holding {
    pub agent: AgentId,
    pub member: MemberId,
    pub offered: Bundle,
    pub allocated: Bundle,
    pub filters: Vec<Filter>,
    /// Its place in its member's list.
    in_member: u32,
    /// Its place among the last cycle's offers, if it is there.
    pub in_offers: u32,
}

impl Holding {
    fn part(&mut self, held: Use) -> &mut Bundle {
        if held == Use::Offered { &mut self.offered } else { &mut self.allocated }
    }
}

impl Engine {
    /// Turns part of an offer into an allocation, with no validator asked. The rest stays offered.
    pub fn accept(&mut self, at: At, resources: &Resources) -> Result<()> {
        self.call(|engine| {
            let Some((id, part)) = engine.find_part(at, Some(resources), Use::Offered)? else {
                return Ok(());
            };
            engine.remove_part(id, &part, Use::Offered);
            engine.add_part(id, &part, Use::Allocated);
            Ok(())
        })
    }

    /// Frees `part` of an offer, or all of it, and does not offer it there again for `refuse`.
    pub fn decline(&mut self, at: At, part: Option<&Resources>, refuse: Time) -> Result<()> {
        self.call(|engine| {
            if let Some((id, part)) = engine.find_part(at, part, Use::Offered)? {
                engine.decline_part(id, part, refuse);
            }
            Ok(())
        })
    }

    /// Declines every offer.
    pub fn decline_all(&mut self, refuse: Time) {
        for id in self.holdings.ids() {
            let offered = self.holdings[id].offered.clone();
            if !offered.is_empty() {
                self.decline_part(id, offered, refuse);
            }
        }
        self.settle();
    }

    /// Books free resources as allocated, with no offer, validator or quota: they were granted before a restart.
    pub fn restore_allocation(&mut self, at: At, resources: &Resources) -> Result<()> {
        let (agent, member) = (self.agent_id(at.agent)?, self.member(at.framework, at.role)?);
        self.call(|engine| {
            let bundle = engine.bundle(resources)?;
            if !engine.stock.agents[agent].free.contains(&bundle) {
                return Err(Error::Conflict(format!("{resources} is not free on {}", at.agent)));
            }
            engine.stock.take(agent, &bundle);
            let id = engine.open_holding(agent, member);
            engine.add_part(id, &bundle, Use::Allocated);
            engine.close_if_empty(id);
            Ok(())
        })
    }

    /// Frees part of an allocation.
    pub fn release(&mut self, at: At, resources: &Resources) -> Result<()> {
        self.call(|engine| {
            if let Some((id, part)) = engine.find_part(at, Some(resources), Use::Allocated)? {
                engine.free_part(id, &part, Use::Allocated);
                engine.close_if_empty(id);
            }
            Ok(())
        })
    }

    fn decline_part(&mut self, id: HoldingId, part: Bundle, refuse: Time) {
        self.free_part(id, &part, Use::Offered);
        if refuse > Time::ZERO {
            self.add_filter(id, part, refuse);
        }
        self.close_if_empty(id);
    }

    /// Checks that `part`, by default everything, is held there. `None` means that it is nothing.
    pub(super) fn find_part(
        &mut self,
        at: At,
        part: Option<&Resources>,
        held: Use,
    ) -> Result<Option<(HoldingId, Bundle)>> {
        let id = self.find_holding(self.agent_id(at.agent)?, self.member(at.framework, at.role)?);
        let whole = id.map(|id| self.holdings[id].part(held).clone()).unwrap_or_default();
        let bundle = part.map_or_else(|| Ok(whole.clone()), |part| self.bundle(part))?;
        if !whole.contains(&bundle) {
            let At { agent, role, framework } = at;
            let verb = if held == Use::Offered { "offered" } else { "allocated" };
            let has = if whole.is_empty() { "nothing".into() } else { self.resources(&whole).to_string() };
            let asked = self.resources(&bundle);
            return Err(Error::Conflict(format!(
                "{asked} is not {verb} to {framework} in {role} on {agent}; there it has {has}"
            )));
        }
        Ok(id.filter(|_| !bundle.is_empty()).map(|id| (id, bundle)))
    }

    #[inline]
    pub(super) fn find_holding(&self, agent: AgentId, member: MemberId) -> Option<HoldingId> {
        let holdings = &self.stock.agents[agent].holdings;
        holdings.binary_search_by_key(&member, |entry| entry.0).ok().map(|place| holdings[place].1)
    }

    #[inline]
    pub(super) fn open_holding(&mut self, agent: AgentId, member: MemberId) -> HoldingId {
        let on_agent = &mut self.stock.agents[agent].holdings;
        on_agent.binary_search_by_key(&member, |entry| entry.0).map(|place| on_agent[place].1).unwrap_or_else(
            |place| {
                let of_member = &mut self.members[member].holdings;
                let id = self.holdings.insert(Holding {
                    agent,
                    member,
                    in_member: of_member.len() as u32,
                    ..Holding::default()
                });
                of_member.push(id);
                on_agent.insert(place, (member, id));
                id
            },
        )
    }

    pub(super) fn close_if_empty(&mut self, id: HoldingId) {
        let holding = &self.holdings[id];
        if !(holding.offered.is_empty() && holding.allocated.is_empty() && holding.filters.is_empty()) {
            return;
        }
        let Holding { agent, member, in_member, .. } = self.holdings.remove(id);
        let on_agent = &mut self.stock.agents[agent].holdings;
        on_agent.remove(on_agent.partition_point(|entry| entry.0 < member));
        let of_member = &mut self.members[member].holdings;
        of_member.swap_remove(in_member as usize);
        if let Some(&moved) = of_member.get(in_member as usize) {
            self.holdings[moved].in_member = in_member;
        }
        // They may name this id, which will be used again.
        self.cycle.offers.clear();
    }

    /// Frees everything in a holding, and closes it.
    pub(crate) fn drop_holding(&mut self, id: HoldingId) {
        for held in [Use::Offered, Use::Allocated] {
            let whole = self.holdings[id].part(held).clone();
            self.free_part(id, &whole, held);
        }
        self.clear_filters(id);
    }

    pub(super) fn add_part(&mut self, id: HoldingId, part: &Bundle, held: Use) {
        self.holdings[id].part(held).add(part);
        self.charge(self.holdings[id].member, part, held, None);
    }

    pub(super) fn remove_part(&mut self, id: HoldingId, part: &Bundle, held: Use) {
        self.holdings[id].part(held).subtract(part);
        self.refund(self.holdings[id].member, part, held);
    }

    pub(super) fn free_part(&mut self, id: HoldingId, part: &Bundle, held: Use) {
        self.remove_part(id, part, held);
        self.free(self.holdings[id].agent, part);
        self.relieve(self.members[self.holdings[id].member].role, &part.plain);
    }
}

//! The offer cycle.

use allocator_api::{Lanes, NodeId, RoleId, Scope};

use crate::amounts::Amounts;
use crate::bundle::Bundle;
use crate::charges::Use;
use crate::ledger::Owed;
use crate::ranking::Scopes;
use crate::table::{AgentId, HoldingId, MemberId};
use crate::{Engine, Held, lanes};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Only roles that are owed something that the agent has.
    Guarantee,
    /// Everyone, from what is spare.
    Sharing,
}

#[derive(Default)]
pub struct Cycle {
    /// How many have run.
    pub count: u64,
    /// What the last one offered.
    pub offers: Vec<(HoldingId, Bundle)>,
    /// The grants on the current agent, which the role sorter hears of when its walk ends.
    unposted: Vec<(RoleId, Amounts, u64)>,
    /// The roles that could take nothing of the current agent.
    passed: Vec<RoleId>,
}

impl Engine {
    /// Runs one offer cycle, and returns how many offers it made.
    pub fn allocate(&mut self) -> usize {
        self.begin_cycle();
        for stage in [Stage::Guarantee, Stage::Sharing] {
            let mut place = 0;
            while self.anyone_can_take(stage)
                && let Some(agent) = self.agenda.agent(&mut self.context, place)
            {
                self.offer_agent(stage, agent);
                place += 1;
            }
        }
        self.end_cycle();
        self.cycle.offers.len()
    }

    /// The offers of the cycle that has just run, by agent, role and framework.
    pub fn last_offers(&self) -> Vec<Held> {
        let offers = self.cycle.offers.iter().map(|(id, bundle)| (&self.holdings[*id], bundle));
        self.list_held(offers.map(|(holding, bundle)| (holding.agent, holding.member, bundle)))
    }

    fn begin_cycle(&mut self) {
        self.cycle.count += 1;
        self.cycle.offers.clear();
        self.widen_lanes();
        self.agenda.begin(&self.stock, self.settings.agent_order);
    }

    fn end_cycle(&mut self) {
        self.agenda.end(&self.stock);
        self.role_order.flush(&mut self.context);
        for &role in &self.touched {
            self.roles[role].team().flush(&mut self.context);
        }
        self.settle();
    }

    /// False once the rest of the stage is sure to grant nothing.
    #[inline]
    fn anyone_can_take(&mut self, stage: Stage) -> bool {
        if stage == Stage::Guarantee {
            return self.role_order.any(lanes::OWED);
        }
        let (ledger, spare) = (&self.stock.ledger, self.stock.ledger.spare());
        let possible = self.role_order.any(self.reachable(|minimum| spare.contains(minimum)))
            || (!self.stock.reserved_on.is_empty() && self.role_order.any(lanes::OPEN));
        self.agenda.short_of_spare |= !possible && !ledger.total_owed().is_zero();
        possible
    }

    /// Offers what an agent has free to each role in turn.
    ///
    /// A framework that takes a candidate takes all that its role can, so a role gets one grant at most.
    #[inline]
    fn offer_agent(&mut self, stage: Stage, agent: AgentId) {
        let mut scopes = self.scopes(stage, agent);
        self.role_order.begin(&mut self.context, &scopes);
        while let Some(role) = self.role_order.next(&mut self.context) {
            let Some(candidate) = self.candidate(stage, agent, role) else {
                self.cycle.passed.push(role);
                continue;
            };
            let Some(member) = self.first_taker(role, agent, &candidate) else { continue };
            self.role_order.second_guess(&mut self.context, self.roles[role].leaf);
            self.grant(agent, member, candidate);
            // Fewer roles may want what is left. The facts are the same, so the order is too.
            let rest = self.scopes(stage, agent);
            if rest != scopes {
                scopes = rest;
                self.role_order.begin(&mut self.context, &scopes);
            }
        }
        self.post_grants();
    }

    /// The roles that might take some of what an agent has free.
    #[inline]
    fn scopes(&mut self, stage: Stage, agent: AgentId) -> Scopes {
        let mut scopes = Scopes::new();
        let agent = self.stock.agents.get(agent).filter(|agent| agent.active && !agent.free.is_empty());
        let Some(free) = agent.map(|agent| &agent.free) else { return scopes };
        let spare = self.stock.ledger.spare();
        self.agenda.short_of_spare |= !spare.contains(&free.plain);
        let (anyone, owners) = match stage {
            Stage::Guarantee if self.is_allocatable(&free.plain) => (lanes::owed(&free.plain), lanes::OWED),
            Stage::Guarantee => (Lanes::NONE, lanes::OWED),
            Stage::Sharing => {
                (self.reachable(|least| free.plain.contains(least) && spare.contains(least)), lanes::OPEN)
            }
        };
        scopes.push(Scope { node: NodeId::ROOT, lanes: anyone });
        for item in free.reservations() {
            let scope = Scope { node: self.roles[item.owner].node, lanes: owners };
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        scopes
    }

    /// All that quota lets `role` take of an agent, if that is worth offering.
    #[inline]
    fn candidate(&self, stage: Stage, agent: AgentId, role: RoleId) -> Option<Bundle> {
        let (ledger, free) = (&self.stock.ledger, &self.stock.agents[agent].free);
        let allowance = ledger.allowance(role, Owed::Held);
        let mut scalars = match stage {
            Stage::Guarantee if !free.plain.overlaps(&allowance.claim) => return None,
            Stage::Guarantee => free.plain.min(&(&allowance.claim + &ledger.spare())),
            Stage::Sharing => free.plain.min(&ledger.spare()),
        };
        allowance.cut(&mut scalars);
        let candidate = free.select(scalars, |item| ledger.is_under(role, item.owner));
        (!candidate.is_empty() && self.is_allocatable(&candidate.scalars())).then_some(candidate)
    }

    #[inline]
    fn is_allocatable(&self, scalars: &Amounts) -> bool {
        self.minimums.iter().any(|minimum| scalars.contains(minimum))
    }

    /// The first framework of `role` that has not filtered `candidate`.
    #[inline]
    fn first_taker(&mut self, role: RoleId, agent: AgentId, candidate: &Bundle) -> Option<MemberId> {
        self.roles[role].team().begin_all(&mut self.context, lanes::OPEN);
        while let Some(member) = self.roles[role].team().next(&mut self.context) {
            if !self.is_filtered(agent, member, candidate) {
                return Some(member);
            }
        }
        None
    }

    #[inline]
    fn grant(&mut self, agent: AgentId, member: MemberId, offer: Bundle) {
        self.grants += 1;
        self.stock.take(agent, &offer);
        let scalars = self.book(member, &offer, Use::Offered, Some(self.grants));
        self.cycle.unposted.push((self.members[member].role, scalars, self.grants));
        let id = self.open_holding(agent, member);
        let holding = &mut self.holdings[id];
        holding.offered.add(&offer);
        match self.cycle.offers.get_mut(holding.in_offers as usize) {
            Some((earlier, bundle)) if *earlier == id => bundle.add(&offer),
            _ => {
                holding.in_offers = self.cycle.offers.len() as u32;
                self.cycle.offers.push((id, offer));
            }
        }
    }

    /// Lets the grants on one agent change the order for the next.
    #[inline]
    fn post_grants(&mut self) {
        self.cycle.unposted.reverse();
        while let Some((role, scalars, number)) = self.cycle.unposted.pop() {
            self.post(role, &scalars, Some(number));
            self.cycle.passed.push(role);
        }
        while let Some(role) = self.cycle.passed.pop() {
            if self.stock.ledger.has_quota() {
                self.refresh_lanes(role);
            }
        }
    }
}

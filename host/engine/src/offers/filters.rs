//! What frameworks have asked not to be offered again for a while.

use allocator_api::Time;

use crate::Engine;
use crate::bundle::Bundle;
use crate::table::{AgentId, HoldingId, MemberId};

pub struct Filter {
    /// It is live before this time.
    until: Time,
    pub refused: Bundle,
}

impl Engine {
    #[inline]
    pub(super) fn is_filtered(&self, agent: AgentId, member: MemberId, candidate: &Bundle) -> bool {
        let filters = self.find_holding(agent, member).map_or(&[][..], |id| &self.holdings[id].filters);
        filters.iter().any(|filter| filter.refused.contains(candidate))
    }

    pub(super) fn add_filter(&mut self, id: HoldingId, refused: Bundle, refuse: Time) {
        let until = self.now() + refuse;
        let holding = &mut self.holdings[id];
        holding.filters.reserve_exact(1);
        holding.filters.push(Filter { until, refused });
        self.roles[self.members[holding.member].role].filters += 1;
        self.expiries.insert((until, id));
    }

    /// Also closes the holding, if nothing else is in it.
    pub(crate) fn clear_filters(&mut self, id: HoldingId) {
        self.drop_filters(id, Time::NEVER);
    }

    #[inline]
    pub(crate) fn expire_filters(&mut self) {
        while let Some(&(_, id)) = self.expiries.first().filter(|(until, _)| *until <= self.now()) {
            self.drop_filters(id, self.now());
        }
    }

    fn drop_filters(&mut self, id: HoldingId, by: Time) {
        let holding = &mut self.holdings[id];
        for filter in holding.filters.extract_if(.., |filter| filter.until <= by) {
            self.expiries.remove(&(filter.until, id));
            self.roles[self.members[holding.member].role].filters -= 1;
            self.agenda.visit(holding.agent);
        }
        self.close_if_empty(id);
    }
}

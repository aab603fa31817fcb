//! What agents will have free once the jobs that are due by some time have ended.
//!
//! A large job may have to see thousands of jobs end, and is booked anew in each pass. So a forecast is kept, and
//! follows the jobs that start and stop. The next booking then only moves it by the few ends that differ.

use std::collections::hash_map::Entry;
use std::ops::ControlFlow;

use allocator_api::{RoleId, Time};
use foldhash::HashMap;

use super::fit::{Ask, Part, unreserved};
use super::index::{Index, Key};
use crate::amounts::Amounts;
use crate::bundle::Bundle;
use crate::ledger::Ledger;
use crate::stock::Stock;
use crate::table::AgentId;

/// Each one is told of every start and stop.
const MAX_KEPT: usize = 16;

pub struct Forecast {
    ask: Ask,
    /// The jobs that should end by this time are counted as gone, and no others.
    pub until: Time,
    /// How many they are.
    pub gone: usize,
    /// How many more of the tasks fit without them.
    pub gain: u64,
    /// What they are charged. The roles that no quota feels are summed under the root.
    pub refunds: HashMap<RoleId, Amounts>,
    /// The agents that they run on.
    agents: HashMap<AgentId, Vacated>,
    /// Those of them that will have room for a task, and until it is sorted some that no longer do.
    roomy: Vec<(Key, AgentId)>,
    /// How many starts and stops it has followed since it was last used.
    upkeep: usize,
}

#[derive(Default)]
struct Vacated {
    freed: Bundle,
    jobs: u32,
    /// Its part of the forecast's.
    gain: u32,
    has_room: bool,
}

impl Forecast {
    fn new(ask: Ask) -> Box<Self> {
        let (refunds, agents, roomy) = Default::default();
        Box::new(Self { ask, until: Time(i64::MIN), gone: 0, gain: 0, refunds, agents, roomy, upkeep: 0 })
    }

    /// Counts a job as gone.
    pub fn add(&mut self, stock: &Stock, role: RoleId, parts: &[Part]) {
        self.gone += 1;
        self.refund(&stock.ledger, role, &unreserved(parts));
        for part in parts {
            let vacated = self.agents.entry(part.agent).or_default();
            vacated.jobs += 1;
            vacated.freed.add(&part.bundle);
            self.measure(stock, part.agent);
        }
    }

    /// Undoes [`add`](Self::add).
    pub fn remove(&mut self, stock: &Stock, role: RoleId, parts: &[Part]) {
        self.gone -= 1;
        self.refund(&stock.ledger, role, &-&unreserved(parts));
        for part in parts {
            let Entry::Occupied(mut entry) = self.agents.entry(part.agent) else { continue };
            let vacated = entry.get_mut();
            vacated.jobs -= 1;
            vacated.freed.subtract(&part.bundle);
            match vacated.jobs {
                0 => self.gain -= u64::from(entry.remove().gain),
                _ => self.measure(stock, part.agent),
            }
        }
    }

    fn refund(&mut self, ledger: &Ledger, role: RoleId, amounts: &Amounts) {
        let role = if ledger.governor(role).is_some() { role } else { RoleId::ROOT };
        let sum = self.refunds.entry(role).or_default();
        *sum += amounts;
        if sum.is_zero() {
            self.refunds.remove(&role);
        }
    }

    /// Must follow each change to what an agent has free, or will have.
    #[inline]
    fn measure(&mut self, stock: &Stock, agent: AgentId) {
        let Some(vacated) = self.agents.get_mut(&agent) else { return };
        let now = &stock.agents[agent].free;
        let room = stock.room_on(&self.ask, agent, &vacated.beside(now));
        let gain = if room > 0 { room - stock.room_on(&self.ask, agent, now) } else { 0 };
        self.gain = self.gain + u64::from(gain) - u64::from(vacated.gain);
        if room > 0 && !vacated.has_room {
            self.roomy.push((Key::default(), agent));
        }
        (vacated.gain, vacated.has_room) = (gain, room > 0);
    }

    /// What an agent will have free.
    #[inline]
    pub fn free(&self, stock: &Stock, agent: AgentId) -> Bundle {
        let now = &stock.agents[agent].free;
        self.agents.get(&agent).map_or_else(|| now.clone(), |vacated| vacated.beside(now))
    }

    /// Must come before a search.
    pub fn sort(&mut self, stock: &Stock) {
        self.roomy.retain_mut(|(key, id)| {
            let Some(vacated) = self.agents.get(id).filter(|vacated| vacated.has_room) else { return false };
            let agent = &stock.agents[*id];
            *key = stock.classes.key(agent, &(&agent.free.plain + &vacated.freed.plain));
            true
        });
        self.roomy.sort_unstable();
        self.roomy.dedup();
    }

    /// Visits, in the order that they will then have, the agents that will have room. `index` is that of today.
    pub fn search(
        &self,
        stock: &Stock,
        index: &Index,
        visit: &mut impl FnMut(AgentId, &Amounts) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut vacated = self.roomy.iter().peekable();
        index.search(&self.ask.task, &mut |key, agent, has| {
            while let Some(&(_, earlier)) = vacated.next_if(|(own, _)| own < key) {
                visit(earlier, &self.free(stock, earlier).plain)?;
            }
            if self.agents.contains_key(&agent) { ControlFlow::Continue(()) } else { visit(agent, has) }
        })?;
        vacated.try_for_each(|&(_, agent)| visit(agent, &self.free(stock, agent).plain))
    }

    /// Visits the agents that will have room for a task other than its own, those that jobs will have left first.
    pub fn search_for(
        &self,
        stock: &Stock,
        ask: &Ask,
        visit: &mut impl FnMut(AgentId, &Amounts) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let has_room = |&id: &AgentId| stock.room_on(ask, id, &self.free(stock, id)) > 0;
        let mut vacated: Vec<_> = self.agents.keys().copied().filter(has_room).collect();
        vacated.sort_unstable_by_key(|&id| stock.agents[id].about.number);
        vacated.into_iter().try_for_each(|id| visit(id, &self.free(stock, id).plain))?;
        stock.classes.table[ask.class].free.search(&ask.task, &mut |_, agent, has| {
            if self.agents.contains_key(&agent) { ControlFlow::Continue(()) } else { visit(agent, has) }
        })
    }
}

impl Vacated {
    #[inline]
    fn beside(&self, free: &Bundle) -> Bundle {
        let mut sum = free.clone();
        sum.add(&self.freed);
        sum
    }
}

/// The forecasts of the last few shapes that were booked.
#[derive(Default)]
pub struct Forecasts {
    /// The least recently used first.
    #[expect(clippy::vec_box, reason = "they are large, and move at each use")]
    kept: Vec<Box<Forecast>>,
    /// How many changes to agents they have followed. Any other change makes them void.
    changes: u64,
}

impl Forecasts {
    pub fn clear(&mut self) {
        self.kept.clear();
    }

    /// A forecast for a job, which is as it was left if the same was asked of late.
    pub fn take(&mut self, stock: &Stock, ask: &Ask) -> Box<Forecast> {
        self.catch_up(stock, 0);
        if stock.has_reservations(ask.role) {
            return Forecast::new(ask.clone());
        }
        let shape = ask.shape();
        let place = self.kept.iter().rposition(|forecast| forecast.ask == shape);
        place.map_or_else(|| Forecast::new(shape), |place| self.kept.remove(place))
    }

    /// One that counts a role's reservations is not kept, since the role may go.
    pub fn keep(&mut self, mut forecast: Box<Forecast>) {
        if forecast.ask.role == RoleId::ROOT {
            if self.kept.len() == MAX_KEPT {
                self.kept.remove(0);
            }
            forecast.upkeep = 0;
            self.kept.push(forecast);
        }
    }

    /// Follows a job that has just taken `parts`, or has given them back.
    #[inline]
    pub fn follow(&mut self, stock: &Stock, role: RoleId, parts: &[Part], end: Time, started: bool) {
        self.catch_up(stock, parts.len());
        self.kept.retain_mut(|forecast| {
            match (end <= forecast.until, started) {
                (true, true) => forecast.add(stock, role, parts),
                (true, false) => forecast.remove(stock, role, parts),
                (false, _) => parts.iter().for_each(|part| forecast.measure(stock, part.agent)),
            }
            // Beyond this, keeping it costs more than making it again.
            forecast.upkeep += 1;
            forecast.upkeep <= 2 * forecast.gone
        });
    }

    #[inline]
    fn catch_up(&mut self, stock: &Stock, expected: usize) {
        if self.changes + expected as u64 != stock.classes.changes {
            self.clear();
        }
        self.changes = stock.classes.changes;
    }
}

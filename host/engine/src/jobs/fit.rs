//! Whether a job can start, and on which agents.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::hash::{Hash, Hasher};
use std::ops::ControlFlow;
use std::sync::Arc;

use allocator_api::RoleId;
use foldhash::HashMap;
use smallvec::SmallVec;

use super::forecast::Forecast;
use crate::Fit;
use crate::amounts::Amounts;
use crate::bundle::{Bundle, Item};
use crate::ledger::{Cap, Ledger, Owed};
use crate::stock::Stock;
use crate::table::{AgentId, ClassId};

/// What placement needs to know of a job.
#[derive(Clone, PartialEq)]
pub struct Ask {
    /// All its tasks together.
    pub size: Amounts,
    pub task: Amounts,
    pub count: u32,
    pub role: RoleId,
    pub class: ClassId,
    /// Its shapes, if it has several. Then `task`, `count` and `class` are only those of the first.
    pub gang: Option<Arc<Vec<Ask>>>,
}

impl Ask {
    #[inline]
    pub fn shapes(&self) -> &[Self] {
        self.gang.as_deref().map_or(std::slice::from_ref(self), Vec::as_slice)
    }

    /// The same tasks in no role, and so with no use of reservations.
    #[inline]
    pub fn shape(&self) -> Self {
        Self { role: RoleId::ROOT, ..self.clone() }
    }
}

impl Eq for Ask {}

impl Hash for Ask {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.count, self.class).hash(state);
        self.task.iter().for_each(|amount| amount.hash(state));
    }
}

/// A job's tasks on one agent.
pub struct Part {
    pub agent: AgentId,
    pub tasks: u32,
    /// Its place among the job's shapes.
    pub shape: u32,
    pub bundle: Bundle,
}

pub type Parts = SmallVec<[Part; 1]>;

pub fn unreserved(parts: &[Part]) -> Amounts {
    parts.iter().fold(Amounts::default(), |sum, part| &sum + &part.bundle.plain)
}

/// Why a job cannot start.
#[derive(Clone, Copy, Debug)]
pub enum Obstacle {
    Limit(Cap),
    /// It needs more of this resource than is spare.
    Spare(usize),
    Room,
    /// It would delay the booked job.
    Booking,
}

/// What a job is fitted into.
#[derive(Clone, Copy)]
pub enum View<'a> {
    Free,
    /// What is free and, on these agents, also within what is given.
    Within(&'a HashMap<AgentId, Bundle>),
    /// What will be free. The caller moves the ledger to that time.
    Later(&'a Forecast),
    /// The cluster with nothing on it.
    Idle,
}

/// The quota rule for jobs.
#[inline]
pub fn check_quota(ledger: &Ledger, role: RoleId, unreserved: &Amounts, owed: Owed) -> Result<(), Obstacle> {
    let allowance = ledger.has_quota().then(|| ledger.allowance(role, owed));
    if let Some(cap) = allowance.as_ref().and_then(|allowance| allowance.breach(unreserved)) {
        return Err(Obstacle::Limit(cap));
    }
    if !ledger.free.contains(unreserved) {
        return Err(Obstacle::Room);
    }
    let open = allowance.filter(|_| owed == Owed::Held).map(|allowance| &allowance.claim + &ledger.spare());
    open.and_then(|open| open.lacks(unreserved)).map_or(Ok(()), |resource| Err(Obstacle::Spare(resource)))
}

impl Stock {
    /// Where a job would go. Nothing changes.
    #[inline]
    pub fn attempt(&mut self, ask: &Ask, view: View, owed: Owed) -> Result<Parts, Obstacle> {
        // Quota counts only the unreserved part, which without reservations is known before any search.
        let reserved = self.has_reservations(ask.role);
        if !reserved {
            check_quota(self.ledger_of(view), ask.role, &ask.size, owed)?;
        }
        let parts = self.plan(ask, view).map_err(|_| Obstacle::Room)?;
        if reserved {
            check_quota(self.ledger_of(view), ask.role, &unreserved(&parts), owed)?;
        }
        Ok(parts)
    }

    #[inline]
    pub fn ledger_of(&self, view: View) -> &Ledger {
        if matches!(view, View::Idle) { &self.idle_ledger } else { &self.ledger }
    }

    #[inline]
    pub fn has_reservations(&self, role: RoleId) -> bool {
        !self.reserved_on.is_empty() && self.ledger.path(role).any(|id| self.reserved_on.contains_key(&id))
    }

    /// Agents for all of a job's tasks, or how many of them there is room for. For a gang that is only a bound.
    pub fn plan(&mut self, ask: &Ask, view: View) -> Result<Parts, u32> {
        self.classes.catch_up(&self.agents);
        if let Some(shapes) = &ask.gang {
            return self.plan_gang(shapes, view).map_err(|_| ask.count);
        }
        let mut parts =
            if self.has_reservations(ask.role) { self.plan_reserved(ask, view) } else { Parts::new() };
        let reserved = parts.len();
        let mut missing = ask.count - parts.iter().map(|part| part.tasks).sum::<u32>();
        let spread = self.classes.fit == Fit::Spread;
        // Spreading wants an agent for each task; the others stop as soon as all have a place.
        let (wanted, mut room) = (missing, 0);
        self.search(ask, view, |agent, has| {
            let seen = parts[..reserved].binary_search_by_key(&agent, |part| part.agent).is_ok();
            let tasks = if seen || missing == 0 { 0 } else { has.fits(&ask.task, missing) };
            if tasks > 0 {
                parts.push(Part { agent, tasks, shape: 0, bundle: Bundle::default() });
                room = wanted.min(room + tasks);
                missing -= if spread { 1 } else { tasks };
            }
            if missing == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if room < wanted {
            return Err(ask.count - wanted + room);
        }
        if spread {
            self.spread(&mut parts[reserved..], &ask.task, wanted, view);
            parts.retain(|part| part.tasks > 0);
        }
        parts[reserved..].iter_mut().for_each(|part| part.bundle = (&ask.task * part.tasks).into());
        Ok(parts)
    }

    /// Whether [`plan`](Self::plan) would find agents for a job that uses no reservation.
    pub fn fits(&mut self, ask: &Ask, view: View) -> bool {
        self.classes.catch_up(&self.agents);
        if let Some(shapes) = &ask.gang {
            return self.plan_gang(shapes, view).is_ok();
        }
        let mut missing = ask.count;
        self.search(ask, view, |_, has| {
            missing -= has.fits(&ask.task, missing);
            if missing == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        missing == 0
    }

    /// Visits in the fit's order, with their unreserved scalars, at least the agents where these hold a task.
    #[inline]
    pub(super) fn search(
        &self,
        ask: &Ask,
        view: View,
        mut visit: impl FnMut(AgentId, &Amounts) -> ControlFlow<()>,
    ) {
        let class = &self.classes.table[ask.class];
        let index = if matches!(view, View::Idle) { &class.whole } else { &class.free };
        let _ = match view {
            View::Later(forecast) => forecast.search(self, index, &mut visit),
            _ => index.search(&ask.task, &mut |_, agent, has| match view {
                View::Within(bounds) if let Some(bound) = bounds.get(&agent) => {
                    visit(agent, &has.min(&bound.plain))
                }
                _ => visit(agent, has),
            }),
        };
    }

    /// Deals `count` tasks, each to the emptiest agent. The parts come in with the most that each can take.
    fn spread(&self, parts: &mut [Part], task: &Amounts, count: u32, view: View) {
        if let [only] = parts {
            return only.tasks = count;
        }
        let key = |part: &Part| {
            // A booking bounds what an agent gives, but does not make it any fuller.
            let free = self.seen_in(if let View::Later(_) = view { view } else { View::Free }, part.agent);
            Reverse(self.classes.key(&self.agents[part.agent], &(&free.plain - &(task * part.tasks))))
        };
        let most: Vec<_> = parts.iter_mut().map(|part| std::mem::take(&mut part.tasks)).collect();
        let mut emptiest: BinaryHeap<_> = parts.iter().map(key).zip(0..).collect();
        for _ in 0..count {
            let Some((_, place)) = emptiest.pop() else { break };
            parts[place].tasks += 1;
            if parts[place].tasks < most[place] {
                emptiest.push((key(&parts[place]), place));
            }
        }
    }

    /// Fills the agents where the role has reservations, sorted by agent.
    fn plan_reserved(&self, ask: &Ask, view: View) -> Parts {
        let agents = self.ledger.path(ask.role).filter_map(|id| self.reserved_on.get(&id)).flatten();
        let usable = |&&id: &&AgentId| {
            self.classes.has(ask.class, id) && (self.agents[id].active || matches!(view, View::Idle))
        };
        // In the order in which they were added, which their ids do not keep.
        let mut tasks: BTreeMap<_, _> =
            agents.filter(usable).map(|&id| (self.agents[id].about.number, (id, 0))).collect();
        let mut missing = ask.count;
        // First only the tasks that the reservations cover, so that quota is charged as little as can be.
        for covered_only in [true, false] {
            for (agent, placed) in tasks.values_mut() {
                let free = self.seen_in(view, *agent);
                let reserved = self.reserved_for(ask.role, &free);
                let mut room = (&reserved + &free.plain).fits(&ask.task, *placed + missing);
                if covered_only {
                    let covered =
                        ask.task.zip(&reserved, |task, reserved| if reserved > 0 { task } else { 0 });
                    room = if covered.is_zero() { 0 } else { reserved.fits(&covered, room) };
                }
                missing -= room - std::mem::replace(placed, room);
            }
        }
        let part = |(agent, tasks)| {
            let bundle =
                self.seen_in(view, agent).draw(&ask.task * tasks, |item| self.is_usable(ask.role, item));
            Part { agent, tasks, shape: 0, bundle }
        };
        let mut parts: Parts = tasks.into_values().filter(|&(_, tasks)| tasks > 0).map(part).collect();
        parts.sort_by_key(|part| part.agent);
        parts
    }

    /// How many of a job's tasks would fit on an agent if it had this much free.
    #[inline]
    pub fn room_on(&self, ask: &Ask, id: AgentId, free: &Bundle) -> u32 {
        let room = (&self.reserved_for(ask.role, free) + &free.plain).fits(&ask.task, ask.count);
        if room > 0 && self.agents[id].active && self.classes.has(ask.class, id) { room } else { 0 }
    }

    fn seen_in(&self, view: View, id: AgentId) -> Cow<'_, Bundle> {
        let agent = &self.agents[id];
        match view {
            View::Idle => Cow::Borrowed(&agent.about.total),
            View::Later(forecast) => Cow::Owned(forecast.free(self, id)),
            View::Within(bounds) if let Some(bound) = bounds.get(&id) => {
                Cow::Owned(agent.free.select(agent.free.plain.min(&bound.plain), |item| bound.has(item)))
            }
            _ => Cow::Borrowed(&agent.free),
        }
    }

    #[inline]
    fn reserved_for(&self, role: RoleId, free: &Bundle) -> Amounts {
        let usable = free.reservations().filter(|item| self.is_usable(role, item));
        usable.fold(Amounts::default(), |sum, item| &sum + &item.amounts())
    }

    /// Jobs use their role's reservations, but never a volume.
    fn is_usable(&self, role: RoleId, item: &Item) -> bool {
        item.resource.volume().is_none() && self.ledger.is_under(role, item.owner)
    }
}

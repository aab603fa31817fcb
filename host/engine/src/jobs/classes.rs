//! An index of agents for each set of attributes that jobs require.

use allocator_api::{Attributes, Party, ResourceId};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::index::{Index, Key};
use crate::Fit;
use crate::amounts::Amounts;
use crate::stock::Agent;
use crate::table::{AgentId, ClassId, Id, Table};

/// A class costs O(agents) to build, so this many are kept beyond their last job.
const MAX_UNUSED: usize = 256;

/// Says whether a job that requires these attributes may run on this agent.
pub type Matcher = Box<dyn Fn(&Attributes, &Party) -> bool>;

/// What fullness and a task's size go by, in order.
#[inline]
pub fn bulk(amounts: &Amounts) -> [i64; 3] {
    [ResourceId::GPUS, ResourceId::CPUS, ResourceId::MEM].map(|id| amounts.get(id.index()))
}

#[derive(Default)]
pub struct Class {
    pub requires: Attributes,
    /// The active agents, by their free unreserved scalars.
    pub free: Index,
    /// All agents, by their total unreserved scalars.
    pub whole: Index,
    jobs: usize,
}

#[derive(Clone, Default)]
struct Filing {
    classes: SmallVec<[ClassId; 2]>,
    /// Its key in those classes' `free`, if it is there.
    key: Option<Key>,
    stale: bool,
}

#[derive(Default)]
pub struct Classes {
    pub fit: Fit,
    pub matcher: Option<Matcher>,
    pub table: Table<ClassId, Class>,
    ids: HashMap<Attributes, ClassId>,
    unused: usize,
    /// By agent; empty until the first job, so that offers pay nothing.
    filings: Vec<Filing>,
    stale: Vec<AgentId>,
    /// How many times an agent has changed, or a class has been built.
    pub changes: u64,
}

impl Classes {
    /// Where an agent with this much free stands in the fit's order.
    #[inline]
    pub fn key(&self, agent: &Agent, free: &Amounts) -> Key {
        let sign = match self.fit {
            Fit::Pack => 1,
            Fit::Spread => -1,
            Fit::First => 0,
        };
        (bulk(free).map(|amount| sign * amount), agent.about.number)
    }

    #[inline]
    pub fn has(&self, class: ClassId, agent: AgentId) -> bool {
        self.filings[agent.index()].classes.contains(&class)
    }

    /// The class of one more job.
    #[inline]
    pub fn acquire(&mut self, requires: &Attributes, agents: &Table<AgentId, Agent>) -> ClassId {
        let id = self.ids.get(requires).copied().unwrap_or_else(|| self.build(requires, agents));
        self.unused -= usize::from(self.table[id].jobs == 0);
        self.table[id].jobs += 1;
        id
    }

    #[inline]
    pub fn release(&mut self, id: ClassId) {
        self.table[id].jobs -= 1;
        self.unused += usize::from(self.table[id].jobs == 0);
        if self.unused > MAX_UNUSED {
            self.ids.retain(|_, id| self.table[*id].jobs > 0 || (self.table.remove(*id), false).1);
            self.filings
                .iter_mut()
                .for_each(|filing| filing.classes.retain(|id| self.table.get(*id).is_some()));
            self.unused = 0;
        }
    }

    #[cold]
    fn build(&mut self, requires: &Attributes, agents: &Table<AgentId, Agent>) -> ClassId {
        let class = self.table.insert(Class { requires: requires.clone(), ..Class::default() });
        self.ids.insert(requires.clone(), class);
        self.unused += 1;
        self.changes += 1;
        agents.iter().for_each(|(id, agent)| self.enrol(class, id, agent));
        class
    }

    fn enrol(&mut self, class: ClassId, id: AgentId, agent: &Agent) {
        self.filings.resize(self.filings.len().max(id.index() + 1), Filing::default());
        let (party, requires) = (&agent.about.party, &self.table[class].requires);
        if self
            .matcher
            .as_ref()
            .map_or_else(|| party.attributes.meet(requires), |suits| suits(requires, party))
        {
            self.unfile(id);
            self.filings[id.index()].classes.push(class);
            self.table[class].whole.insert(([0; 3], agent.about.number), id, &agent.about.total.plain);
            self.note(id);
        }
    }

    pub fn add_agent(&mut self, id: AgentId, agent: &Agent) {
        self.table.ids().into_iter().for_each(|class| self.enrol(class, id, agent));
    }

    pub fn remove_agent(&mut self, id: AgentId, agent: &Agent) {
        if id.index() < self.filings.len() {
            self.unfile(id);
            for class in self.filings[id.index()].classes.drain(..) {
                self.table[class].whole.remove(([0; 3], agent.about.number));
            }
        }
    }

    /// Notes that an agent has another total.
    pub fn resize_agent(&mut self, id: AgentId, agent: &Agent) {
        let key = ([0; 3], agent.about.number);
        for &class in self.filings.get(id.index()).iter().flat_map(|filing| &filing.classes) {
            self.table[class].whole.remove(key);
            self.table[class].whole.insert(key, id, &agent.about.total.plain);
        }
    }

    /// Works out anew which classes an agent is in.
    pub fn match_agent(&mut self, id: AgentId, agent: &Agent) {
        self.remove_agent(id, agent);
        self.add_agent(id, agent);
        self.note(id);
    }

    /// Notes that an agent has changed. The indices catch up when they are next searched.
    #[inline]
    pub fn note(&mut self, id: AgentId) {
        self.changes += 1;
        if let Some(filing) = self.filings.get_mut(id.index()).filter(|filing| !filing.stale) {
            filing.stale = true;
            self.stale.push(id);
        }
    }

    #[inline]
    pub fn catch_up(&mut self, agents: &Table<AgentId, Agent>) {
        while let Some(id) = self.stale.pop() {
            self.unfile(id);
            self.filings[id.index()].stale = false;
            let Some(agent) = agents.get(id).filter(|agent| agent.active) else { continue };
            let key = self.key(agent, &agent.free.plain);
            let filing = &mut self.filings[id.index()];
            filing.key = Some(key);
            filing
                .classes
                .iter()
                .for_each(|&class| self.table[class].free.insert(key, id, &agent.free.plain));
        }
    }

    #[inline]
    fn unfile(&mut self, id: AgentId) {
        let filing = &mut self.filings[id.index()];
        if let Some(key) = filing.key.take() {
            filing.classes.iter().for_each(|&class| self.table[class].free.remove(key));
        }
    }
}

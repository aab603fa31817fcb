//! Adding, changing and removing agents, and the reservations that they bring.

use allocator_api::{Party, Quantity, Resources, RoleId};

use crate::amounts::Amounts;
use crate::bundle::Bundle;
use crate::stock::{About, Agent};
use crate::table::AgentId;
use crate::{Engine, Error, JobId, Matcher, Result, check_length};

impl Engine {
    /// Adds an active agent. Its resources may hold reservations and volumes.
    pub fn add_agent(&mut self, agent: Party, resources: &Resources) -> Result<()> {
        check_length("agent", &agent.name)?;
        if self.agent_ids.contains_key(&agent.name) {
            return Err(Error::Exists("agent", agent.name.to_string()));
        }
        self.call(|engine| {
            let mut total = engine.bundle(resources)?;
            total.share_with(&mut engine.last_added);
            let scalars = total.scalars();
            engine.check_size("the agents", &(&engine.total + &scalars))?;
            engine.agent_ids.insert(agent.name.clone(), engine.stock.agents.next_id());
            let about = Box::new(About { party: agent, total: total.clone(), number: engine.agents_added });
            let (free, holdings) = Default::default();
            let id = engine.stock.agents.insert(Agent { free, active: true, holdings, about });
            engine.agents_added += 1;
            engine.stocked = engine.stocked.max(&scalars);
            engine.largest = engine.largest.max(&scalars);
            engine.grow_cluster(&scalars);
            engine.track_total(id);
            engine.free(id, &total);
            match total.reservations().next() {
                // A reservation counts against limits, so it may leave a waiting job no way to start.
                Some(_) => engine.jobs.vet_all(),
                None => engine.jobs.vet_set_aside(),
            }
            Ok(())
        })
    }

    /// Removes an agent with its offers, allocations and filters. Returns the jobs that end, on every agent.
    pub fn remove_agent(&mut self, agent: &str) -> Result<Vec<JobId>> {
        let id = self.agent_id(agent)?;
        self.call(|engine| {
            let ended = engine.finish_jobs_on(id);
            while let Some(&(_, holding)) = engine.stock.agents[id].holdings.last() {
                engine.drop_holding(holding);
            }
            let total = engine.stock.agents[id].about.total.clone();
            engine.stock.take(id, &total);
            engine.untrack_total(id);
            engine.grow_cluster(&-&total.scalars());
            engine.stock.agents.remove(id);
            engine.agent_ids.remove(agent);
            engine.jobs.vet_all();
            Ok(ended)
        })
    }

    /// An inactive agent keeps what is on it, and gets no more offers or jobs.
    pub fn set_agent_active(&mut self, agent: &str, active: bool) -> Result<()> {
        let id = self.agent_id(agent)?;
        self.stock.agents[id].active = active;
        self.stock.classes.note(id);
        self.agenda.visit(id);
        Ok(())
    }

    /// Gives an agent other unreserved scalars, which must cover what is held of them.
    pub fn resize_agent(&mut self, agent: &str, resources: &Resources) -> Result<()> {
        let id = self.agent_id(agent)?;
        self.call(|engine| {
            let new = engine.amounts("an agent's new resources", resources)?;
            let Agent { free, about, .. } = &engine.stock.agents[id];
            let (held, change) = (&about.total.plain - &free.plain, &new - &about.total.plain);
            if let Some(resource) = new.lacks(&held) {
                let (held, name) = (Quantity(held.get(resource)), engine.kind_name(resource));
                return Err(Error::Conflict(format!("{agent} cannot shrink below the {held} {name} in use")));
            }
            engine.check_size("the agents", &(&engine.total + &change))?;
            if !change.is_zero() {
                engine.grow_agent(id, change);
            }
            Ok(())
        })
    }

    /// Replaces the attributes of the agent of this name. What runs there stays.
    pub fn describe_agent(&mut self, agent: Party) -> Result<()> {
        let id = self.agent_id(&agent.name)?;
        self.stock.agents[id].about.party = agent;
        self.stock.classes.match_agent(id, &self.stock.agents[id]);
        self.jobs.vet_shapes();
        Ok(())
    }

    /// Decides which agents suit a job, in place of [`Attributes::meet`](allocator_api::Attributes::meet).
    ///
    /// An answer is kept until the agent is described again, even beyond the last job with those requirements. So they
    /// must never come to mean something else, and the matcher may be asked about those of a job that has ended.
    pub fn set_matcher(&mut self, matcher: Matcher) {
        self.stock.classes.matcher = Some(matcher);
        self.stock.agents.iter().for_each(|(id, agent)| self.stock.classes.match_agent(id, agent));
        self.jobs.vet_shapes();
    }

    /// Keeps a resource out of shares; placement and quota still count it. Sorters are told that the cluster has the
    /// largest quantity of it, and not none, so that one that divides by the total still gets a number.
    pub fn hide_from_shares(&mut self, resource: &str) -> Result<()> {
        let resource = self.kind(&resource.into())?;
        *self.hidden.slot(resource) = Quantity::MAX.0;
        self.grow_cluster(&Amounts::default());
        Ok(())
    }

    pub(crate) fn agent_id(&self, name: &str) -> Result<AgentId> {
        self.agent_ids.get(name).copied().ok_or_else(|| Error::Unknown("agent", name.into()))
    }

    /// Makes `bundle` free on an agent.
    #[inline]
    pub(crate) fn free(&mut self, agent: AgentId, bundle: &Bundle) {
        self.stock.put_back(agent, bundle);
        self.agenda.freed(agent);
    }

    /// Gives an agent the same resources with other reservations and volumes.
    pub(crate) fn convert_total(&mut self, id: AgentId, total: Bundle) {
        self.untrack_total(id);
        self.stock.agents[id].about.total = total;
        self.track_total(id);
        self.agenda.freed(id);
        self.jobs.vet_all();
    }

    /// `change` may be negative.
    fn grow_agent(&mut self, id: AgentId, change: Amounts) {
        let total = &mut self.stock.agents[id].about.total;
        total.plain += &change;
        let scalars = total.scalars();
        self.stocked = self.stocked.max(&scalars);
        self.largest = self.largest.max(&scalars);
        self.stock.idle_ledger.free += &change;
        self.stock.classes.resize_agent(id, &self.stock.agents[id]);
        self.grow_cluster(&change);
        match change.iter().any(|(_, amount)| amount < 0) {
            true => self.jobs.vet_shapes(),
            false => self.jobs.vet_set_aside(),
        }
        self.free(id, &change.into());
    }

    fn grow_cluster(&mut self, scalars: &Amounts) {
        self.total += scalars;
        self.total.max(&self.hidden).copy_to(&mut self.context.cluster.total);
        self.context.cluster.revision += 1;
    }

    fn track_total(&mut self, id: AgentId) {
        let total = self.stock.agents[id].about.total.clone();
        self.stock.idle_ledger.free += &total.plain;
        self.stock.classes.add_agent(id, &self.stock.agents[id]);
        for item in total.reservations() {
            self.stock.reserved_on.entry(item.owner).or_default().insert(id);
            self.reserve(item.owner, &item.amounts());
        }
    }

    fn untrack_total(&mut self, id: AgentId) {
        let total = self.stock.agents[id].about.total.clone();
        self.stock.idle_ledger.free -= &total.plain;
        self.stock.classes.remove_agent(id, &self.stock.agents[id]);
        for item in total.reservations() {
            let agents = self.stock.reserved_on.entry(item.owner).or_default();
            agents.remove(&id);
            if agents.is_empty() {
                self.stock.reserved_on.remove(&item.owner);
            }
            self.reserve(item.owner, &-&item.amounts());
            self.widen(item.owner);
        }
    }

    fn reserve(&mut self, owner: RoleId, amounts: &Amounts) {
        self.stock.ledgers().into_iter().for_each(|ledger| ledger.charge(owner, amounts));
        self.roles[owner].reserved += amounts;
        self.touch(owner);
    }
}

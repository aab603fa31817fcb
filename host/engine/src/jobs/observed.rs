//! For a front end whose tasks are placed by someone else: the books follow what it sees.

use std::collections::BTreeSet;

use allocator_api::{Job, Name, RoleId, Time};
use foldhash::HashMap;
use smallvec::smallvec;

use super::fit::{Part, Parts, View};
use super::{Fate, JobId, Run, State, Vetted};
use crate::amounts::Amounts;
use crate::table::{AgentId, JobSlot, MemberId};
use crate::{Engine, Error, Result};

impl Engine {
    /// Books a running job of one task on an agent that has room, active or not and whatever the job requires.
    ///
    /// No validator or quota is asked, and sorters count no grant. For eviction it is the newest job.
    pub fn adopt_job(
        &mut self,
        member: MemberId,
        id: JobId,
        job: &Job,
        started: Time,
        agent: &str,
    ) -> Result<()> {
        let agent = self.agent_id(agent)?;
        self.call(|engine| {
            let task = engine.read_task(member, job)?;
            engine.check_room(agent, &task, &Amounts::default())?;
            let slot = engine.add_job(member, id, job, started, Vetted::Before)?;
            let (run, evictable) = engine.new_run(slot, one_task(agent, task), started);
            engine.run(slot, run, evictable, None);
            Ok(())
        })
    }

    /// Moves a running job of one task to an agent that has room, active or not. No sorter notices.
    pub fn move_job(&mut self, id: JobId, agent: &str) -> Result<()> {
        let (slot, to) = (self.job_slot(id)?, self.agent_id(agent)?);
        let (from, task) = match &self.run_of(slot)?.parts[..] {
            [Part { agent, tasks: 1, bundle, .. }] if bundle.items().is_empty() => {
                (*agent, bundle.plain.clone())
            }
            _ => return Err(Error::Invalid(format!("job {id} is not one task on unreserved resources"))),
        };
        if from == to {
            return Ok(());
        }
        self.check_room(to, &task, &Amounts::default())?;
        if let State::Running(mut run) = std::mem::replace(&mut self.jobs.table[slot].state, State::Waiting) {
            self.vacate(slot, &run);
            run.parts[0].agent = to;
            self.occupy(slot, &run);
            self.jobs.table[slot].state = State::Running(run);
        }
        Ok(())
    }

    /// Replaces a running job by jobs of one task, each on the agent named, that together are no larger.
    ///
    /// They keep its grant, its end and its safety from eviction, and are evicted together. One may take its id.
    pub fn split_job(&mut self, id: JobId, pieces: &[(JobId, &Job, &str)]) -> Result<()> {
        let whole = self.job_slot(id)?;
        let &Run { end, grant, fate, .. } = self.run_of(whole)?;
        self.call(|engine| {
            let places = engine.read_pieces(whole, pieces)?;
            let evictable = engine.jobs.evictable.contains(&(grant, whole));
            let (member, submitted) = (engine.jobs.table[whole].member, engine.jobs.table[whole].submitted);
            engine.remove_job(whole);
            for (&(id, job, _), (agent, task)) in pieces.iter().zip(places) {
                let ask = engine.ask(engine.members[member].role, job, task.clone());
                let slot = engine.record_job(member, id, job, ask, submitted);
                let run = Run { parts: one_task(agent, task), end, grant, fate: Fate::Open };
                engine.run(slot, run, evictable, None);
                engine.set_fate(slot, fate);
            }
            Ok(())
        })
    }

    /// Makes running jobs of one role be evicted together, as one job that is as old as the oldest, and safe only if
    /// all are. To add to a tie, name all of its jobs again.
    pub fn tie_jobs(&mut self, ids: &[JobId]) -> Result<()> {
        let mut runs = Vec::new();
        for &id in ids {
            let slot = self.job_slot(id)?;
            runs.push((self.run_of(slot)?.grant, slot));
        }
        let Some(&(oldest, first)) = runs.iter().min() else { return Ok(()) };
        let jobs = &mut self.jobs;
        if runs.iter().any(|&(_, slot)| jobs.table[slot].ask.role != jobs.table[first].ask.role) {
            return Err(Error::Invalid("only jobs of one role can be tied".into()));
        }
        let evictable = runs.iter().any(|run| jobs.evictable.contains(run));
        for (grant, slot) in runs {
            jobs.evictable.remove(&(grant, slot));
            jobs.evictable.extend(evictable.then_some((oldest, slot)));
            if let State::Running(run) = &mut jobs.table[slot].state {
                run.grant = oldest;
            }
        }
        Ok(())
    }

    /// An agent whose unreserved resources have room for one of a job's tasks now, whatever quota or a booking says.
    /// Room that is kept for a job that has evicted others does not count.
    pub fn find_room(&mut self, member: MemberId, job: &Job) -> Option<Name> {
        let job = Job { count: 1, ..job.clone() };
        let found = self.call(|engine| {
            let task = engine.read_task(member, &job)?;
            let ask = engine.ask(RoleId::ROOT, &job, task);
            let parts = engine.with_claims(|engine| engine.stock.plan(&ask, View::Free));
            engine.stock.classes.release(ask.class);
            // As a refusal, so that resources that only this job names are forgotten.
            parts.map_err(|_| Error::Conflict("no room".into()))
        });
        Some(self.stock.agents[found.ok()?.first()?.agent].about.party.name.clone())
    }

    pub(super) fn run_of(&self, slot: JobSlot) -> Result<&Run> {
        let job = &self.jobs.table[slot];
        job.run().ok_or_else(|| Error::Conflict(format!("job {} is not running", job.id)))
    }

    fn read_task(&mut self, member: MemberId, job: &Job) -> Result<Amounts> {
        if job.count != 1 {
            return Err(Error::Invalid(format!("the job must have one task, not {}", job.count)));
        }
        self.read_job(member, job, Vetted::Before)
    }

    /// Each piece's agent and size, if they can all take the place of `whole`.
    fn read_pieces(
        &mut self,
        whole: JobSlot,
        pieces: &[(JobId, &Job, &str)],
    ) -> Result<Vec<(AgentId, Amounts)>> {
        let job = &self.jobs.table[whole];
        let (own, member, mut left) = (job.id, job.member, job.ask.size.clone());
        // What each agent would have free beyond what it has now.
        let mut gains = HashMap::<AgentId, Amounts>::default();
        job.parts().iter().for_each(|part| *gains.entry(part.agent).or_default() += &part.bundle.plain);
        let (mut ids, mut places) = (BTreeSet::new(), Vec::new());
        for &(id, job, agent) in pieces {
            if !ids.insert(id) || (id != own && self.check_id(id).is_err()) {
                return Err(Error::Exists("job", id.to_string()));
            }
            let (agent, task) = (self.agent_id(agent)?, self.read_task(member, job)?);
            if !left.contains(&task) {
                return Err(Error::Invalid(format!("the pieces add up to more than job {own}")));
            }
            let gain = gains.entry(agent).or_default();
            self.check_room(agent, &task, gain)?;
            *gain -= &task;
            left -= &task;
            places.push((agent, task));
        }
        Ok(places)
    }

    fn check_room(&self, agent: AgentId, task: &Amounts, gain: &Amounts) -> Result<()> {
        let agent = &self.stock.agents[agent];
        if (&agent.free.plain + gain).contains(task) {
            return Ok(());
        }
        let task = self.resources(&task.clone().into());
        Err(Error::Conflict(format!("{task} is not free on {}", agent.about.party.name)))
    }
}

fn one_task(agent: AgentId, task: Amounts) -> Parts {
    smallvec![Part { agent, tasks: 1, shape: 0, bundle: task.into() }]
}

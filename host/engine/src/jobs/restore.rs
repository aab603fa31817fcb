//! Puts back jobs that were let in before, as after a restart. No validator or quota is asked again.

use allocator_api::{Job, Name, Resources, Time};

use super::JobId;
use super::fit::{Part, Parts};
use crate::amounts::Amounts;
use crate::table::{JobSlot, MemberId};
use crate::{Engine, Error, Result};

/// A running job's tasks on one agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placed {
    /// Where.
    pub agent: Name,
    /// How many.
    pub tasks: u32,
    /// What they hold together, with any reservations that they use.
    pub resources: Resources,
}

impl Engine {
    /// What a job holds on each of its agents; nothing while it waits.
    pub fn placed(&self, id: JobId) -> Result<Vec<Placed>> {
        let placed = |part: &Part| Placed {
            agent: self.stock.agents[part.agent].about.party.name.clone(),
            tasks: part.tasks,
            resources: self.resources(&part.bundle),
        };
        Ok(self.jobs.table[self.job_slot(id)?].parts().iter().map(placed).collect())
    }

    /// Puts back a job: a running one if it has a start time and places. Jobs rank in the order of these calls.
    pub fn restore_job(
        &mut self,
        member: MemberId,
        id: JobId,
        job: &Job,
        submitted: Time,
        run: Option<(Time, &[Placed])>,
    ) -> Result<()> {
        self.call(|engine| {
            let slot = engine.add_job(member, id, job, submitted, super::Vetted::Before)?;
            let Some((started, placed)) = run else {
                engine.queue_or_set_aside(slot);
                return Ok(());
            };
            match engine.parts_at(slot, placed) {
                Ok(parts) => engine.start(slot, parts, started),
                Err(error) => {
                    engine.set_aside(slot);
                    engine.remove_job(slot);
                    return Err(error);
                }
            }
            Ok(())
        })
    }

    fn parts_at(&mut self, slot: JobSlot, placed: &[Placed]) -> Result<Parts> {
        let (mut parts, mut size) = (Parts::new(), Amounts::default());
        for Placed { agent: name, tasks, resources } in placed {
            let (agent, bundle) = (self.agent_id(name)?, self.bundle(resources)?);
            if !self.stock.agents[agent].free.contains(&bundle) {
                return Err(Error::Conflict(format!("{resources} is not free on {name}")));
            }
            size += &bundle.scalars();
            parts.push(Part { agent, tasks: *tasks, shape: 0, bundle });
        }
        let agents: std::collections::BTreeSet<_> = parts.iter().map(|part| part.agent).collect();
        if agents.len() < parts.len() || !(&size - &self.jobs.table[slot].ask.size).is_zero() {
            return Err(Error::Invalid(
                "a job's places must be on different agents, and add up to its size".into(),
            ));
        }
        Ok(parts)
    }
}

//! Ends the jobs of a framework or an agent that goes.

use std::collections::BTreeSet;

use super::{JobId, Jobs};
use crate::Engine;
use crate::table::{AgentId, Id, JobSlot, MemberId};

/// Built when it is first needed and kept up from then on, so that a simulation pays nothing for it.
#[derive(Default)]
pub struct Lookup {
    pub by_member: BTreeSet<(MemberId, JobSlot)>,
    pub by_agent: BTreeSet<(AgentId, JobSlot)>,
}

impl Jobs {
    fn lookup(&mut self) -> &Lookup {
        self.lookup.get_or_insert_with(|| {
            let mut lookup = Lookup::default();
            for (slot, job) in self.table.iter() {
                lookup.by_member.insert((job.member, slot));
                lookup.by_agent.extend(job.parts().iter().map(|part| (part.agent, slot)));
            }
            lookup
        })
    }
}

impl Engine {
    pub(crate) fn finish_jobs_of(&mut self, member: MemberId) -> Vec<JobId> {
        let slots = under(&self.jobs.lookup().by_member, member);
        self.remove_jobs(slots)
    }

    pub(crate) fn finish_jobs_on(&mut self, agent: AgentId) -> Vec<JobId> {
        let slots = under(&self.jobs.lookup().by_agent, agent);
        self.remove_jobs(slots)
    }

    fn remove_jobs(&mut self, mut slots: Vec<JobSlot>) -> Vec<JobId> {
        slots.sort_by_key(|&slot| self.jobs.table[slot].arrival);
        slots.into_iter().map(|slot| self.remove_job(slot)).collect()
    }
}

fn under<K: Copy + Ord>(pairs: &BTreeSet<(K, JobSlot)>, key: K) -> Vec<JobSlot> {
    pairs.range((key, JobSlot::new(0))..).take_while(|pair| pair.0 == key).map(|pair| pair.1).collect()
}

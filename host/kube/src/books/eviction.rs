//! Takes back lent guarantees. A victim stays charged until it is gone, and its claimant keeps its gate until then.

use allocator_api::Time;
use allot_engine::JobId;

use super::notices::Note;
use super::{Action, Books, Key};
use crate::facts::PodRef;

/// How long a pod that could not be evicted is left alone, so that others are tried.
pub const REPRIEVE: Time = Time(60_000);
/// How long a claimant waits for a victim to go before others are tried.
pub const LEAVE_WITHIN: Time = Time(600_000);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Eviction {
    No,
    /// Evicted, or terminating for any reason.
    Leaving,
    Spared,
}

impl Books {
    /// Evicts a pod with the rest of its group, unless that is under way.
    pub(super) fn evict(&mut self, victim: JobId, claimant: JobId) -> Option<Action> {
        let key = *self.running.get(&victim)?;
        let entry = &self.entries[&key];
        if entry.charge()?.eviction.0 == Eviction::Leaving {
            return None;
        }
        let victims: Vec<_> = match entry.group.as_ref().filter(|_| !entry.pod.terminating) {
            Some(group) => self.live_members(group).map(|(key, _)| key).collect(),
            None => vec![key],
        };
        victims.iter().for_each(|&key| self.set_eviction(key, Eviction::Leaving));
        let staying = victims.iter().map(|key| &self.entries[key].pod).filter(|pod| !pod.terminating);
        let pods: Vec<_> = staying.map(|pod| pod.id.clone()).collect();
        let role = self.units.get(&claimant).map_or("another role", |unit| self.tenants.role(unit.member));
        (!pods.is_empty()).then(|| Action::Evict { pods, reason: format!("{role} takes back its guarantee") })
    }

    pub(super) fn take_back_eviction(&mut self, pods: &[PodRef], reason: &str) {
        for pod in pods {
            if let Some((key, _)) = self.find(pod).filter(|(_, entry)| entry.charge().is_some()) {
                self.set_eviction(key, Eviction::Spared);
                let why = format!("uses another role's guarantee, but could not be evicted: {reason}");
                self.notices.set(key, Some(Note::warning("NotEvicted", why)));
            }
        }
    }

    /// Expects the room of a terminating pod, gives up on one that does not go, and ends a reprieve.
    pub(super) fn follow_eviction(&mut self, key: Key) {
        let entry = &self.entries[&key];
        let Some((eviction, until)) = entry.charge().map(|charge| charge.eviction) else { return };
        match (eviction, until <= self.engine.now()) {
            (Eviction::Leaving, true) => self.set_eviction(key, Eviction::Spared),
            (Eviction::No, _) | (Eviction::Spared, true) if entry.pod.terminating => {
                self.set_eviction(key, Eviction::Leaving);
            }
            (Eviction::Spared, true) => self.set_eviction(key, Eviction::No),
            _ => {}
        }
    }

    fn set_eviction(&mut self, key: Key, eviction: Eviction) {
        let Some(job) = self.entries[&key].charge().map(|charge| charge.job) else { return };
        let (result, lasts) = match eviction {
            Eviction::No => (self.engine.spare_job(job, false), Time::NEVER),
            Eviction::Leaving => (self.engine.mark_leaving(job), LEAVE_WITHIN),
            Eviction::Spared => (self.engine.spare_job(job, true), REPRIEVE),
        };
        self.expect(result);
        let until = self.engine.now() + lasts;
        self.edit_charge(key, |charge| charge.eviction = (eviction, until));
        self.alarms.extend((until != Time::NEVER).then_some((until, key)));
        if eviction != Eviction::Leaving {
            self.next_pass = Time::ZERO;
        }
    }
}

//! Whether a job can start, and on which agents.

use allocator_api::{Quantity, Resource};
use allot_engine::{Fit, IdleGuarantees};

use super::cluster::{Agent, Cluster, Id, may_use};
use super::jobs::Job;
use super::resources::{Bundle, Scalars};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    /// It would take its role or an ancestor past a limit.
    Limit,
    /// It finds no agents, or would use what is held for other roles.
    Room,
}

/// A job's tasks on one agent.
#[derive(Clone)]
pub struct Part {
    pub agent: Id,
    pub tasks: u32,
    pub bundle: Bundle,
}

pub fn unreserved(parts: &[Part]) -> Scalars {
    parts.iter().map(|part| part.bundle.unreserved).sum()
}

/// The best kind of agent for a task comes first. Within a kind, ties go to the agent that was added first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// The task needs nothing unreserved of the resources that are reserved there for its role.
    Covered,
    /// Something is reserved there for its role.
    Home,
    Other([i64; 3]),
}

/// An agent that a job may use, and the tasks dealt to it so far.
struct Seat<'a> {
    agent: &'a Agent,
    free: Scalars,
    unreserved: Scalars,
    reserved: Vec<Resource>,
    tasks: u32,
}

impl Seat<'_> {
    /// `None` if it has no room for another task.
    fn rank(&self, job: &Job, fit: Fit) -> Option<Rank> {
        let (wanted, reserved) = (job.task.times(self.tasks + 1), Scalars::of(&self.reserved));
        let covered = wanted.named_by(reserved);
        let [cpus, mem, _, gpus, _] = (self.free - job.task.times(self.tasks)).0;
        (self.unreserved + reserved).contains(wanted).then(|| match fit {
            _ if covered != Scalars::ZERO && reserved.contains(covered) => Rank::Covered,
            _ if has_reservation(self.agent, job.role) => Rank::Home,
            Fit::Pack => Rank::Other([gpus, cpus, mem]),
            Fit::Spread => Rank::Other([-gpus, -cpus, -mem]),
            Fit::First => Rank::Other([0; 3]),
        })
    }

    /// The tasks draw on reservations first.
    fn part(self, job: &Job) -> Part {
        let mut bundle = Bundle { unreserved: job.task.times(self.tasks), ..Bundle::default() };
        for mut resource in self.reserved {
            let drawn = bundle.unreserved.min(Scalars::of([&resource]));
            if drawn != Scalars::ZERO {
                resource.value = Quantity(drawn.0.iter().sum()).into();
                bundle.rest.add(resource).unwrap();
                bundle.unreserved = bundle.unreserved - drawn;
            }
        }
        Part { agent: self.agent.name, tasks: self.tasks, bundle }
    }
}

fn has_reservation(agent: &Agent, role: &str) -> bool {
    agent.total.reservations().any(|resource| may_use(role, resource))
}

impl Cluster {
    /// Where a job would go now.
    pub fn attempt(&self, job: &Job) -> Result<Vec<Part>, Obstacle> {
        self.attempt_within(job, |agent| self.free(agent))
    }

    /// Where it would go if it could use only `open` of each agent.
    pub fn attempt_within(&self, job: &Job, open: impl Fn(&Agent) -> Bundle) -> Result<Vec<Part>, Obstacle> {
        let Some(parts) = self.deal(job, open) else {
            // Only what is unreserved counts against a limit. With no reservation to use, that is all of it.
            if !self.agents.iter().any(|agent| has_reservation(agent, job.role)) {
                self.check_quota(job.role, job.size())?;
            }
            return Err(Obstacle::Room);
        };
        self.check_quota(job.role, unreserved(&parts)).map(|()| parts)
    }

    pub fn check_quota(&self, role: &str, unreserved: Scalars) -> Result<(), Obstacle> {
        let (headroom, open) = match self.settings.idle_guarantees {
            IdleGuarantees::Hold => (self.headroom_beside_guarantees(role), self.claim(role) + self.spare()),
            IdleGuarantees::Lend | IdleGuarantees::Reclaim => (self.headroom(role), self.all_free()),
        };
        if !headroom.contains(unreserved) {
            return Err(Obstacle::Limit);
        }
        if open.contains(unreserved) { Ok(()) } else { Err(Obstacle::Room) }
    }

    /// Gives each task in turn to the best agent that has room for it.
    fn deal(&self, job: &Job, open: impl Fn(&Agent) -> Bundle) -> Option<Vec<Part>> {
        let seat = |agent| {
            let open = open(agent);
            let reserved = open.reservations().filter(|r| may_use(job.role, r) && r.volume().is_none());
            let (free, reserved) = (self.free(agent).unreserved, reserved.cloned().collect());
            Seat { agent, free, unreserved: open.unreserved, reserved, tasks: 0 }
        };
        let suits = |agent: &&Agent| agent.active && agent.attributes.meet(&job.requires);
        let mut seats: Vec<_> = self.agents.iter().filter(suits).map(seat).collect();
        for _ in 0..job.count {
            let ranks = seats
                .iter()
                .zip(0..)
                .filter_map(|(seat, place)| Some((seat.rank(job, self.settings.fit)?, place)));
            let (_, best) = ranks.min()?;
            seats[best].tasks += 1;
        }
        Some(seats.into_iter().filter(|seat| seat.tasks > 0).map(|seat| seat.part(job)).collect())
    }
}

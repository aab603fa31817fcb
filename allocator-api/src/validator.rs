//! The trait that judges what is asked for.

use abi_stable::StableAbi;

use crate::{Attributes, List, Name, Resource, Resources, Time};

/// Judges jobs, launches and operations. `Err` refuses the request, with a reason for whoever made it.
///
/// Validators run in the configured order and each sees the request as it came. The first refusal ends it, and
/// nothing changes. Whatever they say, the host never hands out what was not offered.
#[allow(unused_variables)]
pub trait ResourceValidator: Send + 'static {
    /// Runs once when a job is submitted, before it queues.
    fn check_job(&mut self, asker: &Asker, job: &Job) -> Result<(), String> {
        Ok(())
    }

    /// Runs before an operation on an agent. Returns the conversions that a launch implies.
    ///
    /// The host applies the conversions of all validators to the offer, together or not at all, and then the
    /// operation itself. A conversion that changes any quantity or static reservation is a fault.
    fn check_operation(&mut self, asker: &Asker, request: &Request) -> Result<Vec<Conversion>, String> {
        Ok(Vec::new())
    }
}

/// A role, a framework or an agent.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq, Eq)]
pub struct Party {
    /// Its path or id.
    pub name: Name,
    /// Its attributes.
    pub attributes: Attributes,
}

impl From<&str> for Party {
    fn from(name: &str) -> Self {
        Self { name: name.into(), attributes: Attributes::default() }
    }
}

/// Who asks. Both names are empty when an operator works on an agent's free resources.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Asker<'a> {
    /// The role that will be charged.
    pub role: &'a Party,
    /// The framework.
    pub framework: &'a Party,
}

/// Equal tasks that start together or not at all, on any agents.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, PartialEq, Eq, Hash)]
pub struct Job {
    /// What each task needs: scalars, with no reservation.
    pub task: Resources,
    /// How many tasks.
    pub count: u32,
    /// How long it is expected to run; [`Time::NEVER`] if nobody knows.
    pub estimate: Time,
    /// What its agents' attributes must [`meet`](Attributes::meet).
    pub requires: Attributes,
    /// Its own attributes.
    pub attributes: Attributes,
}

impl Job {
    /// One task that runs anywhere, with no estimate.
    pub fn new(task: Resources) -> Self {
        let (requires, attributes) = Default::default();
        Self { task, count: 1, estimate: Time::NEVER, requires, attributes }
    }
}

/// One task of a launch.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, Default, PartialEq, Eq)]
pub struct Task {
    /// The framework's name for it.
    pub id: Name,
    /// What it uses.
    pub resources: Resources,
    /// What an executor that starts with it uses.
    pub executor: Resources,
    /// Its attributes.
    pub attributes: Attributes,
}

impl Task {
    /// The task's resources, then its executor's.
    pub fn uses(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().chain(&self.executor)
    }
}

/// What can be done with an offer. Resources are named in their reserved or volume form.
#[repr(u8)]
#[derive(StableAbi, Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Start tasks.
    Launch(List<Task>),
    /// Make dynamic reservations from unreserved resources.
    Reserve(Resources),
    /// Undo dynamic reservations.
    Unreserve(Resources),
    /// Make volumes from reserved disk.
    Create(Resources),
    /// Turn volumes back into reserved disk.
    Destroy(Resources),
}

/// An operation, and what it has to work with.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Request<'a> {
    /// What is to be done.
    pub operation: &'a Operation,
    /// Where.
    pub agent: &'a Party,
    /// The offer or, for an operator, the agent's free resources.
    pub offered: &'a Resources,
    /// All that the agent has, volumes in use included.
    pub total: &'a Resources,
}

/// Turns an offered resource into the same amount with another dynamic reservation or volume.
#[repr(C)]
#[derive(StableAbi, Clone, Debug, PartialEq, Eq)]
pub struct Conversion {
    /// What it was.
    pub from: Resource,
    /// What it becomes.
    pub to: Resource,
}

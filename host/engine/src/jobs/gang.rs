//! Jobs whose tasks have several shapes.
//!
//! Packing them is NP-hard, so the search is greedy and may miss a tight fit. A gang uses no reservation, and fills
//! agents one after another under any fit.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::sync::Arc;

use allocator_api::{Job, Name, RoleId, Time};
use foldhash::HashMap;

use super::fit::{Ask, Part, Parts, View};
use super::{JobId, MAX_TASKS, Vetted};
use crate::amounts::Amounts;
use crate::stock::Stock;
use crate::table::{AgentId, MemberId};
use crate::{Engine, Error, Result};

/// The most shapes in one gang.
pub const MAX_SHAPES: usize = 1024;
/// How many orders of a gang's shapes are tried.
const MAX_ORDERS: usize = 8;

/// A job's place in time, for a front end that learns of jobs out of order.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// Since when it has waited.
    pub time: Time,
    /// Lower turns go first. No two waiting jobs may share one, and it must be below 2^63.
    pub turn: u64,
}

impl Engine {
    /// Queues shapes that start together or not at all, as one job with the longest estimate and the first's
    /// attributes. The validators see each shape by itself.
    pub fn submit_gang(
        &mut self,
        member: MemberId,
        id: JobId,
        shapes: &[Job],
        arrival: Arrival,
    ) -> Result<()> {
        let first = match shapes {
            [first, ..] if shapes.len() <= MAX_SHAPES => first,
            _ => {
                let count = shapes.len();
                return Err(Error::Invalid(format!("a gang has from 1 to {MAX_SHAPES} shapes, not {count}")));
            }
        };
        if shapes.iter().map(|shape| u64::from(shape.count)).sum::<u64>() > MAX_TASKS.into() {
            return Err(Error::Invalid(format!("a gang has at most {MAX_TASKS} tasks")));
        }
        self.call(|engine| {
            engine.check_id(id)?;
            let (mut tasks, mut size) = (Vec::new(), Amounts::default());
            for shape in shapes {
                let task = engine.read_job(member, shape, Vetted::Not)?;
                size += &(&task * shape.count);
                engine.check_size("the jobs", &(&engine.jobs.asked + &size))?;
                tasks.push(task);
            }
            let asks: Vec<_> =
                shapes.iter().zip(tasks).map(|(shape, task)| engine.ask(RoleId::ROOT, shape, task)).collect();
            let (role, lead) = (engine.members[member].role, asks[0].clone());
            let ask = Ask { size, role, gang: (asks.len() > 1).then(|| Arc::new(asks)), ..lead };
            let slot = engine.record_job(member, id, first, ask, arrival.time.min(engine.now()));
            engine.jobs.arrivals = engine.jobs.arrivals.max(arrival.turn);
            let job = &mut engine.jobs.table[slot];
            job.arrival = arrival.turn;
            job.estimate = shapes.iter().fold(first.estimate, |longest, shape| longest.max(shape.estimate));
            engine.queue_or_set_aside(slot);
            Ok(())
        })
    }

    /// The [`placement`](Self::placement) of each of a job's shapes.
    pub fn gang_placement(&self, id: JobId) -> Result<Vec<Vec<(Name, u32)>>> {
        let job = &self.jobs.table[self.job_slot(id)?];
        let mut shapes = vec![Vec::new(); job.ask.shapes().len()];
        for part in job.parts() {
            let agent = self.stock.agents[part.agent].about.party.name.clone();
            shapes[part.shape as usize].push((agent, part.tasks));
        }
        Ok(shapes)
    }
}

impl Stock {
    /// Agents for every shape, or the shape that was left without. An agent may have a part for each shape.
    #[cold]
    pub(super) fn plan_gang(&self, shapes: &[Ask], view: View) -> Result<Parts, usize> {
        let mut order: Vec<_> = (0..shapes.len()).collect();
        order.sort_by_key(|&shape| Reverse(super::classes::bulk(&shapes[shape].task)));
        let mut tries = 0;
        loop {
            tries += 1;
            match self.plan_in_order(shapes, &order, view) {
                Ok(parts) => return Ok(parts),
                Err(place) if place == 0 || tries == MAX_ORDERS => return Err(order[place]),
                // Those before it may have taken the only agents that suit it.
                Err(place) => order[..=place].rotate_right(1),
            }
        }
    }

    /// Fails with a place in `order`.
    fn plan_in_order(&self, shapes: &[Ask], order: &[usize], view: View) -> Result<Parts, usize> {
        let (mut parts, mut taken) = (Parts::new(), HashMap::<AgentId, Amounts>::default());
        for (place, &shape) in order.iter().enumerate() {
            let ask = &shapes[shape];
            let mut missing = ask.count;
            let mut visit = |agent: AgentId, has: &Amounts| {
                let taken = taken.entry(agent).or_default();
                if let tasks @ 1.. = (has - &*taken).fits(&ask.task, missing) {
                    let size = &ask.task * tasks;
                    *taken += &size;
                    parts.push(Part { agent, tasks, shape: shape as u32, bundle: size.into() });
                    missing -= tasks;
                }
                if missing == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            match view {
                View::Later(forecast) => _ = forecast.search_for(self, ask, &mut visit),
                _ => self.search(ask, view, visit),
            }
            if missing > 0 {
                return Err(place);
            }
        }
        Ok(parts)
    }
}

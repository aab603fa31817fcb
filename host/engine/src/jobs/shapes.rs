//! The waiting jobs, grouped by what they ask for, so that one search for room answers for many of them.

use std::ops::Index;

use allocator_api::Time;
use foldhash::HashMap;

use super::fit::{Ask, View};
use crate::Engine;
use crate::ledger::Owed;
use crate::table::{Id, Table};

/// With more, looking at each would cost more than the tries that it saves.
const MAX_SCANNED: usize = 256;

#[derive(Clone, Copy)]
pub struct ShapeId(u32);

impl Id for ShapeId {
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Shape {
    pub ask: Ask,
    jobs: usize,
    /// No job of this shape has a shorter estimate.
    shortest: Time,
    /// Its place in `Shapes::all`.
    place: usize,
    prospect: Prospect,
    /// The round for which `prospect` holds.
    round: u64,
}

/// Whether the agents have room for a job that uses no reservation.
#[derive(Clone, Copy)]
enum Prospect {
    NoRoom,
    /// Only if it ends before the booked job is to start.
    UntilBooking,
    Room,
}

#[derive(Default)]
pub struct Shapes {
    table: Table<ShapeId, Shape>,
    ids: HashMap<Ask, ShapeId>,
    all: Vec<ShapeId>,
    round: u64,
    /// The place of the last shape that was found to have room.
    hopeful: usize,
}

impl Shapes {
    /// The shape of one more waiting job.
    #[inline]
    pub fn acquire(&mut self, ask: &Ask, estimate: Time) -> ShapeId {
        let id = *self.ids.entry(ask.shape()).or_insert_with_key(|ask| {
            let (ask, place, prospect) = (ask.clone(), self.all.len(), Prospect::Room);
            self.all.push(self.table.next_id());
            self.table.insert(Shape { ask, jobs: 0, shortest: estimate, place, prospect, round: self.round })
        });
        let shape = &mut self.table[id];
        (shape.jobs, shape.shortest) = (shape.jobs + 1, shape.shortest.min(estimate));
        id
    }

    #[inline]
    pub fn release(&mut self, id: ShapeId) {
        self.table[id].jobs -= 1;
        if self.table[id].jobs == 0 {
            let shape = self.table.remove(id);
            self.ids.remove(&shape.ask);
            self.all.swap_remove(shape.place);
            if let Some(&moved) = self.all.get(shape.place) {
                self.table[moved].place = shape.place;
            }
        }
    }

    /// Must be called when the room or the booking has changed.
    #[inline]
    pub fn forget_prospects(&mut self) {
        self.round += 1;
    }

    /// Whether looking at each shape is much cheaper than looking at each of this many jobs.
    pub fn are_few_for(&self, jobs: usize) -> bool {
        self.all.len() <= MAX_SCANNED.min(jobs / 4)
    }
}

impl Index<ShapeId> for Shapes {
    type Output = Shape;

    #[inline]
    fn index(&self, id: ShapeId) -> &Shape {
        &self.table[id]
    }
}

impl Engine {
    /// Whether a job that uses no reservation finds agents now, without delaying the booked one.
    #[inline]
    pub(super) fn has_room(&mut self, id: ShapeId, estimate: Time) -> bool {
        if self.jobs.shapes[id].round != self.jobs.shapes.round {
            let (prospect, shapes) = (self.prospect(id), &mut self.jobs.shapes);
            (shapes.table[id].prospect, shapes.table[id].round) = (prospect, shapes.round);
        }
        match self.jobs.shapes[id].prospect {
            Prospect::NoRoom => false,
            Prospect::UntilBooking => !self.outlasts_booking(estimate),
            Prospect::Room => true,
        }
    }

    /// False only if no waiting job has room without a reservation.
    pub(super) fn any_has_room(&mut self) -> bool {
        let Shapes { hopeful, ref all, .. } = self.jobs.shapes;
        let found = (hopeful..all.len()).chain(0..hopeful.min(all.len())).find(|&place| {
            let id = self.jobs.shapes.all[place];
            self.has_room(id, self.jobs.shapes[id].shortest)
        });
        self.jobs.shapes.hopeful = found.unwrap_or(0);
        found.is_some()
    }

    /// True only if the empty cluster has room for each waiting job, whatever its role.
    pub(super) fn all_fit_when_idle(&mut self) -> bool {
        let (ledger, shapes) = (&self.stock.idle_ledger, &self.jobs.shapes);
        let open = if self.owed() == Owed::Held { ledger.spare() } else { ledger.free.clone() };
        let mut asks = shapes.all.iter().map(|&id| &shapes[id].ask);
        self.stock.reserved_on.is_empty()
            && asks.all(|ask| open.contains(&ask.size) && self.stock.fits(ask, View::Idle))
    }

    fn prospect(&mut self, id: ShapeId) -> Prospect {
        let ask = &self.jobs.shapes[id].ask;
        if !self.stock.ledger.free.contains(&ask.size) || !self.stock.fits(ask, View::Free) {
            return Prospect::NoRoom;
        }
        if self.booked_time().is_none() {
            return Prospect::Room;
        }
        let (ask, booking) = (&self.jobs.shapes[id].ask, &self.jobs.booking);
        let fits = booking.left_in_all.contains(&ask.size) && self.stock.fits(ask, booking.view());
        if fits { Prospect::Room } else { Prospect::UntilBooking }
    }
}

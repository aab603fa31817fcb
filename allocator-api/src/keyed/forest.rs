//! Each node's eligible children, in heaps.
//!
//! Children with the same lanes share a heap, so a walk never meets a node that it must not give.

use crate::{Facts, Lanes, NodeId, Time};

#[derive(Clone, Copy)]
pub(super) struct Entry<K> {
    key: K,
    grants: u64,
    /// The node's place among its siblings by name, so that ties compare no strings.
    rank: u32,
    pub node: NodeId,
}

impl<K: PartialOrd> Entry<K> {
    #[inline]
    fn tie_break(&self) -> u128 {
        u128::from(self.grants) << 64 | u128::from(self.rank)
    }

    /// Written without short circuits: which way it goes is a coin toss, which a branch would often guess wrong.
    #[inline]
    pub fn before(&self, other: &Self) -> bool {
        (self.key < other.key) | ((self.key == other.key) & (self.tie_break() < other.tie_break()))
    }
}

/// A binary heap, best first.
pub(super) struct Heap<K> {
    pub lanes: Lanes,
    pub entries: Vec<Entry<K>>,
}

/// A node as a child.
#[derive(Clone, Copy, Default)]
struct Seat {
    parent: NodeId,
    /// Which of the parent's heaps it is in, if any.
    lanes: Lanes,
    in_heap: u32,
    in_children: u32,
    rank: u32,
}

/// A node as a parent.
struct Family<K> {
    heaps: Vec<Heap<K>>,
    children: Vec<NodeId>,
    /// When the keys were worked out; `None` if a child has joined since, and so needs a rank.
    stamp: Option<(u64, Time)>,
}

impl<K> Default for Family<K> {
    fn default() -> Self {
        Self { heaps: Vec::new(), children: Vec::new(), stamp: None }
    }
}

pub(super) struct Forest<K> {
    seats: Vec<Seat>,
    families: Vec<Family<K>>,
}

impl<K> Default for Forest<K> {
    fn default() -> Self {
        Self { seats: vec![Seat::default()], families: vec![Family::default()] }
    }
}

impl<K: PartialOrd + Copy> Forest<K> {
    pub fn add(&mut self, node: NodeId, parent: NodeId) {
        let len = self.seats.len().max(node.index() + 1);
        self.seats.resize_with(len, Seat::default);
        self.families.resize_with(len, Family::default);
        let family = &mut self.families[parent.index()];
        self.seats[node.index()] =
            Seat { parent, in_children: family.children.len() as u32, ..Seat::default() };
        family.children.push(node);
        family.stamp = None;
    }

    /// The node must be in no heap.
    pub fn remove(&mut self, node: NodeId) {
        let Seat { parent, in_children, .. } = self.seats[node.index()];
        let children = &mut self.families[parent.index()].children;
        children.swap_remove(in_children as usize);
        if let Some(moved) = children.get(in_children as usize) {
            self.seats[moved.index()].in_children = in_children;
        }
        self.families[node.index()] = Family::default();
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.families.iter().flat_map(|family| family.children.iter().copied())
    }

    #[inline]
    pub fn heaps(&self, parent: NodeId) -> &[Heap<K>] {
        &self.families[parent.index()].heaps
    }

    #[inline]
    pub fn is_leaf(&self, node: NodeId) -> bool {
        self.families[node.index()].children.is_empty()
    }

    /// The lanes of all nodes below `parent`.
    #[inline]
    pub fn lanes_under(&self, parent: NodeId) -> Lanes {
        let filled = self.heaps(parent).iter().filter(|heap| !heap.entries.is_empty());
        filled.fold(Lanes::NONE, |lanes, heap| lanes | heap.lanes)
    }

    /// The lanes that a node is filed under, and its entry, if it is in a heap.
    pub fn filed(&self, node: NodeId) -> Option<(Lanes, Entry<K>)> {
        let seat = self.seats[node.index()];
        let heap = self.heaps(seat.parent).iter().find(|heap| heap.lanes == seat.lanes)?;
        Some((seat.lanes, heap.entries[seat.in_heap as usize]))
    }

    #[inline]
    pub fn entry(&self, facts: &Facts, node: NodeId, key: K) -> Entry<K> {
        Entry { key, grants: facts[node].grants, rank: self.seats[node.index()].rank, node }
    }

    /// Puts a node in its parent's heap for `lanes`, or with no entry in none. Says whether a heap filled or emptied.
    #[inline]
    pub fn file(&mut self, node: NodeId, lanes: Lanes, entry: Option<Entry<K>>) -> bool {
        let seat = self.seats[node.index()];
        let heaps = &mut self.families[seat.parent.index()].heaps;
        let mut changed = false;
        if let Some(Heap { entries, .. }) = heaps.iter_mut().find(|heap| heap.lanes == seat.lanes) {
            let replacement =
                if seat.lanes == lanes { entry } else { entries.pop().filter(|e| e.node != node) };
            if let Some(replacement) = replacement {
                settle(entries, &mut self.seats, seat.in_heap as usize, 0, replacement);
            }
            changed = entries.is_empty();
        }
        self.seats[node.index()].lanes = lanes;
        if let Some(entry) = entry.filter(|_| seat.lanes != lanes) {
            let entries = heap_for(heaps, lanes);
            let end = entries.len();
            entries.push(entry);
            settle(entries, &mut self.seats, end, 0, entry);
            changed |= end == 0;
        }
        changed
    }

    /// Brings the order of `parent`'s children up to `stamp`. Done only where a walk goes.
    #[inline]
    pub fn freshen(&mut self, facts: &Facts, parent: NodeId, stamp: (u64, Time), key: impl Fn(NodeId) -> K) {
        if self.families[parent.index()].stamp != Some(stamp) {
            self.rebuild(facts, parent, stamp, key);
        }
    }

    #[inline(never)]
    fn rebuild(&mut self, facts: &Facts, parent: NodeId, stamp: (u64, Time), key: impl Fn(NodeId) -> K) {
        let family = &mut self.families[parent.index()];
        if family.stamp.replace(stamp).is_none() {
            family.children.sort_by_key(|&child| facts[child].name.as_str());
            for (place, child) in (0..).zip(&family.children) {
                let seat = &mut self.seats[child.index()];
                (seat.rank, seat.in_children) = (place, place);
            }
        }
        for Heap { entries, .. } in &mut family.heaps {
            for place in (0..entries.len()).rev() {
                let old = entries[place];
                let entry = Entry { key: key(old.node), rank: self.seats[old.node.index()].rank, ..old };
                settle(entries, &mut self.seats, place, place, entry);
            }
        }
    }
}

/// The heap for `lanes`. An empty one is reused, so there are never more than were in use at once.
fn heap_for<K>(heaps: &mut Vec<Heap<K>>, lanes: Lanes) -> &mut Vec<Entry<K>> {
    let own = heaps.iter().position(|heap| heap.lanes == lanes);
    let place = own.or_else(|| heaps.iter().position(|heap| heap.entries.is_empty())).unwrap_or_else(|| {
        heaps.push(Heap { lanes, entries: Vec::new() });
        heaps.len() - 1
    });
    heaps[place].lanes = lanes;
    &mut heaps[place].entries
}

/// Fills the hole at `hole` with `entry`, in the heap under `top`.
///
/// A node that was granted something usually belongs near the bottom, so the hole sinks all the way first.
#[inline]
fn settle<K: PartialOrd + Copy>(
    heap: &mut [Entry<K>],
    seats: &mut [Seat],
    mut hole: usize,
    top: usize,
    entry: Entry<K>,
) {
    let mut put = |heap: &mut [Entry<K>], place: usize, entry: Entry<K>| {
        heap[place] = entry;
        seats[entry.node.index()].in_heap = place as u32;
    };
    while let left = 2 * hole + 1
        && left < heap.len()
    {
        let child = left + usize::from(heap.get(left + 1).is_some_and(|right| right.before(&heap[left])));
        put(heap, hole, heap[child]);
        hole = child;
    }
    while hole > top && entry.before(&heap[(hole - 1) / 2]) {
        put(heap, hole, heap[(hole - 1) / 2]);
        hole = (hole - 1) / 2;
    }
    put(heap, hole, entry);
}

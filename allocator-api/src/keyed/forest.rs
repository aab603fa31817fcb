//! Each node's eligible children, in heaps.
//!
//! Children with the same lanes share a heap, so a walk never meets a node that it must not give.

use std::num::NonZeroU32;

use smallvec::SmallVec;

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
    /// Which of the parent's heaps it is in, if any.
    lanes: Lanes,
    in_heap: u32,
    in_children: u32,
    rank: u32,
    /// The places in `families` of its parent, and of itself unless it is a leaf. The root's is 0.
    above: u32,
    below: Option<NonZeroU32>,
}

/// A node as a parent.
struct Family<K> {
    /// Nearly always one, and then a walk follows no pointer to it.
    heaps: SmallVec<[Heap<K>; 1]>,
    /// When the keys were worked out; `None` if a child has joined since, and so needs a rank.
    stamp: Option<(u64, Time)>,
    children: Vec<NodeId>,
}

impl<K> Default for Family<K> {
    fn default() -> Self {
        Self { heaps: SmallVec::new(), stamp: None, children: Vec::new() }
    }
}

pub(super) struct Forest<K> {
    seats: Vec<Seat>,
    /// Only parents have one. A framework sorter has just the root's.
    families: SmallVec<[Family<K>; 1]>,
    vacant: Vec<NonZeroU32>,
}

impl<K> Default for Forest<K> {
    fn default() -> Self {
        Self { seats: vec![Seat::default()], families: [Family::default()].into(), vacant: Vec::new() }
    }
}

impl<K: PartialOrd + Copy> Forest<K> {
    pub fn add(&mut self, node: NodeId, parent: NodeId) {
        self.seats.resize_with(self.seats.len().max(node.index() + 1), Seat::default);
        let above = self.family_of(parent).unwrap_or_else(|| {
            let place = self.vacant.pop().or_else(|| {
                self.families.push(Family::default());
                NonZeroU32::new(self.families.len() as u32 - 1)
            });
            self.seats[parent.index()].below = place;
            place.map_or(0, |place| place.get() as usize)
        });
        let family = &mut self.families[above];
        self.seats[node.index()] =
            Seat { above: above as u32, in_children: family.children.len() as u32, ..Seat::default() };
        family.children.push(node);
        family.stamp = None;
    }

    /// The node must be in no heap.
    pub fn remove(&mut self, node: NodeId, parent: NodeId) {
        let Seat { above, in_children, .. } = self.seats[node.index()];
        let family = &mut self.families[above as usize];
        family.children.swap_remove(in_children as usize);
        if let Some(moved) = family.children.get(in_children as usize) {
            self.seats[moved.index()].in_children = in_children;
        } else if family.children.is_empty() {
            *family = Family::default();
            self.vacant.extend(self.seats[parent.index()].below.take());
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.families.iter().flat_map(|family| family.children.iter().copied())
    }

    #[inline]
    fn family_of(&self, node: NodeId) -> Option<usize> {
        if node == NodeId::ROOT { Some(0) } else { Some(self.seats[node.index()].below?.get() as usize) }
    }

    #[inline]
    pub fn heaps(&self, parent: NodeId) -> &[Heap<K>] {
        self.family_of(parent).map_or(&[], |family| &self.families[family].heaps)
    }

    #[inline]
    pub fn is_leaf(&self, node: NodeId) -> bool {
        self.family_of(node).is_none()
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
        let heap = self.families[seat.above as usize].heaps.iter().find(|heap| heap.lanes == seat.lanes)?;
        Some((seat.lanes, heap.entries[seat.in_heap as usize]))
    }

    /// The first leaf in any of `lanes`. This is all that most walks need, and it writes nothing down.
    #[inline]
    pub fn first(
        &mut self,
        facts: &Facts,
        lanes: Lanes,
        stamp: (u64, Time),
        key: impl Fn(NodeId) -> K,
    ) -> Option<NodeId> {
        let mut node = NodeId::ROOT;
        while let Some(family) = self.family_of(node) {
            if self.families[family].stamp != Some(stamp) {
                self.rebuild(facts, family, stamp, &key);
            }
            let heaps = self.families[family].heaps.iter().filter(|heap| heap.lanes.meet(lanes));
            let tops = heaps.filter_map(|heap| heap.entries.first());
            node = tops.reduce(|best, top| if top.before(best) { top } else { best })?.node;
        }
        Some(node)
    }

    /// Puts a node in its parent's heap for `lanes`, or with no key in none. Says whether a heap filled or emptied.
    #[inline]
    pub fn file(&mut self, node: NodeId, lanes: Lanes, key: Option<K>, grants: u64) -> bool {
        let seat = self.seats[node.index()];
        let entry = key.map(|key| Entry { key, grants, rank: seat.rank, node });
        let heaps = &mut self.families[seat.above as usize].heaps;
        if seat.lanes != lanes {
            return self.refile(node, lanes, entry);
        }
        if let Some((heap, entry)) = heaps.iter_mut().find(|heap| heap.lanes == lanes).zip(entry) {
            settle(&mut heap.entries, &mut self.seats, seat.in_heap as usize, 0, entry);
        }
        false
    }

    #[inline(never)]
    fn refile(&mut self, node: NodeId, lanes: Lanes, entry: Option<Entry<K>>) -> bool {
        let seat = self.seats[node.index()];
        let (heaps, mut changed) = (&mut self.families[seat.above as usize].heaps, false);
        if let Some(Heap { entries, .. }) = heaps.iter_mut().find(|heap| heap.lanes == seat.lanes) {
            if let Some(last) = entries.pop().filter(|last| last.node != node) {
                settle(entries, &mut self.seats, seat.in_heap as usize, 0, last);
            }
            changed = entries.is_empty();
        }
        self.seats[node.index()].lanes = lanes;
        if let Some(entry) = entry {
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
        if let Some(family) =
            self.family_of(parent).filter(|&family| self.families[family].stamp != Some(stamp))
        {
            self.rebuild(facts, family, stamp, &key);
        }
    }

    #[inline(never)]
    fn rebuild(&mut self, facts: &Facts, family: usize, stamp: (u64, Time), key: &impl Fn(NodeId) -> K) {
        let family = &mut self.families[family];
        if family.stamp.replace(stamp).is_none() {
            family.children.sort_by_key(|&child| facts[child].name.as_str());
            for (place, child) in (0..).zip(&family.children) {
                let seat = &mut self.seats[child.index()];
                (seat.rank, seat.in_children) = (place, place);
            }
        }
        for Heap { entries, .. } in &mut family.heaps {
            for entry in entries.iter_mut() {
                (entry.key, entry.rank) = (key(entry.node), self.seats[entry.node.index()].rank);
            }
            // Time and totals move all keys alike, so few entries are out of place.
            for place in (0..entries.len() / 2).rev() {
                let entry = entries[place];
                if entries[2 * place + 1..].iter().take(2).any(|below| below.before(&entry)) {
                    settle(entries, &mut self.seats, place, place, entry);
                }
            }
        }
    }
}

/// The heap for `lanes`. An empty one is reused, so there are never more than were in use at once.
fn heap_for<K>(heaps: &mut SmallVec<[Heap<K>; 1]>, lanes: Lanes) -> &mut Vec<Entry<K>> {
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
#[inline(always)]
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

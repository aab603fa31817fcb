//! Each node's eligible children, in trees of summed weights.
//!
//! Children with the same lanes share an urn, so a draw never meets a node that it must not give.

use allocator_api::{Facts, Lanes, NodeId};

/// Scales a weight so that no sum of them overflows. Weights below 10^-298 all count as that.
fn scaled(weight: f64) -> f64 {
    (weight / (1u64 << 32) as f64).max(f64::MIN_POSITIVE)
}

/// A complete binary tree: branch 1 is the root, branch `b` holds `2b` and `2b + 1`, and the second half are nodes.
pub struct Urn {
    pub lanes: Lanes,
    nodes: Vec<NodeId>,
    /// Each is added up anew from its two halves, so rounding errors do not build up.
    sums: Vec<f64>,
}

impl Urn {
    pub const ROOT: usize = 1;

    pub fn total(&self) -> f64 {
        self.sum(Self::ROOT)
    }

    pub fn sum(&self, branch: usize) -> f64 {
        self.sums[branch]
    }

    /// The node at a branch that does not fork.
    pub fn node(&self, branch: usize) -> Option<NodeId> {
        branch.checked_sub(self.capacity()).map(|slot| self.nodes[slot])
    }

    fn capacity(&self) -> usize {
        self.sums.len() / 2
    }

    fn set(&mut self, slot: usize, weight: f64) {
        let mut branch = self.capacity() + slot;
        let mut sum = weight;
        while branch > Self::ROOT {
            self.sums[branch] = sum;
            sum += self.sums[branch ^ 1];
            branch /= 2;
        }
        self.sums[Self::ROOT] = sum;
    }

    fn push(&mut self, node: NodeId, weight: f64) -> usize {
        let slot = self.nodes.len();
        if slot == self.capacity() {
            let mut sums = vec![0.0; 4 * slot];
            sums[2 * slot..3 * slot].copy_from_slice(&self.sums[slot..]);
            for branch in (Self::ROOT..2 * slot).rev() {
                sums[branch] = sums[2 * branch] + sums[2 * branch + 1];
            }
            self.sums = sums;
        }
        self.nodes.push(node);
        self.set(slot, weight);
        slot
    }

    /// Returns the node that has moved into the slot.
    fn swap_remove(&mut self, slot: usize) -> Option<NodeId> {
        let last = self.nodes.len() - 1;
        self.set(slot, self.sums[self.capacity() + last]);
        self.set(last, 0.0);
        self.nodes.swap_remove(slot);
        self.nodes.get(slot).copied()
    }
}

/// Where a node is filed.
#[derive(Clone, Copy, Default)]
struct Seat {
    /// Its own and its descendants'. With none it is in no urn.
    lanes: Lanes,
    weight: f64,
    urn: usize,
    slot: usize,
}

pub struct Urns {
    seats: Vec<Seat>,
    by_parent: Vec<Vec<Urn>>,
}

impl Urns {
    pub fn new() -> Self {
        Self { seats: vec![Seat::default()], by_parent: vec![Vec::new()] }
    }

    pub fn make_room(&mut self, node: NodeId) {
        let len = self.seats.len().max(node.index() + 1);
        self.seats.resize_with(len, Seat::default);
        self.by_parent.resize_with(len, Vec::new);
        self.by_parent[node.index()].clear();
    }

    /// The urns of a node's children. An empty one has no lanes.
    pub fn of(&self, parent: NodeId) -> &[Urn] {
        &self.by_parent[parent.index()]
    }

    /// The lanes at or under a node other than the root.
    pub fn lanes(&self, node: NodeId) -> Lanes {
        self.seats[node.index()].lanes
    }

    /// The weight of an eligible node, on the urns' scale.
    pub fn weight(&self, node: NodeId) -> f64 {
        self.seats[node.index()].weight
    }

    /// Brings a node's place up to date, and its ancestors' if its lanes have changed.
    pub fn refile(&mut self, facts: &Facts, changed: NodeId) {
        for node in facts.path(changed) {
            let (parent, weight) = (facts[node].parent, scaled(facts[node].weight));
            let lanes = self.of(node).iter().fold(facts[node].lanes, |lanes, urn| lanes | urn.lanes);
            let seat = &mut self.seats[node.index()];
            if seat.lanes == lanes {
                if lanes != Lanes::NONE && seat.weight != weight {
                    seat.weight = weight;
                    self.by_parent[parent.index()][seat.urn].set(seat.slot, weight);
                }
                return;
            }
            self.take_out(node, parent);
            self.put_in(node, parent, lanes, weight);
        }
    }

    fn take_out(&mut self, node: NodeId, parent: NodeId) {
        let seat = std::mem::take(&mut self.seats[node.index()]);
        if seat.lanes == Lanes::NONE {
            return;
        }
        let urn = &mut self.by_parent[parent.index()][seat.urn];
        if let Some(moved) = urn.swap_remove(seat.slot) {
            self.seats[moved.index()].slot = seat.slot;
        }
        if urn.nodes.is_empty() {
            urn.lanes = Lanes::NONE;
        }
    }

    fn put_in(&mut self, node: NodeId, parent: NodeId, lanes: Lanes, weight: f64) {
        if lanes == Lanes::NONE {
            return;
        }
        let urns = &mut self.by_parent[parent.index()];
        let with = |lanes| urns.iter().position(|urn| urn.lanes == lanes);
        let urn = with(lanes).or_else(|| with(Lanes::NONE)).unwrap_or_else(|| {
            urns.push(Urn { lanes, nodes: Vec::new(), sums: vec![0.0; 2] });
            urns.len() - 1
        });
        urns[urn].lanes = lanes;
        self.seats[node.index()] = Seat { lanes, weight, urn, slot: urns[urn].push(node, weight) };
    }
}

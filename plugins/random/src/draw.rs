//! One walk, as a race that is run only as far as it is watched.
//!
//! Give each leaf an exponential finishing time whose rate is its chance: the order of finishing is then a weighted
//! draw without replacement. A set of leaves first finishes at the rate of their sum, and which of them does so is a
//! plain weighted draw. So each node costs one descent, O(depth · log n), and the sets that it passes by race on.
//!
//! Most walks end within a few nodes, so these are drawn with replacement, which needs no race. Passing over repeats
//! leaves the chances the same, and the race starts at the first repeat.

use std::collections::BinaryHeap;

use allocator_api::{Facts, Lanes, NodeId, Walk};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::urns::{Urn, Urns};

/// The most nodes that are drawn before the race.
const MOST_EARLY: usize = 16;

/// Some of the walk's leaves, none of which has been given.
#[derive(Clone, Copy)]
struct Part {
    place: Place,
    /// The lanes of the scopes above it.
    lanes: Lanes,
    /// The sum of its leaves' chances.
    chance: f64,
}

#[derive(Clone, Copy)]
enum Place {
    Node(NodeId),
    Branch { parent: NodeId, urn: usize, branch: usize },
}

/// A step on the way down to a scope that has eligible nodes, with the scope's lanes if it is the last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Step {
    parent: NodeId,
    node: NodeId,
    lanes: Lanes,
}

pub struct Draw {
    rng: Pcg64Mcg,
    steps: Vec<Step>,
    whole: Part,
    /// The nodes that were drawn before the race.
    early: Vec<NodeId>,
    racing: bool,
    parts: Vec<Part>,
    /// How many parts have been given a time. Most walks end after one node, so the rest get theirs only on return.
    timed: usize,
    /// The complemented bits of a finishing time, so that the earliest is on top, and the part's index.
    race: BinaryHeap<(u64, usize)>,
    now: f64,
}

impl Draw {
    pub fn new() -> Self {
        let (steps, early, parts, race) = Default::default();
        let whole = Part { place: Place::Node(NodeId::ROOT), lanes: Lanes::NONE, chance: 1.0 };
        Self { rng: Pcg64Mcg::new(0), steps, whole, early, racing: false, parts, timed: 0, race, now: 0.0 }
    }

    pub fn begin(&mut self, urns: &Urns, facts: &Facts, walk: &Walk) {
        let mut everywhere = Lanes::NONE;
        self.steps.clear();
        for scope in walk.scopes() {
            if scope.node == NodeId::ROOT {
                everywhere |= scope.lanes;
            } else if urns.lanes(scope.node).meet(scope.lanes) {
                self.steps.extend(facts.path(scope.node).map(|node| {
                    let lanes = if node == scope.node { scope.lanes } else { Lanes::NONE };
                    Step { parent: facts[node].parent, node, lanes }
                }));
            }
        }
        if self.steps.len() > 1 {
            self.steps.sort_unstable();
            self.steps
                .dedup_by(|next, last| (next.node == last.node).then(|| last.lanes |= next.lanes).is_some());
        }
        self.rng = Pcg64Mcg::seed_from_u64(walk.seed);
        (self.whole.lanes, self.racing) = (everywhere, false);
        self.early.clear();
    }

    pub fn next(&mut self, urns: &Urns) -> Option<NodeId> {
        if !self.racing {
            self.parts.clear();
            let node = self.descend::<false>(urns, self.whole)?;
            if !self.early.contains(&node) {
                self.early.push(node);
                if self.early.len() == MOST_EARLY {
                    self.start_race();
                }
                return Some(node);
            }
            self.start_race();
        }
        loop {
            let part = self.first_to_finish()?;
            let node = self.descend::<true>(urns, part)?;
            if !self.early.contains(&node) {
                return Some(node);
            }
        }
    }

    fn start_race(&mut self) {
        self.parts.clear();
        self.parts.push(self.whole);
        self.race.clear();
        (self.racing, self.timed, self.now) = (true, 0, 0.0);
    }

    /// Draws a leaf of `part`. The sets that it passes by join the race if they are `NOTED`.
    fn descend<const NOTED: bool>(&mut self, urns: &Urns, mut part: Part) -> Option<NodeId> {
        loop {
            part = match part.place {
                Place::Branch { parent, urn, branch } => {
                    self.draw_from_urn::<NOTED>(urns, part, parent, urn, branch)
                }
                Place::Node(node) => match self.draw_among_children(urns, part, node) {
                    Some(child) => child,
                    None => return (node != NodeId::ROOT).then_some(node),
                },
            };
        }
    }

    fn first_to_finish(&mut self) -> Option<Part> {
        for (index, part) in self.parts.iter().enumerate().skip(self.timed) {
            let wait = -(1.0 - self.rng.random::<f64>()).ln() / part.chance.max(f64::MIN_POSITIVE);
            self.race.push((!(self.now + wait).to_bits(), index));
        }
        self.timed = self.parts.len();
        let (time, index) = self.race.pop()?;
        self.now = f64::from_bits(!time);
        Some(self.parts[index])
    }

    /// Splits a node into its urns and the children that lead to a scope, and draws one. A leaf has neither.
    fn draw_among_children(&mut self, urns: &Urns, part: Part, parent: NodeId) -> Option<Part> {
        let start = self.parts.len();
        let lanes = part.lanes;
        for (index, urn) in urns.of(parent).iter().enumerate().filter(|(_, urn)| urn.lanes.meet(lanes)) {
            let place = Place::Branch { parent, urn: index, branch: Urn::ROOT };
            self.parts.push(Part { place, lanes, chance: urn.total() });
        }
        let steps = self.steps[self.steps.partition_point(|step| step.parent < parent)..].iter();
        for step in steps.take_while(|step| step.parent == parent) {
            if !urns.lanes(step.node).meet(lanes) {
                let (place, chance) = (Place::Node(step.node), urns.weight(step.node));
                self.parts.push(Part { place, lanes: lanes | step.lanes, chance });
            }
        }
        let choices = &mut self.parts[start..];
        let mut chosen = choices.len().checked_sub(1)?;
        let total: f64 = choices.iter().map(|choice| choice.chance).sum();
        let mut point = self.rng.random::<f64>() * total;
        for (index, choice) in choices.iter_mut().enumerate() {
            if (0.0..choice.chance).contains(&point) {
                chosen = index;
            }
            point -= choice.chance;
            choice.chance = part.chance * (choice.chance / total);
        }
        Some(self.parts.swap_remove(start + chosen))
    }

    /// Goes down from a branch to one of its nodes.
    fn draw_from_urn<const NOTED: bool>(
        &mut self,
        urns: &Urns,
        part: Part,
        parent: NodeId,
        urn: usize,
        top: usize,
    ) -> Part {
        let tree = &urns.of(parent)[urn];
        let chance = |branch| part.chance * (tree.sum(branch) / tree.sum(top));
        let mut point = self.rng.random::<f64>() * tree.sum(top);
        let mut branch = top;
        loop {
            if let Some(node) = tree.node(branch) {
                let step = self.steps.binary_search_by_key(&(parent, node), |step| (step.parent, step.node));
                let lanes = part.lanes | step.map_or(Lanes::NONE, |place| self.steps[place].lanes);
                return Part { place: Place::Node(node), lanes, chance: chance(branch) };
            }
            // Only a right half can be empty, and rounding must not lead into it.
            let left = tree.sum(2 * branch);
            let right = (point >= left) & (tree.sum(2 * branch + 1) > 0.0);
            point -= left * f64::from(right);
            branch = 2 * branch + usize::from(right);
            if NOTED && tree.sum(branch ^ 1) > 0.0 {
                let place = Place::Branch { parent, urn, branch: branch ^ 1 };
                self.parts.push(Part { place, lanes: part.lanes, chance: chance(branch ^ 1) });
            }
        }
    }
}

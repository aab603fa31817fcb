//! A sorter, and the facts that the host keeps for it.
//!
//! The facts belong to the host. An instance can be dropped and another told them at any time, which is all that a
//! swap or a fallback is.

mod demand;
mod instance;
mod shadows;
mod walk;

use std::collections::BTreeSet;
use std::sync::Arc;

use allocator_api::abi::SorterObject;
use allocator_api::{Facts, Lanes, Node, NodeId};
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::amounts::Amounts;
use crate::context::{Context, answer};
pub use demand::Oldest;
pub use instance::Source;
use instance::Standing;
pub use shadows::ShadowStatus;
use shadows::Shadows;
use walk::Progress;
pub use walk::Scopes;

/// The host's own notes on a node.
#[derive(Clone, Copy, Default)]
struct Mark<T> {
    /// The role or member that it stands for.
    subject: T,
    live: bool,
    changed: bool,
    /// The last walk that gave it.
    given: u64,
}

/// How many nodes have exactly these lanes. With one, the exclusive or of their ids is its id.
struct Tally {
    lanes: Lanes,
    count: u32,
    ids: u32,
}

/// In this order, so that a role with one framework touches little of it.
#[repr(C)]
pub struct Ranking<T> {
    tallies: SmallVec<[Tally; 1]>,
    nodes: Vec<Node>,
    marks: Vec<Mark<T>>,
    shadows: Option<Box<Shadows>>,
    sorter: Option<SorterObject>,
    /// The nodes whose changes the sorter has not heard of.
    changed: SmallVec<[NodeId; 4]>,
    source: Arc<Source>,
    standing: Standing,
    walk: Progress,
    vacant: Vec<NodeId>,
    /// For each parent, its children that have untried jobs, by arrival.
    queues: HashMap<NodeId, BTreeSet<(u64, NodeId)>>,
}

impl<T: Copy + Default> Ranking<T> {
    pub fn new(source: Arc<Source>) -> Self {
        let (mut nodes, mut marks) = (Vec::with_capacity(2), Vec::with_capacity(2));
        nodes.push(Node::new("", NodeId::ROOT));
        marks.push(Mark::default());
        let (vacant, changed, tallies, queues, walk) = Default::default();
        Self {
            source,
            standing: Standing::Idle,
            sorter: None,
            nodes,
            marks,
            vacant,
            changed,
            tallies,
            queues,
            walk,
            shadows: None,
        }
    }

    #[inline]
    pub fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node.index()]
    }

    /// How many nodes there are.
    pub fn len(&self) -> usize {
        self.nodes.len() - self.vacant.len() - 1
    }

    pub fn subjects(&self) -> impl Iterator<Item = T> {
        self.marks.iter().filter(|mark| mark.live).map(|mark| mark.subject)
    }

    /// Adds a node that is eligible for nothing.
    pub fn join(&mut self, context: &mut Context, subject: T, mut node: Node) -> NodeId {
        Amounts::default().add_to(&mut node.held);
        let mark = Mark { subject, live: true, changed: false, given: 0 };
        let id = self.vacant.pop().unwrap_or(NodeId(self.nodes.len() as u32));
        if id.index() == self.nodes.len() {
            self.nodes.push(node);
            self.marks.push(mark);
        } else {
            (self.nodes[id.index()], self.marks[id.index()]) = (node, mark);
        }
        self.tell(context, |sorter, facts| answer(sorter.join(facts, id)));
        self.join_shadows(context, id);
        if self.source.is_needed_by(self.len()) {
            self.wake(context);
        }
        id
    }

    /// Removes a node that has no children and holds nothing.
    pub fn leave(&mut self, context: &mut Context, node: NodeId) {
        self.set_lanes(node, Lanes::NONE);
        self.flush(context);
        self.tell(context, |sorter, facts| answer(sorter.leave(facts, node)));
        self.leave_shadows(context, node);
        self.marks[node.index()].live = false;
        self.queues.remove(&node);
        self.vacant.push(node);
    }

    /// Gives a leaf a child, `<name>/.`, that takes over what the leaf stood for.
    pub fn split(&mut self, context: &mut Context, leaf: NodeId, grants: (u64, u64)) -> NodeId {
        let old = self.node(leaf);
        let (lanes, held, demand, attributes) =
            (old.lanes, old.held.clone(), old.demand.clone(), old.attributes.clone());
        let blank = Node::new(&format!("{}/.", old.name), leaf);
        let node = Node { held, demand, attributes, grants: grants.0, last_grant: grants.1, ..blank };
        let arrival = node.demand.arrival;
        self.set_lanes(leaf, Lanes::NONE);
        self.flush(context);
        self.flush_shadows(context);
        let child = self.join(context, self.marks[leaf.index()].subject, node);
        self.requeue(child, u64::MAX, arrival);
        self.set_lanes(child, lanes);
        child
    }

    /// Undoes a split, once that child is the only one.
    pub fn merge(&mut self, context: &mut Context, child: NodeId) {
        let node = self.edit(child);
        let (parent, lanes) = (node.parent, node.lanes);
        (node.held, node.demand) = Default::default();
        self.leave(context, child);
        self.queues.remove(&parent);
        self.set_lanes(parent, lanes);
    }

    /// A node, to change anything but its lanes and sums.
    #[inline]
    pub fn edit(&mut self, node: NodeId) -> &mut Node {
        if self.sorter.is_some() && !std::mem::replace(&mut self.marks[node.index()].changed, true) {
            self.changed.push(node);
        }
        if let Some(shadows) = &mut self.shadows {
            shadows.changed.insert(node);
        }
        &mut self.nodes[node.index()]
    }

    #[inline]
    fn edit_path(&mut self, mut node: NodeId, change: impl Fn(&mut Node)) {
        while node != NodeId::ROOT {
            let facts = self.edit(node);
            change(facts);
            node = facts.parent;
        }
    }

    /// Adds `amounts`, which may be negative, to what a node and its ancestors hold. `grant` numbers a grant.
    #[inline]
    pub fn hold(&mut self, node: NodeId, amounts: &Amounts, grant: Option<u64>) {
        self.edit_path(node, |node| {
            amounts.add_to(&mut node.held);
            if let Some(number) = grant {
                (node.grants, node.last_grant) = (node.grants + 1, number);
            }
        });
    }

    #[inline]
    pub fn set_lanes(&mut self, node: NodeId, lanes: Lanes) {
        let old = self.node(node).lanes;
        if old == lanes {
            return;
        }
        self.edit(node).lanes = lanes;
        if let Some(place) = self.tallies.iter().position(|tally| tally.lanes == old) {
            let tally = &mut self.tallies[place];
            (tally.count, tally.ids) = (tally.count - 1, tally.ids ^ node.0);
            if tally.count == 0 {
                self.tallies.swap_remove(place);
            }
        }
        match self.tallies.iter_mut().find(|tally| tally.lanes == lanes) {
            Some(tally) => (tally.count, tally.ids) = (tally.count + 1, tally.ids ^ node.0),
            None if lanes == Lanes::NONE => {}
            None => self.tallies.push(Tally { lanes, count: 1, ids: node.0 }),
        }
    }

    /// Whether any node is in one of `lanes`.
    #[inline]
    pub fn any(&self, lanes: Lanes) -> bool {
        self.tallies.iter().any(|tally| tally.lanes.meet(lanes))
    }

    /// Tells the sorter what has changed.
    #[inline]
    pub fn flush(&mut self, context: &mut Context) {
        if self.changed.is_empty() {
            return;
        }
        self.changed.iter().for_each(|node| self.marks[node.index()].changed = false);
        let (facts, changed) = (Facts::new(&context.cluster, &self.nodes), self.changed.as_slice());
        let told =
            self.sorter.as_mut().map_or(Ok(()), |sorter| answer(sorter.update(&facts, changed.into())));
        self.changed.clear();
        if let Err(message) = told {
            self.fall_back(context, message);
        }
    }

    /// Flushes if the sorter must hear of changes as they happen.
    #[inline]
    pub fn keep_history(&mut self, context: &mut Context) {
        if self.source.needs.history {
            self.flush(context);
        }
        self.flush_shadows(context);
    }

    /// Calls the sorter, if there is one. One that fails is replaced.
    #[inline]
    fn tell<R>(
        &mut self,
        context: &mut Context,
        call: impl FnOnce(&mut SorterObject, &Facts) -> Result<R, String>,
    ) -> Option<R> {
        let result = call(self.sorter.as_mut()?, &Facts::new(&context.cluster, &self.nodes));
        result.map_err(|message| self.fall_back(context, message)).ok()
    }
}

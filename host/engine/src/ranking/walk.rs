//! Walks a sorter, and checks each of its answers.

use allocator_api::{Facts, Lanes, NodeId, Scope, Walk};
use rand::RngExt;
use smallvec::SmallVec;

use super::Ranking;
use crate::context::{Context, answer};

pub type Scopes = SmallVec<[Scope; 2]>;

#[derive(Default)]
#[repr(C)]
pub(super) struct Progress {
    from: From,
    pub number: u64,
    pub scopes: Scopes,
    seed: u64,
    /// How many of the nodes that the root's scopes admit have not been given. Those of subtrees are not counted.
    due: u32,
    everywhere: Lanes,
}

impl Progress {
    /// Whether it is the sorter's to say who goes first.
    pub fn has_choice(&self) -> bool {
        matches!(self.from, From::Sorter)
    }
}

/// Where the rest of a walk comes from.
#[derive(Default)]
enum From {
    #[default]
    Nowhere,
    Only(NodeId),
    /// The sorter, which has yet to be told of the walk.
    Start,
    Sorter,
    /// A list, last first.
    List(Vec<NodeId>),
}

impl<T: Copy + Default> Ranking<T> {
    /// Starts a walk over the nodes in any of `lanes`.
    #[inline]
    pub fn begin_all(&mut self, context: &mut Context, lanes: Lanes) {
        let (due, ids) = self.tally(lanes);
        self.walk.from = match due {
            0 => From::Nowhere,
            1 => From::Only(NodeId(ids)),
            _ => self.begin_sorted(context, &[Scope { node: NodeId::ROOT, lanes }], lanes, due),
        };
    }

    /// Starts a walk. The facts must not change while the caller uses it.
    #[inline]
    pub fn begin(&mut self, context: &mut Context, scopes: &[Scope]) {
        if let &[Scope { node: NodeId::ROOT, lanes }] = scopes {
            return self.begin_all(context, lanes);
        }
        let roots = scopes.iter().filter(|scope| scope.node == NodeId::ROOT);
        let everywhere = roots.fold(Lanes::NONE, |lanes, scope| lanes | scope.lanes);
        self.walk.from = self.begin_sorted(context, scopes, everywhere, self.tally(everywhere).0);
    }

    /// How many nodes are in any of `lanes`, and the exclusive or of their ids.
    #[inline]
    fn tally(&self, lanes: Lanes) -> (u32, u32) {
        let tallies = self.tallies.iter().filter(|tally| tally.lanes.meet(lanes));
        tallies.fold((0, 0), |(count, ids), tally| (count + tally.count, ids ^ tally.ids))
    }

    #[inline]
    fn begin_sorted(&mut self, context: &mut Context, scopes: &[Scope], everywhere: Lanes, due: u32) -> From {
        self.wake(context);
        self.flush(context);
        let walk = &mut self.walk;
        (walk.number, walk.due, walk.everywhere) = (walk.number + 1, due, everywhere);
        walk.seed = if self.source.needs.seed { context.chance.random() } else { 0 };
        if *walk.scopes != *scopes {
            walk.scopes = scopes.into();
        }
        From::Start
    }

    /// The best subject that the walk has not given yet.
    #[inline]
    pub fn next(&mut self, context: &mut Context) -> Option<T> {
        let node = match &mut self.walk.from {
            From::Nowhere => None,
            &mut From::Only(node) => {
                self.walk.from = From::Nowhere;
                Some(node)
            }
            From::List(nodes) => nodes.pop(),
            From::Start | From::Sorter => {
                self.ask(context).unwrap_or_else(|fault| self.recover(context, fault))
            }
        };
        node.map(|node| self.marks[node.index()].subject)
    }

    /// The sorter's next node, checked. The error is what it did wrong, if there is a sorter at all.
    #[inline]
    fn ask(&mut self, context: &Context) -> Result<Option<NodeId>, Option<String>> {
        let sorter = self.sorter.as_mut().ok_or(None)?;
        let facts = Facts::new(&context.cluster, &self.nodes);
        let progress = &mut self.walk;
        let walk = Walk::new(&progress.scopes, progress.seed);
        if matches!(progress.from, From::Start) {
            answer(sorter.begin(&facts, &walk))?;
            progress.from = From::Sorter;
        }
        let Some(node) = answer(sorter.next(&facts))?.into_option() else {
            progress.from = From::Nowhere;
            let missed = |scope: &Scope| {
                scope.lanes.meet(facts[scope.node].lanes)
                    && self.marks[scope.node.index()].given != progress.number
            };
            let left = progress.due.max(progress.scopes.iter().any(missed).into());
            return if left == 0 { Ok(None) } else { Err(Some(omitted(left))) };
        };
        let mark = self.marks.get_mut(node.index()).filter(|mark| mark.live);
        let mark = mark.ok_or_else(|| format!("gave node {}, which is unknown", node.0))?;
        let counted = facts[node].lanes.meet(progress.everywhere);
        if !counted && !walk.admits(&facts, node) {
            return Err(Some(format!("gave {}, which is not eligible", facts[node].name)));
        }
        if std::mem::replace(&mut mark.given, progress.number) == progress.number {
            return Err(Some(format!("gave {} twice in one walk", facts[node].name)));
        }
        progress.due -= u32::from(counted);
        Ok(Some(node))
    }

    /// Replaces a sorter that failed, and takes the rest of the walk from its successor.
    #[cold]
    fn recover(&mut self, context: &mut Context, mut fault: Option<String>) -> Option<NodeId> {
        let facts = Facts::new(&context.cluster, &self.nodes);
        let eligible: Vec<_> = Walk::new(&self.walk.scopes, 0).eligible(&facts).collect();
        let given: Vec<_> = self.marks.iter().map(|mark| mark.given == self.walk.number).collect();
        let due = eligible.iter().filter(|&&node| self.node(node).lanes.meet(self.walk.everywhere)).count();
        let mut rest = eligible;
        while let Some(message) = fault.take() {
            self.fall_back(context, message);
            (self.walk.number, self.walk.due, self.walk.from) =
                (self.walk.number + 1, due as u32, From::Start);
            match std::iter::from_fn(|| self.ask(context).transpose()).collect() {
                Ok(order) => rest = order,
                Err(next) => fault = next,
            }
        }
        rest.retain(|node| !given[node.index()]);
        rest.reverse();
        let node = rest.pop();
        self.walk.from = From::List(rest);
        node
    }
}

#[cold]
fn omitted(count: u32) -> String {
    format!("ended a walk with {count} eligible node{} left", if count == 1 { "" } else { "s" })
}

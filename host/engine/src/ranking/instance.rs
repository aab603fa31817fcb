//! Starting, swapping and replacing a ranking's sorter.

use std::sync::Arc;

use allocator_api::abi::SorterObject;
use allocator_api::{Facts, Gauge, Needs, NodeId};

use super::Ranking;
use crate::answers::{MAX_SAVED_BYTES, check_gauges, clip};
use crate::context::{Context, answer};
use crate::{Factory, Fault, Seat};

/// Where the sorters of one seat come from.
pub struct Source {
    seat: Seat,
    pub chosen: Factory<SorterObject>,
    pub fallback: Factory<SorterObject>,
    /// What either needs.
    pub needs: Needs,
}

impl Source {
    pub fn new(
        seat: Seat,
        chosen: Factory<SorterObject>,
        fallback: Factory<SorterObject>,
    ) -> Result<Arc<Self>, Fault> {
        let ask = |factory: &Factory<SorterObject>| {
            let needs = factory.build().and_then(|mut sorter| answer(sorter.needs()));
            needs.map_err(|message| Fault { seat, plugin: factory.name().into(), message })
        };
        let (a, b) = (ask(&chosen)?, ask(&fallback)?);
        let needs =
            Needs { demand: a.demand | b.demand, seed: a.seed | b.seed, history: a.history | b.history };
        Ok(Arc::new(Self { seat, chosen, fallback, needs }))
    }

    /// Most roles have one framework, and then there is nothing to sort.
    pub(super) fn is_needed_by(&self, nodes: usize) -> bool {
        self.seat == Seat::RoleSorter || nodes > 1 || self.needs.history
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// No sorter has been needed yet.
    Idle,
    Chosen,
    Fallback,
    /// The fallback failed too, so nodes go by id.
    Unsorted,
}

impl<T: Copy + Default> Ranking<T> {
    /// The name of the sorter at work, unless none is left.
    pub fn sorter_name(&self) -> Option<&str> {
        match self.standing {
            Standing::Idle | Standing::Chosen => Some(self.source.chosen.name()),
            Standing::Fallback => Some(self.source.fallback.name()),
            Standing::Unsorted => None,
        }
    }

    /// A new instance that has been told all the facts.
    pub(super) fn start(
        &self,
        context: &mut Context,
        factory: &Factory<SorterObject>,
        saved: &[u8],
    ) -> Result<SorterObject, String> {
        let mut sorter = factory.build()?;
        answer(sorter.needs())?;
        if !saved.is_empty() {
            // Declining a memory is no fault, but a panic is. Either way a fresh instance may well work.
            let restored = answer(sorter.restore(saved.into()))
                .map_err(|message| context.record(self.source.seat, factory.name(), message));
            if !restored.is_ok_and(|restored| restored.is_ok()) {
                return self.start(context, factory, &[]);
            }
        }
        let facts = Facts::new(&context.cluster, &self.nodes);
        let mut nodes: Vec<_> =
            facts.nodes().map(|(id, _)| id).filter(|id| self.marks[id.index()].live).collect();
        nodes.sort_by_cached_key(|&id| facts.path(id).count());
        nodes.into_iter().try_for_each(|id| answer(sorter.join(&facts, id)))?;
        Ok(sorter)
    }

    #[inline]
    pub(super) fn wake(&mut self, context: &mut Context) {
        if self.standing == Standing::Idle {
            self.standing = Standing::Chosen;
            self.restart(context, &self.source.chosen.clone());
        }
    }

    #[cold]
    pub(super) fn fall_back(&mut self, context: &mut Context, message: String) {
        context.record(self.source.seat, self.sorter_name().unwrap_or_default(), message);
        self.sorter = None;
        if self.standing == Standing::Chosen {
            self.standing = Standing::Fallback;
            self.restart(context, &self.source.fallback.clone());
        } else {
            self.standing = Standing::Unsorted;
        }
    }

    #[cold]
    fn restart(&mut self, context: &mut Context, factory: &Factory<SorterObject>) {
        match self.start(context, factory, &[]) {
            Ok(sorter) => self.sorter = Some(sorter),
            Err(message) => self.fall_back(context, message),
        }
    }

    /// The sorter's memory; empty if it has none.
    pub fn save(&mut self, context: &mut Context) -> Vec<u8> {
        self.flush(context);
        let save = |sorter: &mut SorterObject, facts: &Facts| match answer(sorter.save(facts))? {
            saved if saved.len() > MAX_SAVED_BYTES => {
                Err(format!("saved more than {} MiB", MAX_SAVED_BYTES >> 20))
            }
            saved => Ok(saved.into_vec()),
        };
        self.tell(context, save).unwrap_or_default()
    }

    /// The sorter's name and memory, if it has one.
    pub fn memory(&mut self, context: &mut Context) -> Option<(String, Vec<u8>)> {
        let saved = Some(self.save(context)).filter(|saved| !saved.is_empty())?;
        Some((self.sorter_name()?.into(), saved))
    }

    /// The first half of a swap, which may fail and changes nothing.
    pub fn prepare(
        &mut self,
        context: &mut Context,
        source: &Source,
        saved: Option<&Vec<u8>>,
    ) -> Result<Option<SorterObject>, Fault> {
        self.flush(context);
        let saved = saved.map_or(&[][..], Vec::as_slice);
        let sorter = source.is_needed_by(self.len()).then(|| self.start(context, &source.chosen, saved));
        sorter.transpose().map_err(|message| Fault {
            seat: source.seat,
            plugin: source.chosen.name().into(),
            message: clip(&message),
        })
    }

    /// The second half of a swap.
    pub fn install(&mut self, source: Arc<Source>, sorter: Option<SorterObject>) {
        self.standing = if sorter.is_some() { Standing::Chosen } else { Standing::Idle };
        (self.source, self.sorter) = (source, sorter);
    }

    /// Runs `look` on a copy of the sorter, so that the one at work draws and hears what it would have anyway.
    pub fn with_copy<R>(
        &mut self,
        context: &mut Context,
        look: impl FnOnce(&mut Self, &mut Context) -> R,
    ) -> R {
        let saved = if self.source.needs.history { self.save(context) } else { Vec::new() };
        let (standing, chance) = (self.standing, context.chance.clone());
        let factory = if standing == Standing::Chosen { &self.source.chosen } else { &self.source.fallback };
        let copy = self.sorter.as_ref().map(|_| self.start(context, factory, &saved));
        let copy = copy.and_then(|copy| copy.map_err(|message| self.fall_back(context, message)).ok());
        let Some(copy) = copy else { return look(self, context) };
        let (live, unheard) = (self.sorter.replace(copy), std::mem::take(&mut self.changed));
        let seen = look(self, context);
        (self.changed, context.chance) = (unheard, chance);
        // A fault of the copy is the plugin's, and has brought in the fallback.
        if self.standing == standing {
            self.sorter = live;
        }
        seen
    }

    /// The sorter's reason for a node's place.
    pub fn explain(&mut self, context: &mut Context, node: NodeId) -> String {
        self.flush(context);
        self.tell(context, |sorter, facts| answer(sorter.explain(facts, node)))
            .map(|words| clip(&words))
            .unwrap_or_default()
    }

    /// The sorter's gauges, each about the root or a node that is there. One with no finite value is left out.
    pub fn gauges(&mut self, context: &mut Context) -> Vec<Gauge> {
        self.flush(context);
        let mut gauges = self
            .tell(context, |sorter, facts| answer(sorter.gauges(facts)))
            .map(Vec::from)
            .unwrap_or_default();
        let known =
            |node: NodeId| node == NodeId::ROOT || self.marks.get(node.index()).is_some_and(|mark| mark.live);
        if let Err(message) = check_gauges(&gauges, self.len(), known) {
            self.fall_back(context, message);
            return Vec::new();
        }
        gauges.retain(|gauge| gauge.value.is_finite());
        gauges
    }
}

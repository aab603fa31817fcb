//! Sorters that are told the same facts as the one at work, and decide nothing.

use std::collections::{BTreeMap, BTreeSet};

use allocator_api::abi::SorterObject;
use allocator_api::{Facts, Name, Needs, NodeId, Walk};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde::Serialize;

use super::Ranking;
use crate::context::{Context, answer};
use crate::{Factory, Fault, Seat};

/// How a shadow sorter would have chosen, since it was started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ShadowStatus {
    /// The plugin's name, with a number after it if two shadows share one.
    pub name: String,
    /// The grants for which there was a choice of roles.
    pub decisions: u64,
    /// Those for which it would have turned to another role first.
    pub differed: u64,
    /// For each role that exists, the grants that it would have gained, less those that it would have lost.
    pub gains: BTreeMap<Name, i64>,
    /// What it did wrong, if it has been dropped.
    pub fault: Option<String>,
}

pub struct Shadow {
    plugin: String,
    sorter: Option<SorterObject>,
    needs: Needs,
    /// Its own, so that the sorter at work draws what it would have anyway.
    chance: Pcg64Mcg,
    status: ShadowStatus,
}

impl Shadow {
    fn tell<R>(
        &mut self,
        context: &mut Context,
        nodes: &[allocator_api::Node],
        call: impl FnOnce(&mut SorterObject, &Facts) -> Result<R, String>,
    ) -> Option<R> {
        let result = call(self.sorter.as_mut()?, &Facts::new(&context.cluster, nodes));
        let fail = |message| {
            self.sorter = None;
            self.status.fault = Some(context.record(Seat::ShadowSorter, &self.plugin, message).message);
        };
        result.map_err(fail).ok()
    }
}

#[derive(Default)]
pub struct Shadows {
    all: Vec<Shadow>,
    /// The nodes whose changes they have not heard of.
    pub changed: BTreeSet<NodeId>,
}

impl<T: Copy + Default> Ranking<T> {
    /// Starts shadows, which may fail and changes nothing. Each inherits the memory that `saved` has for its name.
    pub fn prepare_shadows(
        &self,
        context: &mut Context,
        factories: &[Factory<SorterObject>],
        saved: &BTreeMap<String, Vec<u8>>,
    ) -> Result<Vec<Shadow>, Fault> {
        let start = |(place, factory): (usize, &Factory<SorterObject>)| {
            let plugin = factory.name().to_owned();
            let twins = factories[..place].iter().filter(|other| other.name() == plugin).count();
            let name = if twins == 0 { plugin.clone() } else { format!("{plugin}-{}", twins + 1) };
            let fault = |message| Fault { seat: Seat::ShadowSorter, plugin: plugin.clone(), message };
            let needs = factory.build().and_then(|mut sorter| answer(sorter.needs())).map_err(fault)?;
            let sorter =
                self.start(context, factory, saved.get(&name).map_or(&[], Vec::as_slice)).map_err(fault)?;
            let (chance, status) =
                (Pcg64Mcg::seed_from_u64(place as u64), ShadowStatus { name, ..Default::default() });
            Ok(Shadow { plugin, sorter: Some(sorter), needs, chance, status })
        };
        factories.iter().enumerate().map(start).collect()
    }

    pub fn install_shadows(&mut self, all: Vec<Shadow>) {
        self.shadows = (!all.is_empty()).then(|| Box::new(Shadows { all, ..Shadows::default() }));
    }

    pub fn shadow_statuses(&self) -> impl Iterator<Item = &ShadowStatus> {
        self.shadows.iter().flat_map(|shadows| &shadows.all).map(|shadow| &shadow.status)
    }

    /// Each shadow's memory, by its name.
    pub fn save_shadows(&mut self, context: &mut Context) -> BTreeMap<String, Vec<u8>> {
        self.flush_shadows(context);
        let all = self.shadows.iter_mut().flat_map(|shadows| &mut shadows.all);
        all.filter_map(|shadow| {
            let saved = shadow.tell(context, &self.nodes, |sorter, facts| answer(sorter.save(facts)))?;
            (!saved.is_empty()).then(|| (shadow.status.name.clone(), saved.into()))
        })
        .collect()
    }

    pub(super) fn join_shadows(&mut self, context: &mut Context, node: NodeId) {
        for shadow in self.shadows.iter_mut().flat_map(|shadows| &mut shadows.all) {
            shadow.tell(context, &self.nodes, |sorter, facts| answer(sorter.join(facts, node)));
        }
    }

    pub(super) fn leave_shadows(&mut self, context: &mut Context, node: NodeId) {
        self.flush_shadows(context);
        for shadow in self.shadows.iter_mut().flat_map(|shadows| &mut shadows.all) {
            shadow.tell(context, &self.nodes, |sorter, facts| answer(sorter.leave(facts, node)));
            shadow.status.gains.remove(&self.nodes[node.index()].name);
        }
    }

    #[inline]
    pub(super) fn flush_shadows(&mut self, context: &mut Context) {
        let Some(shadows) = self.shadows.as_mut().filter(|shadows| !shadows.changed.is_empty()) else {
            return;
        };
        let changed = Vec::from_iter(std::mem::take(&mut shadows.changed));
        for shadow in &mut shadows.all {
            shadow.tell(context, &self.nodes, |sorter, facts| {
                answer(sorter.update(facts, changed.as_slice().into()))
            });
        }
    }

    /// Asks the shadows whom they would have turned to, now that the walk has led to a grant to `chosen`.
    #[inline]
    pub fn second_guess(&mut self, context: &mut Context, chosen: NodeId) {
        if self.shadows.is_some()
            && self.walk.has_choice()
            && self.marks[chosen.index()].given == self.walk.number
        {
            self.ask_shadows(context, chosen);
        }
    }

    #[inline(never)]
    fn ask_shadows(&mut self, context: &mut Context, chosen: NodeId) {
        self.flush_shadows(context);
        let (nodes, marks, progress) = (&self.nodes, &self.marks, &self.walk);
        // Those that the live walk gave earlier have had their turn, and could not use it.
        let passed = |node: NodeId| node != chosen && marks[node.index()].given == progress.number;
        let role = |node: NodeId| {
            let name = nodes[node.index()].name.as_str();
            Name::from(name.strip_suffix("/.").unwrap_or(name))
        };
        for shadow in self.shadows.iter_mut().flat_map(|shadows| &mut shadows.all) {
            let walk =
                Walk::new(&progress.scopes, if shadow.needs.seed { shadow.chance.random() } else { 0 });
            let first = shadow.tell(context, nodes, |sorter, facts| {
                answer(sorter.begin(facts, &walk))?;
                for _ in nodes {
                    let node = answer(sorter.next(facts))?.into_option().ok_or("ended a walk early")?;
                    if !(marks.get(node.index()).is_some_and(|mark| mark.live) && walk.admits(facts, node)) {
                        return Err(format!("gave node {}, which is not eligible", node.0));
                    } else if !passed(node) {
                        return Ok(node);
                    }
                }
                Err("gave a node twice in one walk".into())
            });
            let (Some(first), status) = (first, &mut shadow.status) else { continue };
            status.decisions += 1;
            if first != chosen {
                status.differed += 1;
                *status.gains.entry(role(first)).or_default() += 1;
                *status.gains.entry(role(chosen)).or_default() -= 1;
            }
        }
    }
}

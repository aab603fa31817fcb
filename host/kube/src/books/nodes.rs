//! Nodes as the engine's agents.
//!
//! An agent's size is what its node has left for managed pods, or what they hold there if that is more. So the engine
//! never has less than nothing free, and the pods of a cordoned or deleted node stay charged.

use std::collections::BTreeSet;
use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;

use allocator_api::{Party, Resources};
use allot_engine::Result;

use super::charges::{PARKING, Seat};
use super::sum::{Sum, scalars};
use super::{Books, Key};
use crate::facts::Node;

/// Lasts while the node is known, or any pod is on it.
#[derive(Default)]
pub struct Site {
    pub node: Option<Rc<Node>>,
    /// What unmanaged pods ask for.
    pub foreign: Sum,
    /// What managed ones do, bound or planned.
    pub held: Sum,
    pub planned: BTreeSet<Key>,
    /// Its agent's, if it has one.
    size: Option<Sum>,
}

impl Site {
    fn open_node(&self) -> Option<&Node> {
        self.node.as_deref().filter(|node| node.schedulable)
    }

    fn party(&self, name: &str) -> Party {
        let labels = self.node.iter().flat_map(|node| &node.labels);
        Party { name: name.into(), attributes: labels.map(|(k, v)| (k.as_str(), v.as_str())).collect() }
    }
}

impl Books {
    pub(super) fn see_node(&mut self, name: Arc<str>, node: Option<Node>) {
        if self.sites.get(&name).and_then(|site| site.node.as_deref()) == node.as_ref() {
            return;
        }
        if node.as_ref().is_some_and(|node| self.kinds.stock(&node.allocatable)) {
            self.marked.pods.append(&mut self.kinds.wanting);
        }
        self.site(&name).node = node.map(Rc::new);
        self.marked.nodes.insert(name);
    }

    /// For a change, after which its size is checked.
    pub(super) fn site(&mut self, name: &Arc<str>) -> &mut Site {
        self.marked.sizes.insert(name.clone());
        self.sites.entry(name.clone()).or_default()
    }

    /// Tells the engine of new labels, taints and cordons.
    pub(super) fn describe_nodes(&mut self) {
        for name in take(&mut self.marked.nodes) {
            let Some(site) = self.sites.get(&name) else { continue };
            self.matching.set_node(&name, site.node.as_ref());
            if site.size.is_some() {
                let described = self.engine.describe_agent(site.party(&name));
                let result = described.and(self.engine.set_agent_active(&name, site.open_node().is_some()));
                self.expect(result);
            }
        }
    }

    /// Counts a task on a node. Its agent grows to hold it if need be, until [`Self::size_nodes`].
    pub(super) fn make_room(&mut self, name: &Arc<str>, task: &Resources) -> Result<()> {
        let site = self.site(name);
        site.held.add(task);
        if site.size.as_ref().is_some_and(|size| size.covers(&site.held)) {
            return Ok(());
        }
        self.resize(name)
    }

    /// Gives each marked node's agent its size, once the planned pods that no longer fit there are off it.
    pub(super) fn size_nodes(&mut self) {
        while let Some(name) = self.marked.sizes.first().cloned() {
            self.displace(&name);
            self.marked.sizes.remove(&name);
            let result = self.resize(&name);
            self.expect(result);
            self.prune_site(&name);
        }
    }

    /// What a node has for managed pods.
    fn offer(&self, site: &Site) -> Sum {
        let left = |node: &Node| site.foreign.left_of(&self.kinds.counted(&node.allocatable));
        site.open_node().map(left).unwrap_or_default()
    }

    fn displace(&mut self, name: &Arc<str>) {
        let Some(site) = self.sites.get(name).filter(|site| !site.planned.is_empty()) else { return };
        let (offer, mut held, mut displaced) = (self.offer(site), site.held.clone(), Vec::new());
        for &key in site.planned.iter().rev() {
            let entry = &self.entries[&key];
            let Some(charge) = entry.charge() else { continue };
            let allowed = site.open_node().is_some_and(|node| entry.pod.constraints.allow(node));
            if !allowed || scalars(&charge.task).any(|(kind, _)| held.get(kind) > offer.get(kind)) {
                held.subtract(&charge.task);
                displaced.push(key);
            }
        }
        displaced.into_iter().for_each(|key| self.reseat(key, Seat::Homeless));
    }

    fn resize(&mut self, name: &Arc<str>) -> Result<()> {
        let Some(site) = self.sites.get(name) else { return Ok(()) };
        let size = self.offer(site).union(&site.held);
        // Pods pass through the parking all the time, and an agent's removal has every waiting job vetted again.
        let size = (site.node.is_some() || !size.is_empty() || *name == *PARKING).then_some(size);
        match (&site.size, &size) {
            (old, new) if old == new => {}
            (Some(_), Some(size)) => self.engine.resize_agent(name, &size.resources())?,
            (None, Some(size)) => {
                self.engine.add_agent(site.party(name), &size.resources())?;
                self.engine.set_agent_active(name, site.open_node().is_some())?;
            }
            (_, None) => _ = self.engine.remove_agent(name)?,
        }
        self.sites.entry(name.clone()).or_default().size = size;
        Ok(())
    }

    fn prune_site(&mut self, name: &str) {
        let unused = |site: &Site| site.node.is_none() && site.size.is_none() && site.foreign.is_empty();
        if self.sites.get(name).is_some_and(unused) {
            self.sites.remove(name);
        }
    }
}

//! Namespaces, and the roles that they give their pods.

use std::collections::BTreeSet;
use std::sync::Arc;

use allot_engine::{MemberId, Result};

use super::{Books, Key};
use crate::facts::Namespace;

/// A namespace with this many unschedulable pods gets no more in. They hold no room, so nothing else would stop it
/// from moving its whole queue past the gate.
pub const MAX_STUCK: usize = 64;

/// Lasts while the namespace or any of its pods is known.
#[derive(Default)]
pub struct Space {
    pub namespace: Option<Namespace>,
    pub pods: BTreeSet<Key>,
    pub stuck: usize,
}

impl Books {
    pub(super) fn see_namespace(&mut self, name: Arc<str>, namespace: Option<Namespace>) {
        let space = self.spaces.entry(name.clone()).or_default();
        if space.namespace != namespace {
            space.namespace = namespace;
            self.mark_namespace(&name);
        }
        self.prune_namespace(&name);
    }

    pub(super) fn mark_namespace(&mut self, name: &str) {
        self.marked.pods.extend(self.spaces.get(name).into_iter().flat_map(|space| &space.pods));
    }

    pub(super) fn prune_namespace(&mut self, name: &str) {
        if self.spaces.get(name).is_some_and(|space| space.namespace.is_none() && space.pods.is_empty()) {
            self.spaces.remove(name);
        }
    }

    /// Counts one more unschedulable pod, or one fewer.
    pub(super) fn count_stuck(&mut self, name: &str, more: bool) {
        let Some(space) = self.spaces.get_mut(name) else { return };
        let was_held = space.stuck >= MAX_STUCK;
        space.stuck = if more { space.stuck + 1 } else { space.stuck - 1 };
        if was_held != (space.stuck >= MAX_STUCK) {
            self.mark_namespace(name);
        }
    }

    /// The role that a waiting pod asks for.
    pub(super) fn join_asked_role(&mut self, key: Key) -> Result<MemberId> {
        let pod = &self.entries[&key].pod;
        let top = self.namespace_role(&pod.id.namespace);
        let role = pod.role.as_ref().map_or_else(|| top.clone(), |asked| below(&top, asked));
        self.tenants.join(&mut self.engine, &pod.id.namespace, &role, &top)
    }

    /// A pod that is past the gate must be charged somewhere, whatever is wrong with its labels or its namespace's.
    pub(super) fn join_nearest_role(&mut self, key: Key) -> Result<MemberId> {
        self.join_asked_role(key).or_else(|_| {
            let namespace = &self.entries[&key].pod.id.namespace;
            let top = self.namespace_role(namespace);
            let mut join = |role: &str| self.tenants.join(&mut self.engine, namespace, role, role);
            join(&top).or_else(|_| join(namespace))
        })
    }

    fn namespace_role(&self, name: &str) -> String {
        let labelled = || self.spaces.get(name)?.namespace.as_ref()?.role.as_ref();
        self.namespace_roles.get(name).or_else(labelled).map_or(name, String::as_str).into()
    }
}

/// `asked` is relative to `top`, unless it already starts with it.
fn below(top: &str, asked: &str) -> String {
    match asked.strip_prefix(top) {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => asked.into(),
        _ => format!("{top}/{asked}"),
    }
}

//! The little that allot keeps of Kubernetes's objects.
#![allow(missing_docs)]

use std::collections::BTreeMap;
use std::sync::Arc;

use allocator_api::{Resources, Time};

/// The scheduling gate that allot removes.
pub const GATE: &str = "allot.dev/admission";
/// The annotation that says when it did.
pub const ADMITTED: &str = "allot.dev/admitted";
/// The resource that stands for a node's `pods`. Every pod asks for one.
pub const SLOTS: &str = "pods";

/// Names one pod, and no later one of the same name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodRef {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    pub uid: Arc<str>,
}

/// Read with `Pod::read(&k8s pod)`. Times count from the Unix epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub id: PodRef,
    pub created: Time,
    /// Whether it has our gate, and whether any other.
    pub gated: bool,
    pub gated_by_others: bool,
    /// From the annotation.
    pub admitted: Option<Time>,
    pub node: Option<Arc<str>>,
    /// Succeeded or Failed.
    pub finished: bool,
    pub terminating: bool,
    /// The scheduler's message, while it finds no node.
    pub unschedulable: Option<String>,
    /// In allot's names and units, with one of [`SLOTS`].
    pub requests: Resources,
    pub constraints: Constraints,
    /// The role that it asks for, with `/` between its parts.
    pub role: Option<String>,
    pub group: Option<Group>,
    pub estimate: Option<Time>,
    /// What is wrong with its labels, annotations or requests. Such a pod is not queued.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: Arc<str>,
    pub size: u32,
}

/// A pod's node selector, required node affinity and tolerations. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Constraints {}

impl Constraints {
    /// Whether the pod may run on a node, room aside.
    pub fn allow(&self, _node: &Node) -> bool {
        unimplemented!()
    }
}

/// Read with `Node::read(&k8s node)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: Arc<str>,
    /// In allot's names and units, with [`SLOTS`].
    pub allocatable: Resources,
    /// Neither cordoned nor known to be unready.
    pub schedulable: bool,
    pub labels: BTreeMap<String, String>,
}

/// Read with `Namespace::read(&k8s namespace)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namespace {
    pub name: Arc<str>,
    /// Whether it has opted in.
    pub managed: bool,
    /// From its label or annotation, with `/` between its parts.
    pub role: Option<String>,
}

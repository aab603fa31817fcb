//! Takes facts, drives the engine, and says what to do. No I/O.
//!
//! `Books::new(engine: Engine, namespace_roles: BTreeMap<String, String>) -> allot_engine::Result<Books>`
//! `books.engine() -> &mut Engine` (the caller moves its clock, which counts from the Unix epoch)
//! `books.observe(Change)`, in any order of kinds; `books.set_namespace_roles(map)` at a reload
//! `books.decide() -> Vec<Action>`: cheap if nothing changed; called only once all three lists are complete
//! `books.explain(most: usize) -> Vec<Notice>`: at most `most` events that are due
//! `books.hear(Outcome)`
//! `books.pods() -> impl Iterator<Item = &PodRef>`, `nodes()`, `namespaces()`: so that a relist can find what has gone
//! `books.waiting(most) -> allot_console::Waiting`, `frameworks() -> Vec<FrameworkRow>`, `gauges()`
#![allow(missing_docs)]

use std::sync::Arc;

use crate::facts::{Namespace, Node, Pod, PodRef};

/// What a list or a watch has shown.
pub enum Change {
    Pod(Box<Pod>),
    PodGone(PodRef),
    Node(Node),
    NodeGone(Arc<str>),
    Namespace(Namespace),
    NamespaceGone(Arc<str>),
}

/// A write to the cluster.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Remove the gate of one pod, or of a group's. They are already counted.
    Admit { pods: Vec<PodRef>, role: String },
    /// Evict all of these or, if a dry run refuses any, none.
    Evict { pods: Vec<PodRef>, reason: String },
}

/// A write that is sure not to have happened. One that may have is tried again, and is not reported.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    NotAdmitted { pod: PodRef, reason: String },
    NotEvicted { pods: Vec<PodRef>, reason: String },
}

/// An event on a pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub pod: PodRef,
    pub warning: bool,
    /// One word, such as `OverLimit`.
    pub reason: &'static str,
    pub message: String,
}

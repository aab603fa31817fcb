//! The books against a made-up cluster, with the stock plugins.

mod admission;
mod groups;
mod histories;
mod reclaim;

use std::collections::BTreeMap;

use allocator_api::Time;
use allot_config::Config;

use super::{Action, Books, Change, Outcome};
use crate::facts::{Constraints, Group, Namespace, Node, Pod, PodRef};

/// What an API server would hold, and books that see each change at once.
struct World {
    toml: String,
    books: Books,
    now: Time,
    /// By `namespace/name`.
    pods: BTreeMap<String, Pod>,
    nodes: BTreeMap<String, Node>,
    namespaces: BTreeMap<String, Namespace>,
    /// What has been asked for, and not yet carried out.
    evictions: Vec<Vec<String>>,
}

fn path(pod: &PodRef) -> String {
    format!("{}/{}", pod.namespace, pod.name)
}

fn empty_books(toml: &str, now: Time) -> Books {
    let config = Config::parse(toml, "test.toml").unwrap();
    let catalog = config.catalog(&slog::Logger::root(slog::Discard, slog::o!())).unwrap();
    let mut engine = config.engine(&catalog).unwrap();
    engine.advance_to(now);
    Books::new(engine, BTreeMap::new()).unwrap()
}

fn in_group(name: &str, size: u32) -> impl Fn(&mut Pod) {
    move |pod| pod.group = Some(Group { name: name.into(), size })
}

fn in_zone(zone: &str) -> Constraints {
    let pod = serde_json::json!({ "spec": { "containers": [], "nodeSelector": { "zone": zone } } });
    Pod::read(&serde_json::from_value(pod).unwrap()).constraints
}

fn running_on(node: &str) -> impl Fn(&mut Pod) {
    move |pod| (pod.gated, pod.node) = (false, Some(node.into()))
}

impl World {
    /// Nodes `n0`, `n1` and so on have these cpus. Namespaces `a`, `b` and `c` have opted in, and `system` has not.
    fn new(toml: &str, nodes: &[u32]) -> Self {
        let now = Time(1_000_000);
        let (pods, namespaces, evictions) = Default::default();
        let books = empty_books(toml, now);
        let mut world =
            Self { toml: toml.into(), books, now, pods, nodes: BTreeMap::new(), namespaces, evictions };
        for (number, cpus) in nodes.iter().enumerate() {
            let allocatable = format!("cpus:{cpus};pods:1000").parse().unwrap();
            world.node(&format!("n{number}"), |node| node.allocatable = allocatable);
        }
        ["a", "b", "c", "system"].into_iter().for_each(|name| world.namespace(name, None));
        world
    }

    fn namespace(&mut self, name: &str, role: Option<&str>) {
        let namespace =
            Namespace { name: name.into(), managed: name != "system", role: role.map(Into::into) };
        self.namespaces.insert(name.into(), namespace.clone());
        self.books.observe(Change::Namespace(namespace));
    }

    fn node(&mut self, name: &str, edit: impl FnOnce(&mut Node)) {
        let new = Node { name: name.into(), schedulable: true, ..Node::default() };
        let node = self.nodes.entry(name.into()).or_insert(new);
        edit(node);
        self.books.observe(Change::Node(node.clone()));
    }

    fn delete_node(&mut self, name: &str) {
        self.nodes.remove(name);
        self.books.observe(Change::NodeGone(name.into()));
    }

    fn add(&mut self, path: &str, cpus: u32) {
        self.add_with(path, cpus, |_| {});
    }

    fn add_with(&mut self, path: &str, cpus: u32, edit: impl FnOnce(&mut Pod)) {
        let (namespace, name) = path.split_once('/').unwrap();
        let pod = Pod {
            id: PodRef { namespace: namespace.into(), name: name.into(), uid: path.into() },
            created: self.now,
            gated: true,
            requests: format!("cpus:{cpus};pods:1").parse().unwrap(),
            ..Pod::read(&Default::default())
        };
        self.pods.insert(path.into(), pod);
        self.edit(path, edit);
    }

    fn edit(&mut self, path: &str, edit: impl FnOnce(&mut Pod)) {
        let pod = self.pods.get_mut(path).unwrap();
        edit(pod);
        self.books.observe(Change::Pod(Box::new(pod.clone())));
    }

    fn delete(&mut self, path: &str) {
        self.books.observe(Change::PodGone(self.pods.remove(path).unwrap().id));
    }

    fn finish(&mut self, path: &str) {
        self.edit(path, |pod| pod.finished = true);
    }

    fn wait(&mut self, span: Time) {
        self.now = self.now + span;
        self.books.engine().advance_to(self.now);
    }

    /// The pods that the books admit. No gate is removed.
    fn decide(&mut self) -> Vec<String> {
        let mut admitted = Vec::new();
        for action in self.books.decide() {
            match action {
                Action::Admit { pods, .. } => admitted.extend(pods.iter().map(path)),
                Action::Evict { pods, .. } => self.evictions.push(pods.iter().map(path).collect()),
            }
        }
        admitted
    }

    fn ungate(&mut self, path: &str) {
        let now = self.now;
        self.edit(path, |pod| (pod.gated, pod.admitted) = (false, Some(now)));
    }

    /// Decides, and removes the gates. Returns the pods in order, with spaces between.
    fn admit(&mut self) -> String {
        let admitted = self.decide();
        admitted.iter().for_each(|path| self.ungate(path));
        admitted.join(" ")
    }

    fn refuse_eviction(&mut self, paths: &[String]) {
        let pods = paths.iter().filter_map(|path| Some(self.pods.get(path)?.id.clone())).collect();
        self.books.hear(Outcome::NotEvicted { pods, reason: "a budget".into() });
    }

    /// The books of a new leader, whose lists come in the least helpful order.
    fn rebuilt(&self) -> Books {
        let mut books = empty_books(&self.toml, self.now);
        self.pods.values().for_each(|pod| books.observe(Change::Pod(Box::new(pod.clone()))));
        self.nodes.values().for_each(|node| books.observe(Change::Node(node.clone())));
        self.namespaces.values().for_each(|namespace| books.observe(Change::Namespace(namespace.clone())));
        books
    }

    fn restart(&mut self) {
        self.books = self.rebuilt();
    }

    /// The events that are due, as `pod:reason`, by pod.
    fn events(&mut self) -> String {
        let notices = self.books.explain(usize::MAX);
        let mut events: Vec<_> =
            notices.iter().map(|it| format!("{}:{}", path(&it.pod), it.reason)).collect();
        events.sort();
        events.join(" ")
    }

    fn cpus(&mut self, role: &str) -> i64 {
        self.books.engine().consumed(role).get("cpus").map_or(0, |cpus| cpus.0 / 1000)
    }

    fn free(&mut self, node: &str) -> i64 {
        self.books.engine().agent(node).unwrap().free.quantity("cpus").0 / 1000
    }
}

//! Agents in the order of a fit, searchable by what they have.
//!
//! A treap in which each node knows the most of each resource below it, so that a search skips whole subtrees. An
//! update costs O(log agents), and a task that no agent has room for is mostly turned away at the root.

use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::ops::ControlFlow;

use crate::amounts::Amounts;
use crate::table::AgentId;

/// An agent's fullness, then its number.
pub type Key = ([i64; 3], u64);

type Link = Option<Box<Entry>>;

struct Entry {
    key: Key,
    priority: u64,
    agent: AgentId,
    has: Amounts,
    most: Amounts,
    children: [Link; 2],
}

impl Entry {
    fn sum_up(&mut self) {
        self.most =
            self.children.iter().flatten().fold(self.has.clone(), |most, child| most.max(&child.most));
    }
}

#[derive(Default)]
pub struct Index {
    root: Link,
    /// The last entry removed. An insertion nearly always follows.
    spare: Link,
}

impl Index {
    pub fn insert(&mut self, key: Key, agent: AgentId, has: &Amounts) {
        let priority = foldhash::quality::FixedState::default().hash_one(key.1);
        let new = Entry {
            key,
            priority,
            agent,
            has: has.clone(),
            most: Amounts::default(),
            children: [None, None],
        };
        let entry = match self.spare.take() {
            Some(mut entry) => {
                *entry = new;
                entry
            }
            None => Box::new(new),
        };
        insert(&mut self.root, entry);
    }

    pub fn remove(&mut self, key: Key) {
        self.spare = remove(&mut self.root, key);
    }

    /// Visits, in order, the agents that have room for `task`.
    #[inline]
    pub fn search(
        &self,
        task: &Amounts,
        visit: &mut impl FnMut(&Key, AgentId, &Amounts) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        search(&self.root, task, visit)
    }
}

fn search(
    link: &Link,
    task: &Amounts,
    visit: &mut impl FnMut(&Key, AgentId, &Amounts) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let Some(entry) = link.as_ref().filter(|entry| entry.most.contains(task)) else {
        return ControlFlow::Continue(());
    };
    search(&entry.children[0], task, visit)?;
    if entry.has.contains(task) {
        visit(&entry.key, entry.agent, &entry.has)?;
    }
    search(&entry.children[1], task, visit)
}

fn insert(link: &mut Link, mut new: Box<Entry>) {
    match link {
        Some(entry) if entry.priority > new.priority => {
            entry.most = entry.most.max(&new.has);
            insert(&mut entry.children[usize::from(new.key > entry.key)], new);
        }
        _ => {
            new.children = split(link.take(), new.key);
            new.sum_up();
            *link = Some(new);
        }
    }
}

fn remove(link: &mut Link, key: Key) -> Link {
    let entry = link.as_mut()?;
    match key.cmp(&entry.key) {
        Ordering::Equal => {
            let rest = merge(std::mem::take(&mut entry.children));
            std::mem::replace(link, rest)
        }
        side => {
            let removed = remove(&mut entry.children[usize::from(side.is_gt())], key);
            entry.sum_up();
            removed
        }
    }
}

/// The entries before `key`, and those after it.
fn split(link: Link, key: Key) -> [Link; 2] {
    let Some(mut entry) = link else { return [None, None] };
    let toward = usize::from(key > entry.key);
    let mut halves = split(entry.children[toward].take(), key);
    entry.children[toward] = halves[1 - toward].take();
    entry.sum_up();
    halves[1 - toward] = Some(entry);
    halves
}

fn merge(halves: [Link; 2]) -> Link {
    let mut top = match halves {
        [Some(mut before), Some(after)] if before.priority > after.priority => {
            before.children[1] = merge([before.children[1].take(), Some(after)]);
            before
        }
        [Some(before), Some(mut after)] => {
            after.children[0] = merge([Some(before), after.children[0].take()]);
            after
        }
        [before, after] => return before.or(after),
    };
    top.sum_up();
    Some(top)
}

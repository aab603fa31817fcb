//! Dense ids, and tables that they index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use allocator_api::RoleId;
use slab::Slab;

pub trait Id: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl Id for $name {
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids!(
    AgentId,
    ClassId,
    FrameworkId,
    HoldingId,
    JobSlot,
    /// One framework in one role, for as long as the framework is in it.
    MemberId
);

impl Id for RoleId {
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

/// Ids are used again after their item is removed.
pub struct Table<I, T>(Slab<T>, PhantomData<I>);

impl<I: Id, T> Table<I, T> {
    pub fn next_id(&self) -> I {
        I::new(self.0.vacant_key())
    }

    pub fn insert(&mut self, item: T) -> I {
        I::new(self.0.insert(item))
    }

    pub fn remove(&mut self, id: I) -> T {
        self.0.remove(id.index())
    }

    pub fn get(&self, id: I) -> Option<&T> {
        self.0.get(id.index())
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.0.iter().map(|(index, item)| (I::new(index), item))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (I, &mut T)> {
        self.0.iter_mut().map(|(index, item)| (I::new(index), item))
    }

    /// The ids in use, for a loop that changes the table.
    pub fn ids(&self) -> Vec<I> {
        self.iter().map(|(id, _)| id).collect()
    }
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self(Slab::new(), PhantomData)
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.0[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.index()]
    }
}

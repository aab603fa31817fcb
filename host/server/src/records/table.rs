//! Rows in memory that know what has changed since the last commit.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::ops::Deref;

/// Reads as a map. Every write goes through a method that keeps the old row, so a failed commit can be undone
/// without the disk.
pub struct Table<K, V> {
    rows: BTreeMap<K, V>,
    before: BTreeMap<K, Option<V>>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), before: BTreeMap::new() }
    }
}

impl<K, V> Deref for Table<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &BTreeMap<K, V> {
        &self.rows
    }
}

impl<K: Ord + Clone, V: Clone> Table<K, V> {
    pub(crate) fn put(&mut self, key: K, row: V) {
        let old = self.rows.insert(key.clone(), row);
        self.before.entry(key).or_insert(old);
    }

    pub(crate) fn edit<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let (own, row) = self.rows.get_key_value(key)?;
        self.before.entry(own.clone()).or_insert_with(|| Some(row.clone()));
        self.rows.get_mut(key)
    }

    pub(crate) fn delete<Q: Ord + ?Sized>(&mut self, key: &Q)
    where
        K: Borrow<Q>,
    {
        if let Some((key, old)) = self.rows.remove_entry(key) {
            self.before.entry(key).or_insert(Some(old));
        }
    }
}

/// A key, with its row unless that is gone.
type Change = (String, Option<String>);

/// A table as the store sees it: keys and rows as JSON.
pub trait Stored {
    fn has_changes(&self) -> bool;
    fn changes(&self) -> Box<dyn Iterator<Item = serde_json::Result<Change>> + '_>;
    fn load(&mut self, key: &str, row: &str) -> serde_json::Result<()>;
    fn committed(&mut self);
    fn roll_back(&mut self);
}

impl<K, V> Stored for Table<K, V>
where
    K: Ord + serde::Serialize + serde::de::DeserializeOwned,
    V: serde::Serialize + serde::de::DeserializeOwned,
{
    fn has_changes(&self) -> bool {
        !self.before.is_empty()
    }

    fn changes(&self) -> Box<dyn Iterator<Item = serde_json::Result<Change>> + '_> {
        let change = |key| {
            Ok((serde_json::to_string(key)?, self.rows.get(key).map(serde_json::to_string).transpose()?))
        };
        Box::new(self.before.keys().map(change))
    }

    fn load(&mut self, key: &str, row: &str) -> serde_json::Result<()> {
        self.rows.insert(serde_json::from_str(key)?, serde_json::from_str(row)?);
        Ok(())
    }

    fn committed(&mut self) {
        self.before.clear();
    }

    fn roll_back(&mut self) {
        for (key, old) in std::mem::take(&mut self.before) {
            match old {
                Some(row) => self.rows.insert(key, row),
                None => self.rows.remove(&key),
            };
        }
    }
}

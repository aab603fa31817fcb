//! Opens plugin libraries, stock and third-party alike.
#![allow(missing_docs, unused)]

use std::path::PathBuf;

use allocator_api::abi::{SorterObject, TrackerObject, ValidatorObject};
use allot_engine::Factory;

pub type Options = serde_json::Map<String, serde_json::Value>;
#[derive(Debug, thiserror::Error)]
pub enum Error {}
pub struct PluginInfo {
    pub name: String,
}
pub struct Catalog;

impl Catalog {
    pub fn open(folders: &[PathBuf], log: &slog::Logger) -> Result<Self, Error> {
        todo!()
    }
    pub fn plugins(&self) -> impl Iterator<Item = &PluginInfo> {
        [].iter()
    }
    pub fn sorter(&self, name: &str, options: &Options) -> Result<Factory<SorterObject>, Error> {
        todo!()
    }
    pub fn role_tracker(&self, name: &str, options: &Options) -> Result<Factory<TrackerObject>, Error> {
        todo!()
    }
    pub fn validator(&self, name: &str, options: &Options) -> Result<Factory<ValidatorObject>, Error> {
        todo!()
    }
}

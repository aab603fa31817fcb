//! Reads the TOML config and turns it into a policy and an engine.
#![allow(missing_docs, unused)]

use std::path::Path;

use allocator_api::{Attributes, Party, Resources};
use allot_engine::{Policy, Quota, Settings};
use allot_loader::{Catalog, Options};

#[derive(Debug, thiserror::Error)]
pub enum Error {}

/// Has private fields too: make one with `PluginChoice::named("drf")`, or deserialize it from a name or a table.
#[derive(Clone, Debug)]
pub struct PluginChoice {
    pub name: String,
    pub options: Options,
}

impl PluginChoice {
    pub fn named(name: &str) -> Self {
        todo!()
    }
}

/// Has private fields too.
#[derive(Clone, Debug)]
pub struct Role {
    pub name: String,
    pub weight: Option<f64>,
    pub quota: Quota,
    pub attributes: Attributes,
}

/// Has private fields too: make one with `AgentGroup::new`.
#[derive(Clone, Debug)]
pub struct AgentGroup {
    pub name: String,
    pub count: Option<u32>,
    pub resources: Resources,
    pub attributes: Attributes,
}

impl AgentGroup {
    /// One agent `name`, or with a count `name-1` and so on.
    pub fn new(name: &str, count: Option<u32>, resources: Resources) -> Self {
        todo!()
    }
    pub fn names(&self) -> impl Iterator<Item = String> {
        [].into_iter()
    }
}

#[derive(Clone, Debug)]
pub struct Config {
    pub settings: Settings,
    pub role_sorter: PluginChoice,
    pub framework_sorter: PluginChoice,
    pub fallback_sorter: PluginChoice,
    pub role_tracker: PluginChoice,
    pub validators: Vec<PluginChoice>,
    pub roles: Vec<Role>,
    pub agents: Vec<AgentGroup>,
    // pub workload: allot_workload::Source,
    pub variants: Vec<(String, Config)>,
}

impl Config {
    pub fn load(path: Option<&Path>) -> Result<Self, Error> {
        todo!()
    }
    pub fn parse(text: &str, file: impl AsRef<Path>) -> Result<Self, Error> {
        todo!()
    }
    pub fn catalog(&self, log: &slog::Logger) -> Result<Catalog, Error> {
        todo!()
    }
    pub fn policy(&self, catalog: &Catalog) -> Result<Policy, Error> {
        todo!()
    }
    // pub fn engine(&self, catalog: &Catalog) -> Result<Engine, Error>
}

//! What is known about a plugin without building it.

use std::fmt;
use std::path::PathBuf;

use allocator_api::abi::{Constructor, Descriptor};
use serde::{Serialize, Serializer};

/// A plugin, as `allot plugin list` shows it.
#[derive(Clone, Debug, Serialize)]
pub struct PluginInfo {
    /// What a config calls it.
    pub name: String,
    /// The trait that it implements.
    pub kind: Kind,
    /// The version of its crate.
    pub version: String,
    /// A line about it.
    pub about: String,
    /// Its library.
    pub origin: Origin,
    /// The options that it takes.
    pub options: Vec<OptionInfo>,
}

impl PluginInfo {
    pub(crate) fn new(descriptor: &Descriptor, origin: Origin) -> Self {
        let options = descriptor.options.iter();
        Self {
            name: descriptor.name.to_string(),
            kind: match descriptor.constructor {
                Constructor::Sorter(_) => Kind::Sorter,
                Constructor::RoleTracker(_) => Kind::RoleTracker,
                Constructor::Validator(_) => Kind::Validator,
            },
            version: descriptor.version.to_string(),
            about: descriptor.about.to_string(),
            origin,
            options: options
                .map(|option| OptionInfo { name: option.name.to_string(), about: option.about.to_string() })
                .collect(),
        }
    }
}

/// An option that a plugin takes.
#[derive(Clone, Debug, Serialize)]
pub struct OptionInfo {
    /// Its key.
    pub name: String,
    /// A line about it.
    pub about: String,
}

/// The trait that a plugin implements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// `Sorter`
    Sorter,
    /// `RoleTracker`
    RoleTracker,
    /// `ResourceValidator`
    Validator,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Where a library came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// From inside this program.
    Stock,
    /// From this file.
    File(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stock => f.write_str("stock"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

impl Serialize for Origin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

//! A plugin's name with its options.

use std::fmt;
use std::path::Path;

use allot_loader::Options;
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

/// A plugin's name with its options: `"drf"`, or `{ name = "drf", exclude = ["gpus"] }`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PluginChoice {
    /// Which plugin: its name, or its library's path.
    pub name: String,
    /// The table's other keys.
    #[serde(flatten)]
    pub options: Options,
}

impl PluginChoice {
    /// The plugin `name`, with no options.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), options: Options::new() }
    }

    /// Whether `name` is this plugin's name, or another way to write its path.
    pub fn is(&self, name: &str) -> bool {
        let real = |name| allot_loader::is_path(name).then(|| Path::new(name).canonicalize().ok()).flatten();
        self.name == name || real(name).is_some_and(|path| real(&self.name) == Some(path))
    }

    /// Makes a path relative to `folder`.
    pub(crate) fn within(mut self, folder: &Path) -> Self {
        if allot_loader::is_path(&self.name) {
            self.name = folder.join(&self.name).to_string_lossy().into_owned();
        }
        self
    }
}

impl<'de> Deserialize<'de> for PluginChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameOrTable)
    }
}

struct NameOrTable;

impl<'de> de::Visitor<'de> for NameOrTable {
    type Value = PluginChoice;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plugin's name, or a table with `name` and its options")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<PluginChoice, E> {
        Ok(PluginChoice::named(name))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<PluginChoice, A::Error> {
        let mut options = Options::deserialize(MapAccessDeserializer::new(table))?;
        match options.remove("name") {
            Some(Value::String(name)) => Ok(PluginChoice { name, options }),
            _ => Err(de::Error::custom("a plugin's table needs its name, such as { name = \"drf\" }")),
        }
    }
}

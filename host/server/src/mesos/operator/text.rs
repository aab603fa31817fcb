//! Long lists, written one item at a time. As a tree of values, an answer takes many times the memory of its text.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// JSON that is already written.
pub type Text = Box<RawValue>;

fn text(value: impl Serialize) -> Text {
    // Only a map with keys that are not text could fail.
    to_raw_value(&value).unwrap_or_default()
}

pub fn list(items: impl Iterator<Item = impl Serialize>) -> Text {
    text(Vec::from_iter(items.map(text)))
}

/// The fields of the object `small`, and the `large` ones.
pub fn object<'a>(small: Value, large: impl IntoIterator<Item = (&'a str, Text)>) -> Text {
    #[derive(Serialize)]
    struct Object<'a> {
        #[serde(flatten)]
        small: Value,
        #[serde(flatten)]
        large: BTreeMap<&'a str, Text>,
    }
    text(Object { small, large: large.into_iter().collect() })
}

/// An object with only one field.
pub fn field(name: &str, value: Text) -> Text {
    text(BTreeMap::from([(name, value)]))
}

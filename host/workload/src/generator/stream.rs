//! One `[generator.ROLE]` table.

use std::fmt;

use allocator_api::{Attributes, Resources};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::{Deserialize, Deserializer, de};

use super::distribution::{Distribution, Positive};
use crate::Span;

/// The jobs of one role, or of several alike.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table for a role, such as [generator.web]")]
pub struct Stream {
    pub copies: Option<u32>,
    pub jobs: u32,
    #[serde(default = "at_once")]
    pub start: Distribution<Span>,
    #[serde(default = "at_once")]
    pub every: Distribution<Span>,
    pub duration: Distribution<Span>,
    /// As a multiple of the duration.
    #[serde(default = "one")]
    pub estimate: Distribution<Positive>,
    #[serde(default = "one")]
    pub tasks: Distribution<Positive>,
    /// Never empty.
    #[serde(deserialize_with = "sizes")]
    pub resources: Vec<Resources>,
    #[serde(default)]
    pub requires: Attributes,
}

impl Stream {
    pub fn varies(&self) -> bool {
        let times = [&self.start, &self.every, &self.duration].into_iter().any(Distribution::varies);
        times || self.estimate.varies() || self.tasks.varies() || self.resources.len() > 1
    }

    pub fn roles(&self) -> u64 {
        self.copies.unwrap_or(1).into()
    }
}

fn at_once() -> Distribution<Span> {
    Distribution::fixed(0.0)
}

fn one() -> Distribution<Positive> {
    Distribution::fixed(1.0)
}

fn sizes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Resources>, D::Error> {
    let sizes = deserializer.deserialize_any(OneOrList)?;
    let plain = |size: &Resources| {
        !size.is_empty() && size.iter().all(|it| it.value.scalar().is_some() && it.reservation().is_none())
    };
    if sizes.is_empty() || !sizes.iter().all(plain) {
        return Err(de::Error::custom("a task needs unreserved amounts, such as \"cpus:2;mem:4GiB\""));
    }
    Ok(sizes)
}

struct OneOrList;

impl<'de> de::Visitor<'de> for OneOrList {
    type Value = Vec<Resources>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("resources such as \"cpus:2;mem:4GiB\", or a list of them")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(vec![Resources::deserialize(StrDeserializer::new(text))?])
    }

    fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        Ok(vec![Resources::deserialize(MapAccessDeserializer::new(table))?])
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list))
    }
}

//! A length of time, as a flag or a setting gives it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use allocator_api::Time;
use serde::{Deserialize, Deserializer, de};

/// A length of time: `90` seconds, `"45m"`, `"1.5d"` or `"2h 30m"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Time);

impl Span {
    /// The longest, in seconds: a hundred years.
    pub(crate) const MAX: f64 = 100.0 * 365.25 * 86_400.0;
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // In lower case, so that `30M` is never taken for months.
        let spelled = text.trim().to_lowercase();
        let seconds =
            spelled.parse().or_else(|_| humantime::parse_duration(&spelled).map(|d| d.as_secs_f64()));
        match seconds {
            Ok(seconds @ 0.0..=Self::MAX) => Ok(Self(Time::from_seconds(seconds))),
            Ok(_) => Err(format!("{text:?} is not between 0 and 100 years")),
            Err(_) => Err(format!("{text:?} is not a length of time, such as 90s, 45m, 12h, 1.5d or 2w")),
        }
    }
}

/// In days and smaller units, since months and years have no one length.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DAY: u64 = 86_400_000;
        let millis = self.0.0.unsigned_abs();
        let rest = humantime::format_duration(Duration::from_millis(millis % DAY));
        match (millis / DAY, millis % DAY) {
            (0, _) => write!(f, "{rest}"),
            (days, 0) => write!(f, "{days}d"),
            (days, _) => write!(f, "{days}d {rest}"),
        }
    }
}

impl From<Span> for f64 {
    fn from(span: Span) -> f64 {
        span.0.seconds()
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        as_typed(deserializer)
    }
}

/// Reads a setting's text, number or bare date as a flag's value is read.
pub(super) fn as_typed<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(from: D) -> Result<T, D::Error> {
    from.deserialize_any(Typed)?.parse().map_err(de::Error::custom)
}

struct Typed;

impl<'de> de::Visitor<'de> for Typed {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a time, such as 90 or \"12h\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<String, E> {
        Ok(text.into())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<String, E> {
        Ok(number.to_string())
    }

    /// TOML hands a date over as a table of one text.
    fn visit_map<A: de::MapAccess<'de>>(self, mut table: A) -> Result<String, A::Error> {
        match table.next_key::<String>()? {
            Some(key) if key.ends_with("_datetime") => table.next_value(),
            _ => Err(de::Error::invalid_type(de::Unexpected::Map, &self)),
        }
    }
}

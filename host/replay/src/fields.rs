//! One JSON object of a script. Its values stay unread text until an op asks for them by name and type.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use allocator_api::{Party, Time};
use allot_loader::Hint;
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use crate::Cause;

/// The latest time and the longest span, in seconds. Their sum still fits [`Time`].
pub const MAX_SECONDS: f64 = 1e15;

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

pub struct Fields<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Fields<'a> {
    pub fn parse(line: &'a str) -> Result<Self, Cause> {
        serde_json::from_str(line).map_err(|error| {
            let (problem, column) = (without_place(&error), error.column().max(1));
            Cause::Script(format!("each line must be one JSON object: {problem} at column {column}"))
        })
    }

    /// Removes the field `op`, and gives its value.
    pub fn take_op(&mut self) -> Result<Text<'a>, Cause> {
        let op = self.required("op")?;
        let mut ops = 0;
        self.0.retain(|(key, _)| {
            ops += usize::from(&**key == "op");
            &**key != "op"
        });
        if ops > 1 { Err(twice("op")) } else { Ok(op) }
    }

    /// Refuses repeated fields, and those that `owner` does not have.
    pub fn allow(&self, owner: &str, valid: &[&str]) -> Result<(), Cause> {
        for (index, (key, _)) in self.0.iter().enumerate() {
            if !valid.contains(&&**key) {
                return Err(unknown(&format!("{owner} has no field"), key, valid.iter().copied()));
            }
            if self.0[..index].iter().any(|(earlier, _)| **earlier == **key) {
                return Err(twice(key));
            }
        }
        Ok(())
    }

    pub fn required<T: Deserialize<'a>>(&self, name: &str) -> Result<T, Cause> {
        let Some((_, value)) = self.0.iter().find(|(key, _)| &**key == name) else {
            return Err(Cause::Script(format!("the field {name:?} is missing")));
        };
        serde_json::from_str(value.get()).map_err(|error| {
            let problem = without_place(&error)
                .replace("expected f64", "expected a number")
                .replace("expected a sequence", "expected a list");
            Cause::Script(format!("{name}: {problem}"))
        })
    }

    /// `None` if it is absent or null.
    pub fn optional<T: Deserialize<'a>>(&self, name: &str) -> Result<Option<T>, Cause> {
        if self.0.iter().any(|(key, _)| &**key == name) { self.required(name) } else { Ok(None) }
    }

    pub fn or_default<T: Deserialize<'a> + Default>(&self, name: &str) -> Result<T, Cause> {
        self.optional(name).map(Option::unwrap_or_default)
    }

    pub fn text(&self, name: &str) -> Result<Text<'a>, Cause> {
        self.required(name)
    }

    /// The agent or framework in the field `name`, with the line's `attributes`.
    pub fn party(&self, name: &str) -> Result<Party, Cause> {
        Ok(Party { name: (*self.text(name)?).into(), attributes: self.or_default("attributes")? })
    }

    /// An optional whole number, which may be written `3.0`, as data frames export it.
    pub fn count(&self, name: &str) -> Result<Option<u32>, Cause> {
        match self.optional::<f64>(name)? {
            Some(number) if f64::from(number as u32) != number => {
                Err(Cause::Script(format!("{name}: {number:?} is not a whole number from 0 to {}", u32::MAX)))
            }
            number => Ok(number.map(|number| number as u32)),
        }
    }

    pub fn seconds(&self, name: &str) -> Result<f64, Cause> {
        match self.required(name)? {
            seconds @ 0.0..=MAX_SECONDS => Ok(seconds),
            seconds => Err(Cause::Script(format!("{name}: {seconds:?} is not between 0 and 10^15"))),
        }
    }

    /// An optional span. One above 0 never rounds to 0.
    pub fn span(&self, name: &str) -> Result<Option<Time>, Cause> {
        if self.optional::<&RawValue>(name)?.is_none() {
            return Ok(None);
        }
        let seconds = self.seconds(name)?;
        Ok(Some(Time::from_seconds(seconds).max(Time(i64::from(seconds > 0.0)))))
    }
}

pub fn unknown<'a>(what: &str, wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> Cause {
    let wrong = &wrong[..wrong.floor_char_boundary(100)];
    Cause::Script(format!("{what} {wrong:?}{}", Hint::new(wrong, valid)))
}

fn twice(name: &str) -> Cause {
    Cause::Script(format!("the field {name:?} is given twice"))
}

/// Serde's own place would always say line 1.
fn without_place(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let place = format!(" at line {} column {}", error.line(), error.column());
    message.strip_suffix(&place).unwrap_or(&message).into()
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object)
    }
}

struct Object;

impl<'de> de::Visitor<'de> for Object {
    type Value = Fields<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut object: A) -> Result<Fields<'de>, A::Error> {
        let mut fields = Vec::with_capacity(8);
        while let Some(field) = object.next_entry()? {
            fields.push(field);
        }
        Ok(Fields(fields))
    }
}

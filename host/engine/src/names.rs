//! What roles, agents and frameworks may be called.

use crate::{Error, Result};

/// The most levels in the role tree.
pub const MAX_ROLE_DEPTH: usize = 64;
/// The longest name of a role, an agent or a framework, in bytes.
pub const MAX_NAME_BYTES: usize = 4096;

/// Refuses what is neither `*` nor a path such as `eng/web`.
pub fn check_role(role: &str) -> Result<()> {
    check_length("role", role)?;
    let problem = |part: &str| match part {
        "" => Some("has an empty part"),
        "." | ".." | "*" => Some("has \".\", \"..\" or \"*\" as a part"),
        _ if part.starts_with('-') => Some("has a part that starts with \"-\""),
        _ if part.contains(|c: char| c.is_whitespace() || c.is_control()) => {
            Some("holds white space or a control character")
        }
        _ => None,
    };
    match role.split('/').find_map(problem) {
        Some(problem) if role != "*" => Err(Error::Invalid(format!("role {role:?} {problem}"))),
        _ if role.split('/').count() > MAX_ROLE_DEPTH => {
            Err(Error::Invalid(format!("role {role:?} is more than {MAX_ROLE_DEPTH} levels deep")))
        }
        _ => Ok(()),
    }
}

/// Refuses a name that is empty or too long.
pub fn check_length(kind: &str, name: &str) -> Result<()> {
    match name.len() {
        0 => Err(Error::Invalid(format!("the {kind}'s name is empty"))),
        1..=MAX_NAME_BYTES => Ok(()),
        _ => Err(Error::Invalid(format!("the {kind}'s name is longer than {MAX_NAME_BYTES} bytes"))),
    }
}

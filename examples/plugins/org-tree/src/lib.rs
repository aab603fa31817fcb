//! Takes the role tree from an organisation table, so that a reorganisation renames no role and changes no job.

use std::collections::BTreeMap;
use std::iter::successors;

use allocator_api::{Error, Hierarchy, Plugin, Setup, Tracked};

/// The deepest tree that the host takes.
const MAX_DEPTH: usize = 64;

struct OrgTree {
    /// Each member's unit.
    parents: BTreeMap<String, String>,
}

impl Plugin for OrgTree {
    const NAME: &str = "org-tree";
    const ABOUT: &str = "Nests roles by an organisation table, and the rest by their paths";
    const OPTIONS: &[(&str, &str)] = &[("units", "Each unit's members, which are roles or other units")];

    fn new(setup: &Setup) -> Result<Self, Error> {
        let units = setup.option("units")?.unwrap_or_default();
        Self::from_units(units).map_err(|error| format!("option units: {error}").into())
    }
}

impl OrgTree {
    /// Refuses a bad table now, rather than when one of its roles first appears.
    fn from_units(units: BTreeMap<String, Vec<String>>) -> Result<Self, String> {
        let mut tree = Self { parents: BTreeMap::new() };
        for (unit, members) in units {
            if let Some(name) = members.iter().chain([&unit]).find(|name| !is_role(name)) {
                return Err(format!("{name:?} cannot name a role"));
            }
            for member in members {
                if let Some(other) = tree.parents.insert(member.clone(), unit.clone()).filter(|u| *u != unit)
                {
                    return Err(format!("{member:?} is in both {other:?} and {unit:?}"));
                }
            }
        }
        for member in tree.parents.keys() {
            if successors(Some(member.clone()), |role| tree.parent(role)).nth(MAX_DEPTH).is_some() {
                return Err(format!("the units above {member:?} form a cycle, or pass {MAX_DEPTH} levels"));
            }
        }
        Ok(tree)
    }
}

fn is_role(name: &str) -> bool {
    !name.contains(|c: char| c.is_whitespace() || c.is_control())
        && name.split('/').all(|part| !matches!(part, "" | "." | ".." | "*") && !part.starts_with('-'))
}

impl Hierarchy for OrgTree {
    fn parent(&self, role: &str) -> Option<String> {
        self.parents.get(role).cloned().or_else(|| role.rsplit_once('/').map(|(parent, _)| parent.into()))
    }
}

allocator_api::export!(role_tracker: Tracked<OrgTree>);

#[cfg(test)]
mod tests;

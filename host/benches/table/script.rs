//! Writes the lines of a script for `allot replay`. No name or resource here needs escaping.

use std::fmt::Display;
use std::io::{Result, Write};

/// The agent of Mesos's own benchmarks.
pub const SMALL_AGENT: &str = "cpus:2;mem:2048;disk:2048";

/// Writes a script, at some multiple of its smallest size.
pub type Generator = fn(&mut Script, usize) -> Result<()>;

/// Agents and frameworks go by number.
pub struct Script<'a>(pub &'a mut dyn Write);

impl Script<'_> {
    pub fn add_agent(&mut self, agent: usize, resources: impl Display) -> Result<()> {
        writeln!(self.0, r#"{{"op":"add_agent","agent":"a{agent:06}","resources":"{resources}"}}"#)
    }

    pub fn add_agents(&mut self, count: usize, resources: &str) -> Result<()> {
        (0..count).try_for_each(|agent| self.add_agent(agent, resources))
    }

    pub fn remove_agent(&mut self, agent: usize) -> Result<()> {
        writeln!(self.0, r#"{{"op":"remove_agent","agent":"a{agent:06}"}}"#)
    }

    pub fn add_framework(&mut self, framework: usize, role: &str) -> Result<()> {
        writeln!(self.0, r#"{{"op":"add_framework","framework":"f{framework:06}","roles":["{role}"]}}"#)
    }

    /// Deals the frameworks out to the roles in turn.
    pub fn add_frameworks(
        &mut self,
        count: usize,
        roles: usize,
        role: impl Fn(usize) -> String,
    ) -> Result<()> {
        (0..count).try_for_each(|framework| self.add_framework(framework, &role(framework % roles)))
    }

    pub fn remove_framework(&mut self, framework: usize) -> Result<()> {
        writeln!(self.0, r#"{{"op":"remove_framework","framework":"f{framework:06}"}}"#)
    }

    pub fn set_quota(&mut self, role: &str, guarantees: &str, limits: &str) -> Result<()> {
        writeln!(
            self.0,
            r#"{{"op":"set_quota","role":"{role}","guarantees":"{guarantees}","limits":"{limits}"}}"#
        )
    }

    pub fn set_weight(&mut self, role: &str, weight: usize) -> Result<()> {
        writeln!(self.0, r#"{{"op":"set_weight","role":"{role}","weight":{weight}}}"#)
    }

    pub fn allocate(&mut self) -> Result<()> {
        writeln!(self.0, r#"{{"op":"allocate"}}"#)
    }

    pub fn decline(&mut self, agent: usize, role: &str, framework: usize) -> Result<()> {
        writeln!(
            self.0,
            r#"{{"op":"decline","agent":"a{agent:06}","role":"{role}","framework":"f{framework:06}"}}"#
        )
    }

    pub fn decline_all(&mut self) -> Result<()> {
        writeln!(self.0, r#"{{"op":"decline_all"}}"#)
    }

    /// Declines every offer with a filter that lasts an hour.
    pub fn refuse_all(&mut self) -> Result<()> {
        writeln!(self.0, r#"{{"op":"decline_all","refuse_seconds":3600}}"#)
    }

    /// Lets a second pass.
    pub fn tick(&mut self) -> Result<()> {
        writeln!(self.0, r#"{{"op":"advance","seconds":1}}"#)
    }

    pub fn metrics(&mut self) -> Result<()> {
        writeln!(self.0, r#"{{"op":"metrics"}}"#)
    }
}

/// A role at the top level.
pub fn flat_role(index: usize) -> String {
    format!("role{index}")
}

//! Nests roles by their paths.

use allocator_api::{
    Error, Hierarchy, Party, Plugin, RoleId, RoleReport, RoleTracker, Setup, Tracked, Usage,
};

use crate::Fault;

struct Paths;

impl Plugin for Paths {
    const NAME: &str = "paths";

    fn new(_: &Setup) -> Result<Self, Error> {
        Ok(Self)
    }
}

impl Hierarchy for Paths {
    fn parent(&self, role: &str) -> Option<String> {
        role.rsplit_once('/').map(|(parent, _)| parent.into())
    }
}

pub struct FaultyTracker {
    fault: Fault,
    sound: Tracked<Paths>,
    added: usize,
    removed: Vec<RoleId>,
}

impl Plugin for FaultyTracker {
    const NAME: &str = "faulty-tracker";
    const OPTIONS: &[(&str, &str)] = crate::OPTIONS;

    fn new(setup: &Setup) -> Result<Self, Error> {
        Ok(Self { fault: Fault::new(setup)?, sound: Tracked::new(setup)?, added: 0, removed: Vec::new() })
    }
}

impl RoleTracker for FaultyTracker {
    fn parent(&mut self, role: &str) -> Option<String> {
        match self.fault.0.as_str() {
            "cycle" if role == "eng" => Some("eng/web".into()),
            "bad-name" if role == "eng" => Some("all staff".into()),
            "endless" => Some(format!("{role}x")),
            "drift" if self.added > 3 => None,
            _ => self.sound.parent(role),
        }
    }

    fn add_role(&mut self, role: RoleId, name: &str, parent: RoleId) {
        if parent != RoleId::ROOT {
            self.fault.strike();
        }
        self.added += 1;
        self.sound.add_role(role, name, parent);
    }

    fn remove_role(&mut self, role: RoleId) {
        self.removed.push(role);
        self.sound.remove_role(role);
    }

    fn add_framework(&mut self, role: RoleId, framework: &Party) {
        self.sound.add_framework(role, framework);
    }

    fn remove_framework(&mut self, role: RoleId, framework: &str) {
        if !self.fault.is("cling") {
            self.sound.remove_framework(role, framework);
        }
    }

    fn set_usage(&mut self, role: RoleId, own: &[Usage]) {
        self.sound.set_usage(role, own);
    }

    fn report(&mut self, role: RoleId) -> RoleReport {
        let report = self.sound.report(role);
        match self.fault.0.as_str() {
            "shallow" => RoleReport { total: report.own.clone(), ..report },
            "ghost" if self.removed.contains(&role) => RoleReport::default(),
            _ => report,
        }
    }
}

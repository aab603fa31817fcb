//! Nests roles by path, when it behaves. Its bad parents are for the roles that start with `bad`.

use allocator_api::{
    Error, Hierarchy, Party, Plugin, Quantity, RoleId, RoleReport, RoleTracker, Setup, Tracked, Usage,
};

use crate::{Fault, OPTIONS, rant};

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

pub struct Unruly(Fault, Tracked<Paths>);

impl Plugin for Unruly {
    const NAME: &str = "unruly-tracker";
    const OPTIONS: &[(&str, &str)] = OPTIONS;

    fn new(setup: &Setup) -> Result<Self, Error> {
        Ok(Self(Fault::new(setup)?, Tracked::new(setup)?))
    }
}

impl RoleTracker for Unruly {
    fn parent(&mut self, role: &str) -> Option<String> {
        if !role.starts_with("bad") {
            return self.1.parent(role);
        }
        self.0.trip("parent");
        match self.0.0.as_str() {
            "cycle" => Some(if role == "bad" { "bad2" } else { "bad" }.into()),
            "endless" => Some(format!("{role}x")),
            "invalid" => Some("no good".into()),
            "rant" => Some(rant()),
            _ => None,
        }
    }

    fn add_role(&mut self, role: RoleId, name: &str, parent: RoleId) {
        self.1.add_role(role, name, parent);
    }

    fn remove_role(&mut self, role: RoleId) {
        self.0.trip("remove_role");
        self.1.remove_role(role);
    }

    fn add_framework(&mut self, role: RoleId, framework: &Party) {
        self.1.add_framework(role, framework);
    }

    fn remove_framework(&mut self, role: RoleId, framework: &str) {
        self.0.trip("remove_framework");
        self.1.remove_framework(role, framework);
    }

    fn set_usage(&mut self, role: RoleId, own: &[Usage]) {
        self.1.set_usage(role, own);
    }

    fn report(&mut self, role: RoleId) -> RoleReport {
        self.0.trip("report");
        let mut report = self.1.report(role);
        match self.0.0.as_str() {
            "negative" => report.own.push(Usage { allocated: Quantity(i64::MIN), ..Usage::default() }),
            "wide" => report.total = vec![Usage::default(); 100_000].into(),
            "stranger" => report.frameworks.push(rant().into()),
            "twins" => report.frameworks = vec!["f".into(), "f".into()].into(),
            _ => {}
        }
        report
    }
}

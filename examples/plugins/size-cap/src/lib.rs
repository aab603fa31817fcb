//! Caps what one job or one launch may ask for, by role. A quota's limit would cap all of a role's jobs together.

use std::collections::BTreeMap;
use std::iter::successors;

use allocator_api::{
    Asker, Conversion, Error, Job, Operation, Plugin, Quantity, Request, ResourceValidator, Setup, Task,
};

/// The most of each resource, by name. Unlike `Resources`, it can hold a 0.
type Cap = BTreeMap<String, Quantity>;

struct SizeCap {
    default: Cap,
    caps: BTreeMap<String, Cap>,
}

impl Plugin for SizeCap {
    const NAME: &str = "size-cap";
    const ABOUT: &str = "Caps the size of each job and launch, by role";
    const OPTIONS: &[(&str, &str)] = &[
        ("caps", "Each role's cap, such as { eng = \"cpus:8;gpus:0\" }; it also covers eng/web"),
        ("default", "The cap of other roles (default: none)"),
    ];

    fn new(setup: &Setup) -> Result<Self, Error> {
        let default = setup.option::<String>("default")?.unwrap_or_default();
        let default = parse(&default).map_err(|error| format!("option default: {error}"))?;
        let mut caps = BTreeMap::new();
        for (role, text) in setup.option::<BTreeMap<String, String>>("caps")?.unwrap_or_default() {
            let cap = parse(&text).map_err(|error| format!("option caps: role {role:?}: {error}"))?;
            caps.insert(role, cap);
        }
        Ok(Self { default, caps })
    }
}

fn parse(text: &str) -> Result<Cap, Error> {
    let entry = |entry: &str| {
        let (name, amount) = entry.split_once(':').ok_or(format!("{entry:?} is not like \"cpus:8\""))?;
        Ok((name.trim().into(), Quantity::parse(name.trim(), amount.trim())?))
    };
    text.split(';').filter(|entry| !entry.trim().is_empty()).map(entry).collect()
}

impl SizeCap {
    /// Holds a request to the cap of the nearest role on its path. `asked` gives thousandths, widened for sums.
    fn check(&self, role: &str, asked: impl Fn(&str) -> i128) -> Result<(), String> {
        let mut path = successors(Some(role), |role| role.rsplit_once('/').map(|(parent, _)| parent));
        let cap = path.find_map(|role| self.caps.get(role)).unwrap_or(&self.default);
        match cap.iter().find(|(name, most)| asked(name) > most.0.into()) {
            Some((name, most)) => Err(format!("role {role} may ask for at most {most} {name} at once")),
            None => Ok(()),
        }
    }
}

impl ResourceValidator for SizeCap {
    fn check_job(&mut self, asker: &Asker, job: &Job) -> Result<(), String> {
        self.check(&asker.role.name, |name| i128::from(job.task.quantity(name).0) * i128::from(job.count))
    }

    fn check_operation(&mut self, asker: &Asker, request: &Request) -> Result<Vec<Conversion>, String> {
        if let Operation::Launch(tasks) = request.operation {
            self.check(&asker.role.name, |name| {
                let named = tasks.iter().flat_map(Task::uses).filter(|resource| resource.name == name);
                named.filter_map(|resource| resource.value.scalar()).map(|amount| i128::from(amount.0)).sum()
            })?;
        }
        Ok(Vec::new())
    }
}

allocator_api::export!(validator: SizeCap);

#[cfg(test)]
mod tests;

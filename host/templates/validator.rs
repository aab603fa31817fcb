//! Refuses jobs that have too many tasks.

use allocator_api::{Asker, Error, Job, Plugin, ResourceValidator, Setup};

struct Policy {
    max_tasks: u32,
}

impl Plugin for Policy {
    const NAME: &str = "{{name}}";
    const ABOUT: &str = "Refuses jobs that have too many tasks";
    const OPTIONS: &[(&str, &str)] = &[("max_tasks", "The most tasks in one job (default: 100)")];

    fn new(setup: &Setup) -> Result<Self, Error> {
        Ok(Self { max_tasks: setup.option("max_tasks")?.unwrap_or(100) })
    }
}

impl ResourceValidator for Policy {
    /// `Err` refuses the job, with a reason for whoever submitted it.
    fn check_job(&mut self, _: &Asker, job: &Job) -> Result<(), String> {
        if job.count > self.max_tasks {
            return Err(format!("a job may have at most {} tasks", self.max_tasks));
        }
        Ok(())
    }
}

allocator_api::export!(validator: Policy);

#[cfg(test)]
mod tests {
    use allot_testkit::{JobSpec, Scenario};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_job_with_too_many_tasks_is_refused() {
        let mut cluster = Scenario::new("cpus:8").validator::<Policy>(json!({"max_tasks": 2}));
        cluster.submit("pair", "eng", JobSpec::new("cpus:1").count(2));
        let refusal = cluster.try_submit("trio", "eng", JobSpec::new("cpus:1").count(3));
        assert_eq!(refusal.unwrap_err(), "a job may have at most 2 tasks");
        assert_eq!(cluster.place(), ["pair"]);
    }

    #[test]
    fn keeps_the_rules_of_a_validator() {
        allot_testkit::check_validator::<Policy>(json!({}));
    }
}

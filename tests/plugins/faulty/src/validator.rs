//! Rations jobs, and lets every operation pass.

use allocator_api::{
    Asker, Conversion, Error, Job, Plugin, Quantity, Request, Resource, ResourceValidator, Setup,
};

use crate::{Fault, coin};

pub struct FaultyValidator {
    fault: Fault,
    jobs_left: u32,
}

impl Plugin for FaultyValidator {
    const NAME: &str = "faulty-validator";
    const OPTIONS: &[(&str, &str)] = crate::OPTIONS;

    fn new(setup: &Setup) -> Result<Self, Error> {
        let fault = Fault::new(setup)?;
        Ok(Self { jobs_left: if fault.is("whim") && coin() { 0 } else { 3 }, fault })
    }
}

impl ResourceValidator for FaultyValidator {
    fn check_job(&mut self, _: &Asker, job: &Job) -> Result<(), String> {
        if job.count > 1 {
            self.fault.strike();
        }
        let reason = if self.fault.is("mute") { "" } else { "the ration is used up" };
        self.jobs_left = self.jobs_left.checked_sub(1).ok_or(reason)?;
        Ok(())
    }

    fn check_operation(&mut self, _: &Asker, _: &Request) -> Result<Vec<Conversion>, String> {
        let cpus = |units: i64| Resource::new("cpus", Quantity(units * 1000));
        Ok(match self.fault.0.as_str() {
            "mint" => vec![Conversion { from: cpus(1), to: cpus(2) }],
            "overdraw" => vec![Conversion { from: cpus(99), to: cpus(99) }],
            _ => Vec::new(),
        })
    }
}

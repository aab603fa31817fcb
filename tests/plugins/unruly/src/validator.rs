//! Allows everything, except that it goes wrong for the framework `f`.

use allocator_api::{
    Asker, Conversion, Error, Job, Plugin, Quantity, Request, Resource, ResourceValidator, Setup,
};

use crate::{Fault, OPTIONS, rant};

pub struct Unruly(Fault);

impl Plugin for Unruly {
    const NAME: &str = "unruly-validator";
    const OPTIONS: &[(&str, &str)] = OPTIONS;

    fn new(setup: &Setup) -> Result<Self, Error> {
        Fault::new(setup).map(Self)
    }
}

impl ResourceValidator for Unruly {
    fn check_job(&mut self, asker: &Asker, _: &Job) -> Result<(), String> {
        self.0.trip("check_job");
        if asker.framework.name == "f" { Err(rant()) } else { Ok(()) }
    }

    fn check_operation(&mut self, asker: &Asker, _: &Request) -> Result<Vec<Conversion>, String> {
        if asker.framework.name != "f" {
            return Ok(Vec::new());
        }
        self.0.trip("check_operation");
        let one = |name| Resource::new(name, Quantity(1000));
        let (cpu, debt) = (one("cpus"), Resource::new("cpus", Quantity(i64::MIN)));
        let reserved =
            "cpus(ops):1".parse::<allocator_api::Resources>().unwrap().iter().next().unwrap().clone();
        let (from, to, count) = match self.0.0.as_str() {
            "more" => (cpu, Resource::new("cpus", Quantity(2000)), 1),
            "alchemy" => (cpu, one("gpus"), 1),
            "static" => (cpu, reserved, 1),
            "negative" => (debt.clone(), debt, 1),
            "flood" => (cpu.clone(), cpu, 100_000),
            _ => return Ok(Vec::new()),
        };
        Ok(vec![Conversion { from, to }; count])
    }
}

//! The usual rules for jobs, launches, reservations and persistent volumes.

mod launch;
mod offer;
mod reservations;
mod volumes;

use allocator_api::{
    Asker, Conversion, Error, Job, Operation, Plugin, Request, Resource, ResourceValidator, Resources, Setup,
    Time,
};

use offer::Offer;
use volumes::Volumes;

struct Standard;

impl Plugin for Standard {
    const NAME: &str = "standard-validator";
    const ABOUT: &str = "Checks jobs, launches, reservations and persistent volumes";

    fn new(_: &Setup) -> Result<Self, Error> {
        Ok(Self)
    }
}

impl ResourceValidator for Standard {
    fn check_job(&mut self, _: &Asker, job: &Job) -> Result<(), String> {
        let plain =
            |r: &Resource| r.value.scalar().is_some() && r.reservation().is_none() && r.volume().is_none();
        match job.task.iter().find(|resource| !plain(resource)) {
            Some(resource) => {
                Err(format!("a job asks only for scalars with no role or volume, not {resource}"))
            }
            None if job.count == 0 => Err("the job has no tasks".into()),
            None if job.task.is_empty() => Err("the job's tasks use no resources".into()),
            None if job.estimate < Time::ZERO => Err("the job's estimate is negative".into()),
            None => Ok(()),
        }
    }

    fn check_operation(&mut self, asker: &Asker, request: &Request) -> Result<Vec<Conversion>, String> {
        let mut offer = Offer::new(asker, request);
        let mut volumes = Volumes::new(request);
        match request.operation {
            Operation::Launch(tasks) => return launch::check(tasks, &mut offer, &mut volumes),
            Operation::Reserve(resources) => {
                each(resources, |resource| reservations::reserve(resource, &asker.role.name, &mut offer))
            }
            Operation::Unreserve(resources) => {
                each(resources, |resource| reservations::unreserve(resource, &mut offer))
            }
            Operation::Create(resources) => {
                each(resources, |volume| volumes.create(volume, &mut offer).map(drop))
            }
            Operation::Destroy(resources) => each(resources, |volume| volumes.take(volume, &mut offer)),
        }?;
        Ok(Vec::new())
    }
}

/// Checks each resource of an operation, which must name some.
fn each(resources: &Resources, check: impl FnMut(&Resource) -> Result<(), String>) -> Result<(), String> {
    if resources.is_empty() {
        return Err("the operation names no resources".into());
    }
    resources.iter().try_for_each(check)
}

allocator_api::export!(validator: Standard);

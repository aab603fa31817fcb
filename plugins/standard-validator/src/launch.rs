//! A launch must fit the offer, and may turn reserved disk into volumes on the way.

use std::collections::BTreeSet;

use allocator_api::{Conversion, Resource, Task};

use crate::offer::Offer;
use crate::volumes::Volumes;

/// Returns a conversion for each new volume.
pub fn check(tasks: &[Task], offer: &mut Offer, volumes: &mut Volumes) -> Result<Vec<Conversion>, String> {
    if tasks.is_empty() {
        return Err("the launch has no tasks".into());
    }
    let mut ids = BTreeSet::new();
    let mut conversions = Vec::new();
    for task in tasks {
        if task.id.is_empty() {
            return Err("a task has no id".into());
        }
        if !ids.insert(&task.id) {
            return Err(format!("two tasks have the id {:?}", task.id));
        }
        if task.resources.is_empty() {
            return Err(format!("task {:?} uses no resources", task.id));
        }
        for resource in task.uses() {
            let conversion = acquire(resource, offer, volumes);
            conversions.extend(conversion.map_err(|reason| format!("task {:?}: {reason}", task.id))?);
        }
    }
    Ok(conversions)
}

fn acquire(
    resource: &Resource,
    offer: &mut Offer,
    volumes: &mut Volumes,
) -> Result<Option<Conversion>, String> {
    match resource.volume() {
        Some(_) if volumes.is_offered(resource) => volumes.take(resource, offer).map(|()| None),
        Some(_) => volumes.create(resource, offer).map(Some),
        None => match offer.take(resource) {
            Ok(()) => Ok(None),
            Err(reason) if offer.has_in_another_role(resource) => {
                Err(format!("{reason}; a launch cannot change a resource's role"))
            }
            Err(reason) => Err(reason),
        },
    }
}

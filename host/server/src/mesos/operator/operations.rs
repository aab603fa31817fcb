//! What an operator does to agents and frameworks.

use allocator_api::{Operation, Resource, Resources};
use allot_console::{Failure, Result};
use axum::http::StatusCode;

use crate::Desk;
use crate::mesos::wire::{self, resources};

/// One of [`Operation`]'s variants.
pub type Kind = fn(Resources) -> Operation;

/// Reserves, unreserves, creates or destroys. Mesos answers 202, but here it is done by then.
pub async fn operate(desk: &Desk, kind: Kind, agent: String, named: &[wire::Resource]) -> Result<StatusCode> {
    let named = resources::read(named)?;
    if named.is_empty() {
        return Err(Failure::invalid("the call names no resources"));
    }
    desk.call(move |master| {
        let total = &master.agent(&agent).map_err(Failure::invalid)?.total;
        let operation = match kind(named) {
            Operation::Destroy(volumes) => {
                Operation::Destroy(Resources::sum(volumes.iter().map(|it| as_created(it, total).clone()))?)
            }
            other => other,
        };
        master.operate(&agent, &operation)
    })
    .await?;
    Ok(StatusCode::ACCEPTED)
}

/// An operator need not know with which path and principal a volume was made.
fn as_created<'a>(named: &'a Resource, total: &'a Resources) -> &'a Resource {
    let key = |it: &'a Resource| Some((&it.volume()?.id, it.role(), &it.value));
    total.iter().find(|own| own.volume().is_some() && key(own) == key(named)).unwrap_or(named)
}

pub async fn teardown(desk: &Desk, framework: String) -> Result<()> {
    desk.call(move |master| {
        master.framework(&framework).map_err(Failure::invalid)?;
        master.teardown(&framework)
    })
    .await
}

//! A sorter that panics in the middle of a run, and a validator that refuses some jobs.

use allocator_api::{Asker, Cluster, Error, Job, Keyed, Node, Plugin, ResourceValidator, Setup, SortKey};

struct Brittle;

impl Plugin for Brittle {
    const NAME: &str = "brittle";

    fn new(_: &Setup) -> Result<Self, Error> {
        Ok(Self)
    }
}

impl SortKey for Brittle {
    type Key = u64;
    type State = ();

    fn key(&self, node: &Node, _: &(), _: &Cluster) -> u64 {
        assert!(node.grants == 0, "snapped");
        node.grants
    }
}

struct NeedsTicket;

impl Plugin for NeedsTicket {
    const NAME: &str = "needs-ticket";

    fn new(_: &Setup) -> Result<Self, Error> {
        Ok(Self)
    }
}

impl ResourceValidator for NeedsTicket {
    fn check_job(&mut self, _: &Asker, job: &Job) -> Result<(), String> {
        job.attributes.get("ticket").map(drop).ok_or("no ticket".into())
    }
}

allocator_api::export!(sorter: Keyed<Brittle>, validator: NeedsTicket);

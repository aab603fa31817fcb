//! The `[serve]` table.

use std::path::PathBuf;

use allocator_api::Time;
use allot_workload::Span;
use serde::Deserialize;

/// How the service keeps time with agents and frameworks, and how much it remembers.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Serve {
    /// The address to listen on.
    pub listen: Option<String>,
    /// The folder of the store.
    pub data_dir: Option<PathBuf>,
    /// The file of principals and their secrets.
    pub principals: Option<PathBuf>,
    /// The time between offer cycles.
    pub allocation_interval: Span,
    /// An offer is rescinded after this long.
    pub offer_timeout: Span,
    /// The time between a framework's heartbeats.
    pub heartbeat_interval: Span,
    /// A status that is not acknowledged is sent again after this long.
    pub update_retry: Span,
    /// An agent whose runner is silent for this long is deactivated.
    pub agent_timeout: Span,
    /// After this long it is removed.
    pub agent_lost_after: Span,
    /// The time between saves of the sorters' memories.
    pub memory_interval: Span,
    /// How many ended tasks are kept.
    pub task_history: usize,
    /// How many ended jobs are kept.
    pub job_history: usize,
}

impl Default for Serve {
    fn default() -> Self {
        let seconds = |seconds| Span(Time::from_seconds(seconds));
        Self {
            listen: None,
            data_dir: None,
            principals: None,
            allocation_interval: seconds(0.1),
            offer_timeout: seconds(30.0),
            heartbeat_interval: seconds(15.0),
            update_retry: seconds(10.0),
            agent_timeout: seconds(30.0),
            agent_lost_after: seconds(300.0),
            memory_interval: seconds(60.0),
            task_history: 10_000,
            job_history: 100_000,
        }
    }
}

impl Serve {
    /// The key of a setting that cannot work, and why.
    pub(crate) fn check(&self) -> Result<(), (&'static str, &'static str)> {
        let spans = [
            ("offer_timeout", self.offer_timeout),
            ("heartbeat_interval", self.heartbeat_interval),
            ("update_retry", self.update_retry),
            ("agent_timeout", self.agent_timeout),
            ("memory_interval", self.memory_interval),
        ];
        match spans.into_iter().find(|(_, span)| span.0 == Time::ZERO) {
            Some((key, _)) => Err((key, "it must be above 0")),
            None if self.agent_lost_after < self.agent_timeout => {
                Err(("agent_lost_after", "it must be at least agent_timeout"))
            }
            None => Ok(()),
        }
    }
}

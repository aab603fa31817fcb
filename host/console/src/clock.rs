//! The time, for an engine that runs in real time.

use std::time::{Instant, SystemTime};

use allocator_api::Time;

/// Milliseconds since 1970. It is set once, so a step of the system's clock ends no timeout early.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    set_to: Time,
    at: Instant,
}

impl Default for Clock {
    fn default() -> Self {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { set_to: Time::from_seconds(since_1970.as_secs_f64()), at: Instant::now() }
    }
}

impl Clock {
    /// The time.
    pub fn now(&self) -> Time {
        self.set_to + Time::from_seconds(self.at.elapsed().as_secs_f64())
    }
}

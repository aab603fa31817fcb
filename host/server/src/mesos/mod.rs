//! Mesos's HTTP APIs. Its JSON stays in here.

pub mod operator;
pub mod scheduler;
pub mod wire;

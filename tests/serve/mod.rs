//! Tests of `allot serve`.

mod crash;
mod durability;
pub mod framework;
#[cfg(target_os = "linux")]
mod full_disk;
mod scheduler;
mod scheduler_lifecycle;
mod agents;
mod commands;
mod jobs;
mod access;
mod lifecycle;
mod malformed;
mod routes;
mod metrics;
mod operator;
mod server;
mod store;
mod shadows;
mod swap;

pub use server::{Client, Reply, Server, until, until_some};

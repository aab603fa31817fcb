//! Tests of `allot serve`.

pub mod framework;
mod server;

pub use server::{Client, Reply, Server, until, until_some};

//! Tests of `allot serve`.

mod server;

pub use server::{Client, Reply, Server, until, until_some};

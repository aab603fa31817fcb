//! A library built on the 1.0 boundary.

include!("imports.rs");
include!("data.rs");
include!("calls.rs");

mod plugins;

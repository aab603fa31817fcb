//! The same library, on a boundary in which one type differs.

include!("imports.rs");
include!(concat!(env!("OUT_DIR"), "/data.rs"));
include!("calls.rs");

mod plugins;

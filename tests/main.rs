//! Tests that drive the binary. They are one target, since each target costs a link.

mod config;
mod frame;
mod libraries;
mod loading;
mod sandbox;
mod sorters;

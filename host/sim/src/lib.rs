//! Replays a workload under several policies and reports how they differ.
//!
//! A [`Plan`] has an [`Arm`] for each policy. Running it gives each arm a [`Schedule`], from which its [`Figures`]
//! follow, and [`report`] writes those out. All placement is the engine's: this crate only keeps the clock.

mod cluster;
mod comparison;
mod confidence;
mod figures;
mod plan;
pub mod report;
mod resize;
mod schedule;
mod seeds;
mod series;
mod simulation;
mod what_if;

pub use cluster::Cluster;
pub use comparison::{Comparison, Outcome, Trial};
pub use confidence::Interval;
pub use figures::{Change, Figures, Mover, Movers, NeverStarted, Reading, RoleFigures, Share, Shortfall, SizeFigures, Waits, movers};
pub use plan::{Arm, Overrides, Plan};
pub use schedule::{Eviction, Fate, Schedule};
pub use seeds::MAX_SEEDS;
pub use simulation::simulate;

/// Why a comparison could not be made. A plugin's fault is no such error: it fails one arm.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting is wrong.
    #[error(transparent)]
    Config(#[from] allot_config::Error),
    /// The log could not be read.
    #[error(transparent)]
    Workload(#[from] allot_workload::Error),
    /// A window, a warm-up or a scale cannot be applied.
    #[error("{0}")]
    WhatIf(String),
    /// The jobs ask for more than any cluster can have.
    #[error("no cluster can be assumed for these jobs: {0}")]
    Cluster(allocator_api::ResourceError),
}

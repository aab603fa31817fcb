//! The engine's clock.

use std::ops::{Add, Sub};

use abi_stable::StableAbi;
use serde::{Deserialize, Serialize};

/// An instant or a span, in milliseconds. Sums saturate. Where the clock starts is up to the host.
#[repr(transparent)]
#[derive(
    StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Time(pub i64);

impl Time {
    /// The start of the clock, or no time at all.
    pub const ZERO: Self = Self(0);
    /// Later than everything, or without end.
    pub const NEVER: Self = Self(i64::MAX);

    /// The nearest time to this many seconds.
    #[inline]
    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1000.0).round() as i64)
    }

    /// In seconds.
    #[inline]
    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1000.0
    }
}

impl Add for Time {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Time {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

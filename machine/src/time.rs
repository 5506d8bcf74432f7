//! Time, as the machine is told it.

use std::{
    ops::{Add, Sub},
    time::Duration,
};

/// How often a driver gives [`Input::Tick`](crate::Input::Tick).
pub const TICK: Duration = Duration::from_millis(100);

/// A reading of a monotonic clock: how long ago the machine was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub Duration);

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

impl Sub for Time {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        self.0 - earlier.0
    }
}

//! Exit codes, and which outranks which.

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Violation = 1,
    Damage = 2,
    Inconclusive = 3,
    Missed = 4,
    Success,
}

impl Exit {
    /// The worst of those that apply.
    pub fn worst(candidates: impl IntoIterator<Item = (bool, Self)>) -> Self {
        candidates.into_iter().filter_map(|(applies, exit)| applies.then_some(exit)).min().unwrap_or(Self::Success)
    }

    pub const fn code(self) -> u8 {
        if matches!(self, Self::Success) { 0 } else { self as u8 }
    }
}

//! Turns bare findings into explanations. It reads the log again, so only a failing check pays for it.

pub mod blame;
pub mod difference;
pub mod sight;
pub mod story;
pub mod trace;

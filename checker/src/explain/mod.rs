//! Turns bare findings into explanations. It reads the log again, so only a failing check pays for it.

pub mod blame;
pub mod cause;
pub mod difference;
mod mistake;
pub mod observation;
pub mod story;
pub mod trace;

//! The table. Its state follows from the records alone.

mod cell;
mod counters;
mod image;
mod paged;
mod state;
mod strings;
mod tail;
#[cfg(test)]
mod tests;
mod values;

pub use image::{Detail, Image};
pub use paged::Lineage;
pub use state::{Answer, Effect, Table};
pub use values::FrozenValues;

//! What the fuzz targets share.

pub mod batches;
mod heap;
pub mod pieces;
pub mod requests;
pub mod seeds;

pub use heap::Capped;

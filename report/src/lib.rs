//! Verdicts and figures, for people and for CI: of one run ([`Results`]), of several ([`Series`]), and of two builds
//! ([`Comparison`]).
//!
//! Each words its content once, as a `document`, which is then laid out as text, Markdown or HTML. Users' keys and
//! names are made harmless there, so that no wording can forget to.

mod chart;
mod comparison;
mod document;
pub mod escape;
mod exit;
mod files;
mod junit;
mod results;
mod series;
mod words;

pub use comparison::Comparison;
pub use exit::Exit;
pub use results::Results;
pub use series::Series;

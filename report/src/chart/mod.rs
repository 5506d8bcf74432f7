//! The geometry of the drawings. The templates turn it into SVG.

mod axis;
mod lanes;
mod plot;

pub use axis::{Axis, Unit};
pub use lanes::Lanes;
pub use plot::{Curve, Plot};

/// The width of every drawing, in its own units, which are about a pixel each.
const WIDTH: f64 = 960.0;

/// A labelled place on an axis.
pub struct Tick {
    pub at: f64,
    pub label: String,
}

/// A stretch of the horizontal axis.
pub struct Stretch {
    pub x: f64,
    pub width: f64,
}

impl Stretch {
    /// Wide enough to be seen, however short.
    fn between(left: f64, right: f64) -> Self {
        Self { x: left, width: rounded((right - left).max(2.0)) }
    }
}

/// A tenth of a pixel is enough, and keeps the file small.
fn rounded(place: f64) -> f64 {
    (place * 10.0).round() / 10.0
}

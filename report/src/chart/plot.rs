//! Curves between two axes.

use std::ops::Range;

use askama::Template;

use super::{Axis, Stretch, Tick, WIDTH};
use crate::document::Text;

const ACROSS: Range<f64> = 72.0..WIDTH - 32.0;
const UP: Range<f64> = 220.0..22.0;
/// A longer curve is thinned to this many stretches, of which each keeps its lowest and its highest point.
const STRETCHES_MAX: usize = 400;
const DOTS_MAX: usize = 64;
const BANDS_MAX: usize = 200;
const LABEL_MAX: usize = 24;
/// A generous width for a character of a label.
const CHARACTER_WIDTH: f64 = 6.5;

pub struct Curve {
    /// Also picks the colour, in the style sheet.
    pub name: &'static str,
    /// `None` breaks the line.
    pub points: Vec<Option<(f64, f64)>>,
}

impl Curve {
    pub fn heights(curves: &[Self]) -> impl Iterator<Item = f64> {
        curves.iter().flat_map(|curve| curve.points.iter().flatten().map(|&(_, y)| y))
    }
}

#[derive(Template)]
#[template(path = "plot.html")]
pub struct Plot {
    title: String,
    x: Axis,
    y: Axis,
    lines: Vec<Line>,
    bands: Vec<(Stretch, Text)>,
    labels: Vec<Label>,
}

struct Line {
    name: &'static str,
    path: String,
    dots: Vec<(f64, f64)>,
}

struct Label {
    x: f64,
    y: f64,
    text: Text,
}

impl Label {
    fn covers(&self, other: &Self) -> bool {
        let characters = (self.text.as_str().len() + other.text.as_str().len()) as f64;
        (self.x - other.x).abs() < characters * CHARACTER_WIDTH / 2.0 && (self.y - other.y).abs() < 12.0
    }
}

impl Plot {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis, curves: &[Curve]) -> Self {
        let mut plot = Self { title: title.into(), x, y, lines: Vec::new(), bands: Vec::new(), labels: Vec::new() };
        plot.lines = curves.iter().map(|curve| plot.line(curve)).collect();
        plot
    }

    fn place(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (self.x.place(x, &ACROSS), self.y.place(y, &UP))
    }

    fn line(&self, curve: &Curve) -> Line {
        let points: Vec<_> = thinned(&curve.points).into_iter().map(|point| point.map(|at| self.place(at))).collect();
        // "h0" makes a point that stands alone visible.
        let piece = |piece: &[Option<(f64, f64)>]| {
            let places: Vec<_> = piece.iter().flatten().map(|(x, y)| format!("{x},{y}")).collect();
            (!places.is_empty()).then(|| format!("M{}h0", places.join(" ")))
        };
        let path = points.split(Option::is_none).filter_map(piece).collect();
        let dots: Vec<_> = points.into_iter().flatten().collect();
        Line { name: curve.name, path, dots: if dots.len() <= DOTS_MAX { dots } else { Vec::new() } }
    }

    /// Shades named spans of the horizontal axis. If there are too many to tell apart, neighbours become one.
    pub fn shaded<'a>(mut self, spans: impl Iterator<Item = (Range<f64>, &'a str)>) -> Self {
        let mut spans: Vec<_> = spans
            .filter(|(span, _)| self.x.overlaps(span))
            .map(|(span, name)| (self.x.place(span.start, &ACROSS), self.x.place(span.end, &ACROSS), name))
            .collect();
        spans.sort_by(|a, b| a.0.total_cmp(&b.0));
        if spans.len() > BANDS_MAX {
            spans.dedup_by(|next, (_, right, name)| {
                let touches = next.0 <= *right + WIDTH / BANDS_MAX as f64;
                if touches {
                    (*right, *name) = (right.max(next.1), if *name == next.2 { *name } else { "several" });
                }
                touches
            });
        }
        for (left, right, name) in spans {
            let name = Text::within(name, LABEL_MAX);
            self.add_label(Label { x: super::rounded(left.midpoint(right)), y: UP.end - 7.0, text: name.clone() });
            self.bands.push((Stretch::between(left, right), name));
        }
        self
    }

    /// Writes a name above each point that has room for it.
    pub fn labelled(mut self, points: impl Iterator<Item = ((f64, f64), String)>) -> Self {
        for (point, name) in points.take(DOTS_MAX) {
            let (x, y) = self.place(point);
            self.add_label(Label { x, y: y - 9.0, text: Text::within(&name, LABEL_MAX) });
        }
        self
    }

    fn add_label(&mut self, label: Label) {
        if !self.labels.iter().any(|other| other.covers(&label)) {
            self.labels.push(label);
        }
    }

    fn x_ticks(&self) -> Vec<Tick> {
        self.x.ticks(&ACROSS)
    }

    fn y_ticks(&self) -> Vec<Tick> {
        self.y.ticks(&UP)
    }
}

fn thinned(points: &[Option<(f64, f64)>]) -> Vec<Option<(f64, f64)>> {
    if points.len() <= 2 * STRETCHES_MAX {
        return points.to_vec();
    }
    let extremes = |stretch: &[Option<(f64, f64)>]| {
        let lowest = stretch.iter().flatten().copied().min_by(|a, b| a.1.total_cmp(&b.1));
        let highest = stretch.iter().flatten().copied().max_by(|a, b| a.1.total_cmp(&b.1));
        if lowest <= highest { [lowest, highest] } else { [highest, lowest] }
    };
    points.chunks(points.len().div_ceil(STRETCHES_MAX)).flat_map(extremes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_a_single_peak_and_a_single_stall() {
        let mut points: Vec<_> = (0..100_000).map(|second| Some((f64::from(second), 5.0))).collect();
        (points[777], points[778]) = (Some((777.0, 900.0)), Some((778.0, 0.0)));
        let thin = thinned(&points);
        assert!(thin.len() <= 2 * STRETCHES_MAX && thin.is_sorted_by_key(|point| point.unwrap().0));
        assert!(thin.contains(&points[777]) && thin.contains(&points[778]));
    }
}

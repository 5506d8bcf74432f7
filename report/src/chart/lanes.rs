//! The attempts around a finding, one above another on a time line.

use std::ops::Range;

use askama::Template;
use kafkatable_checker::Nearby;

use super::{Axis, Stretch, Tick, Unit, WIDTH};
use crate::{document::Text, words};

const ACROSS: Range<f64> = 360.0..WIDTH - 32.0;
const LANE_HEIGHT: usize = 22;

#[derive(Template)]
#[template(path = "lanes.html")]
pub struct Lanes {
    start_s: f64,
    lanes: Vec<Lane>,
    ticks: Vec<Tick>,
    height: usize,
}

struct Lane {
    y: usize,
    replica: Text,
    text: Text,
    bar: Stretch,
    is_subject: bool,
}

impl Lanes {
    /// `None` if there are no attempts.
    pub fn new(attempts: &[Nearby]) -> Option<Self> {
        let start_ns = attempts.iter().map(|attempt| attempt.start_ns).min()?;
        let since_start_us = |ns: i64| ns.saturating_sub(start_ns) as f64 / 1e3;
        let axis =
            Axis::linear(0.0, since_start_us(attempts.iter().map(|attempt| attempt.end_ns).max()?), Unit::Micros);
        let place = |ns| axis.place(since_start_us(ns), &ACROSS);
        let lanes = attempts.iter().enumerate().map(|(number, attempt)| Lane {
            y: number * LANE_HEIGHT,
            replica: Text::within(&attempt.replica, 14),
            text: Text::within(&attempt.text, 36),
            bar: Stretch::between(place(attempt.start_ns), place(attempt.end_ns)),
            is_subject: attempt.is_subject,
        });
        let height = attempts.len() * LANE_HEIGHT;
        Some(Self { start_s: words::seconds(start_ns), lanes: lanes.collect(), ticks: axis.ticks(&ACROSS), height })
    }
}

//! Scales, and round values to mark on them.

use std::ops::Range;

use kafkatable_protocol::text::grouped;

use super::{Tick, rounded};

const STEPS_WANTED: f64 = 8.0;

#[derive(Clone, Copy)]
pub enum Unit {
    Count,
    Seconds,
    Micros,
    /// 1 is the 90th percentile, 2 the 99th, and so on.
    Nines,
}

impl Unit {
    fn label(self, value: f64) -> String {
        // Sums of steps such as 0.1 are not exact. Adding zero drops the sign of -0.
        let exact = |value: f64| (value * 1e6).round() / 1e6 + 0.0;
        match self {
            Self::Micros if value == 0.0 => "0".to_owned(),
            Self::Count if value >= 1000.0 => grouped(value.round() as u64),
            Self::Count => exact(value).to_string(),
            Self::Seconds => format!("{} s", exact(value)),
            Self::Micros if value.abs() < 1e3 => format!("{} µs", exact(value)),
            Self::Micros if value.abs() < 1e6 => format!("{} ms", exact(value / 1e3)),
            Self::Micros => format!("{} s", exact(value / 1e6)),
            Self::Nines => format!("p{}", exact(100.0 - 100.0 * 0.1_f64.powf(value))),
        }
    }
}

pub struct Axis {
    span: Range<f64>,
    is_logarithmic: bool,
    marks: Vec<f64>,
    unit: Unit,
}

impl Axis {
    pub fn linear(low: f64, high: f64, unit: Unit) -> Self {
        let high = if high > low { high } else { low + 1.0 };
        let step = round_step(high - low);
        let marks = ((low / step).ceil() as i64..=(high / step + 1e-9).floor() as i64).map(|steps| steps as f64 * step);
        Self { span: low..high, is_logarithmic: false, marks: marks.collect(), unit }
    }

    /// Up to a round value above all of `values`.
    pub fn from_zero(values: impl Iterator<Item = f64>, unit: Unit) -> Self {
        let high = values.fold(1.0, f64::max) * 1.03;
        let step = round_step(high);
        Self::linear(0.0, (high / step).ceil() * step, unit)
    }

    /// Logarithmic, because a stall is a thousand times the median and both must be readable.
    pub fn latency(values_us: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values_us.fold((f64::MAX, 1.0_f64), |(low, high), us| (low.min(us), high.max(us)));
        let low = low.clamp(0.001, high);
        let factors: &[f64] = if high / low > 300.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let round: Vec<_> =
            (-4..16).flat_map(|power| factors.iter().map(move |factor| factor * 10_f64.powi(power))).collect();
        let first = round.partition_point(|&value| value < low) - 1;
        let last = round.partition_point(|&value| value <= high).min(round.len() - 1);
        let marks = round[first..=last].to_vec();
        Self { span: round[first]..round[last], is_logarithmic: true, marks, unit: Unit::Micros }
    }

    pub fn percentiles(nines: u32) -> Self {
        let marks = [2_f64.log10()].into_iter().chain((1..=nines).map(f64::from)).collect();
        Self { span: 0.0..f64::from(nines), is_logarithmic: false, marks, unit: Unit::Nines }
    }

    /// Where `value` lies if the axis is drawn over `pixels`. What lies outside it is put at its edge.
    pub(super) fn place(&self, value: f64, pixels: &Range<f64>) -> f64 {
        let scaled = |value: f64| if self.is_logarithmic { value.ln() } else { value };
        let [value, low, high] =
            [value.max(self.span.start).min(self.span.end), self.span.start, self.span.end].map(scaled);
        rounded(pixels.start + (value - low) / (high - low) * (pixels.end - pixels.start))
    }

    pub(super) fn overlaps(&self, span: &Range<f64>) -> bool {
        span.start <= self.span.end && self.span.start <= span.end
    }

    pub(super) fn ticks(&self, pixels: &Range<f64>) -> Vec<Tick> {
        self.marks.iter().map(|&mark| Tick { at: self.place(mark, pixels), label: self.unit.label(mark) }).collect()
    }
}

fn round_step(length: f64) -> f64 {
    let rough = length / STEPS_WANTED;
    let power = 10_f64.powf(rough.log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= rough).unwrap_or(10.0)
}

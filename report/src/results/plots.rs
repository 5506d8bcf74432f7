//! The drawings of one run.

use kafkatable_protocol::Method;
use kafkatable_runfolder::latency::Point;

use super::Results;
use crate::{
    chart::{Axis, Curve, Plot, Unit},
    document::Block,
    words,
};

const POINTS_PER_NINE: u32 = 40;

impl Results {
    /// Throughput and latency on one time axis.
    pub(super) fn timelines(&self) -> Vec<Block> {
        let timeline = self.report.latency.as_ref().map_or(&[][..], |latency| &latency.timeline);
        let (Some(first), Some(last)) = (timeline.first(), timeline.last()) else { return Vec::new() };
        let interval_s = timeline.windows(2).map(|pair| pair[1].second - pair[0].second).min().unwrap_or(1) as f64;
        // A point stands in the middle of its interval, so that it lines up with the faults within it.
        let curve = |name, height: fn(&Point) -> Option<f64>| {
            let place = |point: &Point| Some((point.second as f64 + interval_s / 2.0, height(point)?));
            Curve { name, points: timeline.iter().map(place).collect() }
        };
        let plot = |title, y, curves: &[Curve]| {
            let x = Axis::linear(first.second as f64, last.second as f64 + interval_s, Unit::Seconds);
            let faults = self
                .faults
                .iter()
                .map(|fault| (words::seconds(fault.start_ns)..words::seconds(fault.end_ns), fault.fault.as_str()));
            Block::Plot(Plot::new(title, x, y, curves).shaded(faults))
        };
        let throughput = [curve("all", |point| Some(point.ops_per_s))];
        let latency = [
            curve("p50", |point| measured(point.p50_us)),
            curve("p99", |point| measured(point.p99_us)),
            curve("max", |point| measured(point.max_us)),
        ];
        vec![
            plot("Operations a second", Axis::from_zero(Curve::heights(&throughput), Unit::Count), &throughput),
            plot("Latency over time", Axis::latency(Curve::heights(&latency)), &latency),
        ]
    }

    /// It reaches as far into the tail as there are operations to tell of it.
    pub(super) fn percentile_curve(&self) -> Option<Block> {
        let latency = self.report.latency.as_ref()?;
        let nines = self.figures()?.count.ilog10().clamp(2, 6);
        let curve = |method: Method| {
            let (_, distribution) = latency.of_method(Some(method))?;
            let points = (1..=nines * POINTS_PER_NINE).map(|step| {
                let x = f64::from(step) / f64::from(POINTS_PER_NINE);
                Some((x, measured(distribution.percentile_us(100.0 - 100.0 * 0.1_f64.powf(x)))?))
            });
            Some(Curve { name: method.name(), points: points.collect() })
        };
        let curves: Vec<_> = Method::ALL.into_iter().filter_map(curve).collect();
        let y = Axis::latency(Curve::heights(&curves));
        Some(Block::Plot(Plot::new("Latency by percentile", Axis::percentiles(nines), y, &curves)))
    }
}

/// An interval in which nothing ended has no latency, rather than a perfect one.
fn measured(us: f64) -> Option<f64> {
    (us > 0.0).then_some(us)
}

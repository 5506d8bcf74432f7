//! Gates on a run's figures, such as `get.p99<5ms`.

use std::{fmt, str::FromStr};

use kafkatable_protocol::Method;
use serde::Serialize;

use crate::latency::{Latency, micros};

#[derive(Clone, Debug, PartialEq)]
pub struct Threshold {
    text: String,
    method: Option<Method>,
    metric: Metric,
    comparison: Comparison,
    /// In the metric's unit: microseconds, operations a second, a count, or percent.
    limit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Metric {
    Percentile(f64),
    Max,
    Mean,
    Rate,
    Errors,
    ErrorShare,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Comparison {
    below: bool,
    or_equal: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Judged {
    pub threshold: String,
    pub observed: String,
    pub met: bool,
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let compact = text.split_whitespace().collect::<String>().to_lowercase();
        let at = compact.find(['<', '>']).ok_or("a threshold is written like p99<20ms or rate>=5000")?;
        let (name, limit) = (&compact[..at], &compact[at + 1..]);
        let comparison = Comparison { below: compact[at..].starts_with('<'), or_equal: limit.starts_with('=') };
        let limit = limit.strip_prefix('=').unwrap_or(limit);
        let (number, unit) =
            limit.split_at(limit.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(limit.len()));
        // Scaled as text, which rounds once: 1.001 * 1e3 is less than 1001.
        let scaled = |exponent: i8| {
            format!("{number}e{exponent}").parse().map_err(|_| format!("{limit:?} does not start with a number"))
        };
        scaled(0)?;

        let of_method = |method: Method| Some((Some(method), name.strip_prefix(method.name())?.strip_prefix('.')?));
        let (method, name) = Method::ALL.into_iter().find_map(of_method).unwrap_or((None, name));
        let metric = match name {
            "max" => Metric::Max,
            "mean" => Metric::Mean,
            "rate" => Metric::Rate,
            "errors" if unit == "%" => Metric::ErrorShare,
            "errors" => Metric::Errors,
            // As the column of latency.csv is called.
            "p999" => Metric::Percentile(99.9),
            _ => match name.strip_prefix('p').and_then(|percent| percent.parse().ok()) {
                Some(percent @ 0.0..=100.0) => Metric::Percentile(percent),
                _ => {
                    return Err(format!(
                        "{name:?} is unknown; use p50, p99.9 and so on, max, mean, rate or errors, alone or after inc., get., set., lookup. or remove."
                    ));
                }
            },
        };
        let exponent = match (metric, unit) {
            (Metric::Rate, "" | "/s") | (Metric::Errors, "") | (Metric::ErrorShare, _) => 0,
            (Metric::Rate | Metric::Errors, _) => return Err(format!("{name} does not take the unit {unit:?}")),
            (_, "ns") => -3,
            (_, "us" | "µs") => 0,
            (_, "ms") => 3,
            (_, "s") => 6,
            _ => return Err(format!("{name} needs a unit: ns, us, ms or s")),
        };
        Ok(Self { text: text.trim().to_owned(), method, metric, comparison, limit: scaled(exponent)? })
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Threshold {
    /// `None` if it is about all operations.
    pub fn method(&self) -> Option<Method> {
        self.method
    }

    pub fn limits_errors(&self) -> bool {
        matches!(self.metric, Metric::Errors | Metric::ErrorShare)
    }

    /// `unsent` operations were planned and never left; they count as errors. With no samples a threshold is missed.
    pub fn judge(&self, latency: Option<&Latency>, unsent: u64) -> Judged {
        let threshold = self.text.clone();
        let Some((figures, distribution)) = latency.and_then(|latency| latency.of_method(self.method)) else {
            return Judged { threshold, observed: "no samples".to_owned(), met: false };
        };
        let errors = (figures.errors + unsent) as f64;
        let value = match self.metric {
            Metric::Percentile(percent) => distribution.percentile_us(percent),
            Metric::Max => figures.max_us,
            Metric::Mean => figures.mean_us,
            Metric::Rate => figures.ops_per_s,
            Metric::Errors => errors,
            Metric::ErrorShare => 100.0 * errors / (figures.count + unsent) as f64,
        };
        let observed = match self.metric {
            Metric::Rate => format!("{value:.1}/s"),
            Metric::Errors => format!("{value}"),
            Metric::ErrorShare => format!("{value:.3}%"),
            _ => micros(value),
        };
        let Comparison { below, or_equal } = self.comparison;
        let met = if value == self.limit { or_equal } else { (value < self.limit) == below };
        Judged { threshold, observed, met }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::latency::tests::thousand_incs;

    #[test]
    fn thresholds_are_judged_against_their_own_kind() {
        let latency = thousand_incs().1;
        let met = |text: &str| text.parse::<Threshold>().unwrap().judge(Some(&latency), 0).met;
        for text in
            ["p99<1ms", "INC.p99.9 <= 0.001s", "max<=1000us", "mean>0.5ms", "rate>400", "errors<=1", "errors<0.2%"]
        {
            assert!(met(text), "{text}");
        }
        for text in ["p99<0.98ms", "max<1ms", "errors<1", "rate>600/s", "get.p99<1000s", "get.errors<1"] {
            assert!(!met(text), "{text}");
        }
    }

    #[test]
    fn a_limit_is_the_same_in_every_unit() {
        for text in ["max<=1001000ns", "max<=1001us", "max<=1.001ms", "max<=0.001001s"] {
            assert_eq!(text.parse::<Threshold>().unwrap().limit, 1001.0, "{text}");
        }
    }

    #[test]
    fn what_cannot_be_judged_is_refused() {
        for text in
            ["p99", "p101<1ms", "pnan<1ms", "median<1ms", "put.p99<1ms", "p99<20", "rate>5ms", "p99<-1ms", "<", "p99<é"]
        {
            assert!(text.parse::<Threshold>().is_err(), "{text}");
        }
    }
}

//! How much a figure changed between two sets of runs, and how much of that may be noise.
//!
//! The test is Yuen's: Welch's test on trimmed means. It works on logarithms, because noise and slowdowns both
//! multiply. Each side's worst fifth is trimmed, because a busy neighbour only ever makes a run slower, and one such run
//! would otherwise hide a real regression.
//!
//! A run counts as one sample. Its seconds share the process, its memory layout and the machine's state, so their
//! spread says little of how far two runs differ.

/// Student's t for a 95% interval, by degrees of freedom.
const CRITICAL: [(f64, f64); 12] = [
    (1.0, 12.706),
    (1.5, 6.017),
    (2.0, 4.303),
    (3.0, 3.182),
    (4.0, 2.776),
    (5.0, 2.571),
    (6.0, 2.447),
    (8.0, 2.306),
    (10.0, 2.228),
    (15.0, 2.131),
    (30.0, 2.042),
    (f64::INFINITY, 1.960),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Worse {
    Higher,
    Lower,
}

impl Worse {
    fn sign(self) -> f64 {
        if self == Self::Higher { 1.0 } else { -1.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Within,
    Regressed,
    TooNoisy,
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub base: f64,
    pub new: f64,
    worse: Worse,
    /// Half of the 95% interval of the ratio's logarithm. `None` unless each side has two runs.
    margin: Option<f64>,
}

impl Change {
    /// `None` unless each side has values, and all are positive.
    pub fn between(base: &[f64], new: &[f64], worse: Worse) -> Option<Self> {
        let (base, new) = (Side::of(base, worse)?, Side::of(new, worse)?);
        let margin = (base.freedom > 0.0 && new.freedom > 0.0).then(|| {
            let variance = base.variance + new.variance;
            let freedom =
                variance.powi(2) / (base.variance.powi(2) / base.freedom + new.variance.powi(2) / new.freedom);
            if variance > 0.0 { critical(freedom) * variance.sqrt() } else { 0.0 }
        });
        Some(Self { base: base.typical, new: new.typical, worse, margin })
    }

    /// 0.1 is a rise of 10%.
    pub fn share(&self) -> f64 {
        self.new / self.base - 1.0
    }

    /// The lowest and the highest share that the runs leave plausible.
    pub fn interval(&self) -> Option<[f64; 2]> {
        self.margin.map(|margin| [-margin, margin].map(|step| self.new / self.base * step.exp() - 1.0))
    }

    pub fn noise(&self) -> Option<f64> {
        self.margin.map(f64::exp_m1)
    }

    /// Whether it got worse, if the change is more than noise.
    pub fn is_worse(&self) -> Option<bool> {
        (self.loss().abs() > self.margin?).then(|| self.loss() > 0.0)
    }

    /// The logarithm of the ratio, positive if it got worse.
    fn loss(&self) -> f64 {
        self.worse.sign() * (self.new / self.base).ln()
    }

    /// It is too noisy if a loss of `limit` could neither be told from noise nor be ruled out.
    pub fn gate(&self, limit: f64) -> Gate {
        let Some(margin) = self.margin else { return Gate::TooNoisy };
        let sign = self.worse.sign();
        let allowed = sign * (sign * limit).max(-1.0).ln_1p();
        if self.loss() > allowed.max(margin) {
            Gate::Regressed
        } else if margin > allowed && self.loss() + margin > allowed {
            Gate::TooNoisy
        } else {
            Gate::Within
        }
    }
}

struct Side {
    /// The geometric mean of the runs that are kept.
    typical: f64,
    /// Of its logarithm.
    variance: f64,
    freedom: f64,
}

impl Side {
    fn of(values: &[f64], worse: Worse) -> Option<Self> {
        if values.is_empty() || !values.iter().all(|value| value.is_finite() && *value > 0.0) {
            return None;
        }
        let mut losses: Vec<_> = values.iter().map(|value| worse.sign() * value.ln()).collect();
        losses.sort_by(f64::total_cmp);
        let kept = losses.len() - losses.len() / 5;
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let typical = (worse.sign() * mean(&losses[..kept])).exp();
        // The trimmed runs count as the worst one kept. Dropping them would understate the noise.
        let worst_kept = losses[kept - 1];
        losses[kept..].fill(worst_kept);
        let centre = mean(&losses);
        let squares: f64 = losses.iter().map(|loss| (loss - centre).powi(2)).sum();
        let freedom = (kept - 1) as f64;
        Some(Self { typical, variance: squares / (kept as f64 * freedom.max(1.0)), freedom })
    }
}

/// Interpolated over the reciprocal, which errs on the side of a wider interval.
fn critical(freedom: f64) -> f64 {
    let above = CRITICAL.partition_point(|&(of, _)| of <= freedom).clamp(1, CRITICAL.len() - 1);
    let ((low, at_low), (high, at_high)) = (CRITICAL[above - 1], CRITICAL[above]);
    at_low + (at_high - at_low) * (low.recip() - freedom.recip()) / (low.recip() - high.recip())
}

#[cfg(test)]
mod tests;

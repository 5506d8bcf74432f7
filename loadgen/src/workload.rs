//! Draws ordinary requests. Each client has its own stream, so the same seed gives the same requests at any speed.
//!
//! Requests are drawn as for counters, and [`for_strings`] turns them into those of a string table.

use std::fmt::Write;

use kafkatable::{Kind, Op, Request};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::Zipf;

use crate::{KeyDistribution, Load};

/// All keys start with this, so that a table in use keeps its own untouched.
pub const KEY_PREFIX: &str = "loadgen/";

/// YCSB's constants.
const ZIPF_EXPONENT: f64 = 0.99;
const HOT_KEYS_SHARE: f64 = 0.2;
const HOT_OPERATIONS_SHARE: f64 = 0.8;

pub struct Workload {
    pub random: Xoshiro256PlusPlus,
    kind: Kind,
    keys: u64,
    key_bytes: usize,
    distribution: KeyDistribution,
    zipf: Zipf<f64>,
    reads: f64,
}

impl Workload {
    pub fn new(load: &Load, client: u32) -> Self {
        let keys = load.keys.get();
        Self {
            random: Xoshiro256PlusPlus::seed_from_u64(
                load.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ u64::from(client),
            ),
            kind: load.kind,
            keys,
            key_bytes: load.key_bytes,
            distribution: load.distribution,
            zipf: Zipf::new(keys as f64, ZIPF_EXPONENT).expect("at least one key"),
            reads: load.reads,
        }
    }

    /// Replaces the text of `key`.
    pub fn draw_key(&mut self, key: &mut String) {
        let hot = (self.keys as f64 * HOT_KEYS_SHARE) as u64;
        let number = match self.distribution {
            KeyDistribution::Zipfian => self.random.sample(self.zipf) as u64 - 1,
            KeyDistribution::Hotspot if hot > 0 => {
                let range = if self.random.random_bool(HOT_OPERATIONS_SHARE) { 0..hot } else { hot..self.keys };
                self.random.random_range(range)
            }
            _ => self.random.random_range(0..self.keys),
        };
        key.clear();
        key.push_str(KEY_PREFIX);
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(number);
        if let Some(padding) = self.key_bytes.checked_sub(key.len() + digits.len()) {
            key.push_str(&"0".repeat(padding));
        }
        key.push_str(digits);
    }

    /// A third of the incs are negative, so that young keys meet the floor while values still spread out. Of a string
    /// table's writes, a tenth are removes.
    pub fn draw_op(&mut self) -> Op<&'static str> {
        let amounts = if self.kind == Kind::Counters { -5..=9 } else { -1..=8 };
        if self.random.random_bool(self.reads) { Op::Get } else { Op::Inc(self.random.random_range(amounts)) }
    }
}

/// A get becomes a lookup, a negative inc a remove, and any other a set. Its value, made in `value`, names the request,
/// so that every lookup tells which write it saw.
pub fn for_strings<'a>(request: Request<'a>, value_bytes: usize, value: &'a mut String) -> Op<&'a str> {
    match request.op {
        Op::Get => Op::Lookup,
        Op::Inc(..0) => Op::Remove,
        Op::Inc(amount) => {
            value.reserve(value_bytes);
            _ = write!(value, "{}:{}/{amount}", request.client, request.counter);
            value.push_str(&".".repeat(value_bytes.saturating_sub(value.len())));
            Op::Set(value)
        }
        other => other,
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::{num::NonZero, time::Duration};

    use super::*;
    use crate::{Arrivals, Length};

    pub fn load() -> Load {
        Load {
            kind: Kind::Counters,
            clients: NonZero::<u32>::MIN,
            connections: NonZero::<u32>::MIN,
            length: Length::Time(Duration::from_secs(1)),
            warmup: Duration::ZERO,
            rate: None,
            arrivals: Arrivals::Even,
            timeout: Duration::from_secs(1),
            keys: NonZero::new(1000).unwrap(),
            key_bytes: 0,
            value_bytes: 0,
            distribution: KeyDistribution::Uniform,
            reads: 0.5,
            edge_cases: 0.0,
            seed: 1,
            owns_table: false,
            cancels: false,
            watchers: 0,
            watch_interval: Duration::ZERO,
        }
    }

    /// Per thousand draws, how many fall on the first `keys` keys.
    fn share(distribution: KeyDistribution, keys: u64) -> usize {
        let (mut workload, mut key) = (Workload::new(&Load { distribution, ..load() }, 0), String::new());
        let hits = (0..100_000).filter(|_| {
            workload.draw_key(&mut key);
            key[KEY_PREFIX.len()..].parse::<u64>().unwrap() < keys
        });
        hits.count() / 100
    }

    #[test]
    fn keys_are_padded_to_the_length_asked_for() {
        let mut key = String::new();
        Workload::new(&Load { key_bytes: 14, keys: NonZero::<u64>::MIN, ..load() }, 0).draw_key(&mut key);
        assert_eq!(key, "loadgen/000000");
    }

    #[test]
    fn a_set_names_its_request_and_is_padded_but_never_cut() {
        let request = Request { client: "c", counter: 12, key: "k", op: Op::Inc(3) };
        assert_eq!(for_strings(request, 9, &mut String::new()), Op::Set("c:12/3..."));
        assert_eq!(for_strings(request, 0, &mut String::new()), Op::Set("c:12/3"));
    }

    #[test]
    fn keys_follow_their_distribution() {
        assert!(share(KeyDistribution::Uniform, 200).abs_diff(200) < 10);
        assert!(share(KeyDistribution::Hotspot, 200).abs_diff(800) < 10);
        // 1 over the sum of k^-0.99 for k up to 1,000.
        assert!(share(KeyDistribution::Zipfian, 1).abs_diff(129) < 10);
        assert_eq!(share(KeyDistribution::Zipfian, 1000), 1000);
    }
}

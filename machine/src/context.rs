//! What each part of the machine is handed during a step.

use std::vec::Drain;

use crate::{Output, Stat, Stats, Time};

#[derive(Default)]
pub struct Context {
    now: Time,
    outputs: Vec<Output>,
    stats: Stats,
}

impl Context {
    #[inline]
    pub fn begin_step(&mut self, now: Time) {
        assert!(now >= self.now, "the clock went back from {:?} to {now:?}", self.now);
        self.now = now;
    }

    #[inline]
    pub fn end_step(&mut self) -> Drain<'_, Output> {
        self.outputs.drain(..)
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    #[inline]
    pub fn emit(&mut self, output: Output) {
        self.outputs.push(output);
    }

    #[inline]
    pub fn count(&mut self, stat: Stat) {
        self.add(stat, 1);
    }

    #[inline]
    pub fn add(&mut self, stat: Stat, count: usize) {
        self.stats.add(stat, count);
    }

    pub fn stats(&self) -> &Stats {
        &self.stats
    }
}

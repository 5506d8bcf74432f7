//! A threshold's text, parsed and judged.

#![no_main]

use std::sync::LazyLock;

use kafkatable_fuzz::{Capped, seeds};
use kafkatable_protocol::Method;
use kafkatable_runfolder::{
    Threshold,
    latency::{Latency, Recorder, Sample},
};

#[global_allocator]
static HEAP: Capped = Capped::mib(16);

static LATENCY: LazyLock<Latency> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let mut recorder = Recorder::create(folder.path(), vec!["r1".into()], 0, 1).unwrap();
    for (method, end_ns, answered) in [
        (Method::Inc, 1000, true),
        (Method::Get, 2000, true),
        (Method::Get, 5000, false),
        (Method::Set, 3000, true),
        (Method::Lookup, 4000, true),
        (Method::Remove, 6000, true),
    ] {
        recorder.record(&Sample {
            method,
            replica: 0,
            planned_ns: 0,
            sent_ns: 0,
            end_ns,
            answered,
            failed_attempts: 0,
        });
    }
    recorder.finish().unwrap()
});

libfuzzer_sys::fuzz_target!(init: seeds::plant(seeds::thresholds), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let Ok(threshold) = text.parse::<Threshold>() else { return };
    assert_eq!(threshold.to_string().parse().as_ref(), Ok(&threshold));
    assert!(!threshold.judge(None, 0).met);

    let (name, limit) = text.split_once(['<', '>']).unwrap();
    let sign = if text.contains('<') { '>' } else { '<' };
    let opposite = match limit.trim_start().strip_prefix('=') {
        Some(limit) => format!("{name}{sign}{limit}"),
        None => format!("{name}{sign}={limit}"),
    };
    let met = |threshold: &Threshold| threshold.judge(Some(&LATENCY), 1).met;
    assert_ne!(met(&threshold), met(&opposite.parse().unwrap()), "exactly one of {text} and {opposite} holds");
}

//! The input as a `history.csv`.

#![no_main]

use std::fs;

use kafkatable_fuzz::{Capped, seeds};
use kafkatable_protocol::{Op, Value};
use kafkatable_runfolder::history;

#[global_allocator]
static HEAP: Capped = Capped::mib(16);

libfuzzer_sys::fuzz_target!(init: seeds::plant(seeds::history), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    let result = history::read(file.path(), |attempt| {
        assert!(attempt.start_ns <= attempt.end_ns);
        if let Ok(answer) = attempt.result {
            let tells_a_string = matches!(answer.value, Some(Value::Text(_) | Value::Missing));
            assert_eq!(tells_a_string, attempt.request.op == Op::Lookup);
        }
        Ok(())
    });
    if let Err(error) = result {
        assert!(!error.reason.is_empty());
    }
}

//! Reserves as many MiB as its input has bytes, and touches none. `scripts/fuzz` uses it to see that the cap fires.

#![no_main]

use kafkatable_fuzz::Capped;

#[global_allocator]
static HEAP: Capped = Capped::mib(16);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    std::hint::black_box(Vec::<u8>::with_capacity(input.len() << 20));
});

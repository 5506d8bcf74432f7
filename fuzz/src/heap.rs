//! A cap on the heap. libFuzzer's `-malloc_limit_mb` needs a sanitizer's hooks, and `-rss_limit_mb` does not see memory
//! that is reserved and never touched.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

/// Aborts when an allocation would take the live bytes over the cap, and libFuzzer saves the input.
pub struct Capped {
    max_bytes: usize,
    live_bytes: AtomicUsize,
}

impl Capped {
    pub const fn mib(mib: usize) -> Self {
        Self { max_bytes: mib << 20, live_bytes: AtomicUsize::new(0) }
    }

    fn resize(&self, old_bytes: usize, new_bytes: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        if self.live_bytes.load(Relaxed) - old_bytes + new_bytes > self.max_bytes {
            // Not a null pointer: `try_reserve`, which `read_to_end` uses, would turn that into an ordinary error.
            eprintln!("an allocation of {new_bytes} bytes takes the heap over its cap of {} MiB", self.max_bytes >> 20);
            std::process::abort();
        }
        self.live_bytes.fetch_add(new_bytes.wrapping_sub(old_bytes), Relaxed);
        allocate()
    }
}

// SAFETY: each call goes to the system's allocator unchanged, or ends the process without unwinding.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.resize(0, layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.resize(0, layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_bytes: usize) -> *mut u8 {
        self.resize(layout.size(), new_bytes, || unsafe { System.realloc(pointer, layout, new_bytes) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.live_bytes.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

//! Catches a panic in any task of a run. tokio would otherwise end just that task.

use std::{
    cell::RefCell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

thread_local! {
    /// `Some` while this thread is in a run. It then holds the message of the first panic.
    static CAUGHT: RefCell<Option<Option<String>>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns its result unless it panicked itself, and the first panic on this thread meanwhile.
pub fn catch<T>(work: impl FnOnce() -> T) -> (Option<T>, Option<String>) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let note =
                |caught: &mut Option<String>| _ = caught.get_or_insert_with(|| info.to_string().replace('\n', " "));
            if CAUGHT.with_borrow_mut(|caught| caught.as_mut().map(note)).is_none() {
                usual(info);
            }
        }));
    });
    CAUGHT.set(Some(None));
    let result = panic::catch_unwind(AssertUnwindSafe(work)).ok();
    (result, CAUGHT.take().flatten())
}

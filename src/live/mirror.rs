//! A local copy of the watched keys, which other threads read while updates are applied.

use std::{
    collections::HashMap,
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::Update;

/// The watched keys as of one offset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View {
    offset: Option<i64>,
    values: HashMap<String, i32>,
}

impl View {
    /// `None` before the first update.
    pub fn offset(&self) -> Option<i64> {
        self.offset
    }

    /// A key that is absent is 0, as it is to `get`.
    pub fn get(&self, key: &str) -> i32 {
        self.values.get(key).copied().unwrap_or(0)
    }

    pub fn values(&self) -> &HashMap<String, i32> {
        &self.values
    }

    fn apply(&mut self, update: &Update) {
        if update.whole {
            self.values = HashMap::with_capacity(update.values.len());
        }
        for (key, value) in &update.values {
            match self.values.get_mut(key) {
                Some(known) => *known = *value,
                None => _ = self.values.insert(key.clone(), *value),
            }
        }
        self.offset = Some(update.offset);
    }
}

/// Why an update was not applied. The mirror is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    #[error("an update as of offset {update} came after one as of offset {mirror}")]
    Older { update: i64, mirror: i64 },
    #[error("changes came before any whole state")]
    NoBase,
}

/// Two views: readers get the front one, and an update goes to the back one, after which they swap.
///
/// Neither side waits for the other. An update costs time by its own size, unless a reader still holds the view of two
/// updates ago, which is then copied.
#[derive(Default)]
pub struct Mirror {
    front: Reader,
    back: Arc<View>,
    /// The update that the front has and the back lacks.
    owed: Option<Update>,
}

/// Reads a [`Mirror`] from any thread.
#[derive(Clone, Default)]
pub struct Reader(Arc<Mutex<Arc<View>>>);

impl Reader {
    /// The newest view. It never changes, however long it is kept.
    pub fn view(&self) -> Arc<View> {
        Arc::clone(&self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Arc<View>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Mirror {
    pub fn reader(&self) -> Reader {
        self.front.clone()
    }

    pub fn view(&self) -> Arc<View> {
        self.front.view()
    }

    pub fn apply(&mut self, update: Update) -> Result<(), Refused> {
        match self.view().offset {
            Some(mirror) if update.offset < mirror => return Err(Refused::Older { update: update.offset, mirror }),
            None if !update.whole => return Err(Refused::NoBase),
            _ => {}
        }
        let back = Arc::make_mut(&mut self.back);
        if let Some(owed) = self.owed.take().filter(|_| !update.whole) {
            back.apply(&owed);
        }
        back.apply(&update);
        mem::swap(&mut *self.front.lock(), &mut self.back);
        self.owed = Some(update);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn update(offset: i64, whole: bool, values: &[(&str, i32)]) -> Update {
        Update { offset, whole, values: values.iter().map(|&(key, value)| (key.to_owned(), value)).collect() }
    }

    #[test]
    fn changes_add_up_and_a_whole_update_replaces_them() {
        let mut mirror = Mirror::default();
        let mut views = Vec::new();
        for (offset, (whole, key)) in (0..).zip([(true, "a"), (false, "b"), (false, "c"), (true, "b"), (false, "c")]) {
            mirror.apply(update(offset, whole, &[(key, 1)])).unwrap();
            views.push(mirror.view());
        }
        let seen: Vec<_> = views.iter().map(|view| ["a", "b", "c"].map(|key| view.get(key))).collect();
        assert_eq!(seen, [[1, 0, 0], [1, 1, 0], [1, 1, 1], [0, 1, 0], [0, 1, 1]]);
    }

    #[test]
    fn an_older_or_baseless_update_is_refused() {
        let mut mirror = Mirror::default();
        assert_eq!(mirror.apply(update(5, false, &[])), Err(Refused::NoBase));
        mirror.apply(update(5, true, &[("a", 1)])).unwrap();
        assert_eq!(mirror.apply(update(4, true, &[])), Err(Refused::Older { update: 4, mirror: 5 }));
        assert_eq!((mirror.view().offset(), mirror.view().get("a")), (Some(5), 1));
    }

    #[test]
    fn another_thread_sees_only_whole_steps() {
        const LAST: i32 = 20_000;
        let mut mirror = Mirror::default();
        mirror.apply(update(0, true, &[])).unwrap();
        let reader = mirror.reader();
        let reading = std::thread::spawn(move || {
            let mut reached = 0;
            while reached < LAST {
                let view = reader.view();
                let step = view.offset().unwrap() as i32;
                assert!(step >= reached);
                assert_eq!((view.get("all"), view.get("even").max(view.get("odd"))), (step, step));
                assert_eq!(view.get("even").min(view.get("odd")), (step - 1).max(0));
                reached = step;
            }
        });
        for step in 1..=LAST {
            let parity = if step % 2 == 0 { "even" } else { "odd" };
            mirror.apply(update(step.into(), false, &[("all", step), (parity, step)])).unwrap();
        }
        reading.join().unwrap();
    }
}

//! The keys of either kind of table behind one interface.

use kafkatable_protocol::{Command, CommandResult, Kind, Malformed, Op, Value};

use super::{
    cell::Cell,
    counters,
    paged::{Frozen, Lineage, PagedMap},
    strings::{Strings, Text},
};

pub enum Values {
    Counters(PagedMap<i32>),
    Strings(Strings),
}

impl Values {
    pub fn with_capacity(kind: Kind, keys: usize) -> Self {
        match kind {
            Kind::Counters => Self::Counters(PagedMap::with_capacity(keys)),
            Kind::Strings => Self::Strings(Strings::with_capacity(keys)),
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Counters(_) => Kind::Counters,
            Self::Strings(_) => Kind::Strings,
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Counters(counters) => counters.len(),
            Self::Strings(strings) => strings.len(),
        }
    }

    #[inline]
    pub fn read(&self, key: &str) -> Value<Text> {
        match self {
            Self::Counters(counters) => Value::Count(counters.get(key).copied().unwrap_or(0)),
            Self::Strings(strings) => strings.lookup(key),
        }
    }

    #[inline]
    pub fn run(&mut self, Command { key, op }: Command<'_>) -> CommandResult {
        match (self, op) {
            (Self::Counters(counters), Op::Inc(amount)) => {
                let (outcome, count) = counters::inc(counters, key, amount);
                CommandResult { outcome, count: Some(count) }
            }
            (Self::Strings(strings), Op::Set(value)) => CommandResult { outcome: strings.set(key, value), count: None },
            (Self::Strings(strings), Op::Remove) => CommandResult { outcome: strings.remove(key), count: None },
            _ => CommandResult::READ,
        }
    }

    /// Takes in an entry of a snapshot, which must be of this kind.
    #[inline]
    pub fn load(&mut self, key: &str, value: Value<&str>) -> Result<(), Malformed> {
        match (self, value) {
            (Self::Counters(counters), Value::Count(count)) => counters.set(key, count),
            (Self::Strings(strings), Value::Text(text)) => _ = strings.set(key, text),
            _ => return Err(Malformed),
        }
        Ok(())
    }

    pub fn freeze(&self) -> FrozenValues {
        match self {
            Self::Counters(counters) => FrozenValues::Counters(counters.freeze()),
            Self::Strings(strings) => FrozenValues::Strings(strings.map.freeze()),
        }
    }
}

/// The keys as they were at one moment.
pub enum FrozenValues {
    Counters(Frozen<i32>),
    Strings(Frozen<Option<Text>>),
}

impl FrozenValues {
    /// Only views with the same lineage have their keys in the same places, and can be compared.
    pub fn lineage(&self) -> &Lineage {
        match self {
            Self::Counters(counters) => counters.lineage(),
            Self::Strings(strings) => strings.lineage(),
        }
    }

    /// Hands over the keys from position `from` on that have changed since `earlier`, or else all that there are,
    /// until `visit` fails.
    #[inline]
    pub fn try_for_changes<E>(
        &self,
        earlier: Option<&Self>,
        from: usize,
        visit: impl FnMut(usize, &str, Value<&str>) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Counters(now) => try_for_changes(now, earlier.and_then(Self::counters), from, visit),
            Self::Strings(now) => try_for_changes(now, earlier.and_then(Self::strings), from, visit),
        }
    }

    /// At most how many entries that has to look at.
    pub fn entries_to_compare(&self, earlier: Option<&Self>, from: usize) -> usize {
        match self {
            Self::Counters(now) => now.entries_to_compare(earlier.and_then(Self::counters), from),
            Self::Strings(now) => now.entries_to_compare(earlier.and_then(Self::strings), from),
        }
    }

    pub fn counters(&self) -> Option<&Frozen<i32>> {
        if let Self::Counters(counters) = self { Some(counters) } else { None }
    }

    fn strings(&self) -> Option<&Frozen<Option<Text>>> {
        if let Self::Strings(strings) = self { Some(strings) } else { None }
    }
}

#[inline]
fn try_for_changes<C: Cell, E>(
    now: &Frozen<C>,
    earlier: Option<&Frozen<C>>,
    from: usize,
    mut visit: impl FnMut(usize, &str, Value<&str>) -> Result<(), E>,
) -> Result<(), E> {
    now.changes(earlier, from).try_for_each(|(position, key, cell)| match cell.value() {
        Value::Missing if earlier.is_none() => Ok(()),
        value => visit(position, key, value),
    })
}

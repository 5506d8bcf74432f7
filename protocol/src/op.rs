//! What can be asked of a key. This is all that tells the two kinds of table apart for a call, a record or a history.

use std::fmt;

use crate::Kind;

/// A call of either table's service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    Inc,
    Get,
    Set,
    Lookup,
    Remove,
}

impl Method {
    /// In the order of their fields in a record, which are numbered from 1.
    pub const ALL: [Self; 5] = [Self::Inc, Self::Get, Self::Set, Self::Lookup, Self::Remove];

    #[inline]
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Its path in HTTP/2.
    #[inline]
    pub fn path(self) -> &'static str {
        match self {
            Self::Inc => "/kafkaTable.KafkaTable/inc",
            Self::Get => "/kafkaTable.KafkaTable/get",
            Self::Set => "/kafkaTable.KafkaTableStrings/set",
            Self::Lookup => "/kafkaTable.KafkaTableStrings/lookup",
            Self::Remove => "/kafkaTable.KafkaTableStrings/remove",
        }
    }

    #[inline]
    pub fn kind(self) -> Kind {
        if matches!(self, Self::Inc | Self::Get) { Kind::Counters } else { Kind::Strings }
    }

    #[inline]
    pub fn is_read(self) -> bool {
        matches!(self, Self::Get | Self::Lookup)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What a request does to its key. `T` is how the value of a set is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Op<T = String> {
    Inc(i32),
    Get,
    Set(T),
    Lookup,
    Remove,
}

impl<T> Op<T> {
    /// The read of this kind of table.
    pub fn read(kind: Kind) -> Self {
        match kind {
            Kind::Counters => Self::Get,
            Kind::Strings => Self::Lookup,
        }
    }

    /// A call of `method`, with whichever of the two arguments it takes.
    #[inline]
    pub fn new(method: Method, amount: i32, value: T) -> Self {
        match method {
            Method::Inc => Self::Inc(amount),
            Method::Get => Self::Get,
            Method::Set => Self::Set(value),
            Method::Lookup => Self::Lookup,
            Method::Remove => Self::Remove,
        }
    }

    #[inline]
    pub fn method(&self) -> Method {
        match self {
            Self::Inc(_) => Method::Inc,
            Self::Get => Method::Get,
            Self::Set(_) => Method::Set,
            Self::Lookup => Method::Lookup,
            Self::Remove => Method::Remove,
        }
    }

    #[inline]
    pub fn is_read(&self) -> bool {
        self.method().is_read()
    }

    #[inline]
    pub fn amount(&self) -> Option<i32> {
        if let Self::Inc(amount) = self { Some(*amount) } else { None }
    }

    #[inline]
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Op<U> {
        match self {
            Self::Inc(amount) => Op::Inc(amount),
            Self::Get => Op::Get,
            Self::Set(value) => Op::Set(convert(value)),
            Self::Lookup => Op::Lookup,
            Self::Remove => Op::Remove,
        }
    }
}

impl<T: AsRef<str>> Op<T> {
    pub fn borrowed(&self) -> Op<&str> {
        let value = if let Self::Set(value) = self { value.as_ref() } else { "" };
        Op::new(self.method(), self.amount().unwrap_or(0), value)
    }
}

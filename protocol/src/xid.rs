//! The name of a request, by which a table tells a retry from a new one.

use std::{fmt, str::FromStr};

/// A client id and one of its counters: the name of a request. Written `CLIENT:COUNTER`.
///
/// ```
/// let xid: kafkatable_protocol::Xid = "till:7:-3".parse().unwrap();
/// assert_eq!((xid.client.as_str(), xid.counter), ("till:7", -3));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Xid {
    pub client: String,
    pub counter: i32,
}

/// An [`Xid`] that is borrowed from a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct XidRef<'a> {
    pub client: &'a str,
    pub counter: i32,
}

impl Xid {
    /// The first xid of a client that no table has seen.
    pub fn fresh() -> Self {
        Self { client: format!("{:024x}", rand::random::<u128>() >> 32), counter: 1 }
    }

    /// Moves on to the next request. A counter never wraps: after the last one comes a fresh client.
    pub fn advance(&mut self) {
        match self.counter.checked_add(1) {
            Some(counter) => self.counter = counter,
            None => *self = Self::fresh(),
        }
    }
}

impl FromStr for Xid {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (client, counter) = text.rsplit_once(':').ok_or("an xid is written CLIENT:COUNTER")?;
        let counter = counter.parse().map_err(|_| "the counter must be a whole number that fits 32 bits")?;
        Ok(Self { client: client.to_owned(), counter })
    }
}

impl fmt::Display for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.client, self.counter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_its_last_counter_a_client_takes_a_new_id() {
        let mut xid = Xid { client: "old".into(), counter: i32::MAX };
        xid.advance();
        assert_ne!(xid.client, "old");
    }
}

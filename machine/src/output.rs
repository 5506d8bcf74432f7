//! All that a replica can ask of its driver.

use bytes::Bytes;

use crate::{Answer, CallId, Epoch, Error, Refusal, Snapshot, StartFrom, Status, Table, Time};

/// Where an output is answered by an input, no second one of its kind comes before that input.
pub enum Output {
    Reply(CallId, Result<Answer, Refusal>),
    /// The machine's state is now recent enough for this read, and so is any later one.
    Ready(CallId, Result<(), Refusal>),
    /// The status has changed. Watchers are sent away unless it is `Serving`.
    Health(Status),

    /// Run [`recover`](crate::recover), and give [`Loaded`](crate::Input::Loaded).
    Load(StartFrom),
    /// Drop this table between steps, since freeing a large one takes long.
    Discard(Box<Table>),
    /// Read the operations topic from this offset on, and give each [`Fetched`](crate::Input::Fetched).
    Seek(Epoch, i64),
    /// Ask which offsets the operations topic covers, and give [`Span`](crate::Input::Span).
    AskSpan,
    /// Make all connections to Kafka anew.
    Reconnect,

    /// Give [`Flush`](crate::Input::Flush) at this time, or soon after. It replaces the time that was set before.
    FlushAt(Time),
    /// Write these records to the operations topic, and give [`Appended`](crate::Input::Appended).
    Append(Vec<Bytes>),

    /// Run [`find_entries`](crate::find_entries) from this offset on, and give [`Entries`](crate::Input::Entries).
    FindEntries(i64),
    /// Write the record to the ordering topic `count` times, and give [`Entries`](crate::Input::Entries).
    AppendEntries {
        record: Bytes,
        count: usize,
    },
    /// Run [`Snapshot::publish`], and give [`Published`](crate::Input::Published).
    Publish(Box<Snapshot>),

    /// The replica has ended. Every call has had its reply.
    Exit(Result<(), Box<Error>>),
}

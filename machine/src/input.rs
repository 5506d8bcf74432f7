//! All that can happen to a replica.

use std::ops::Range;

use kafkatable_log::Error as LogError;
use kafkatable_protocol::Request;

use crate::{Error, Recovered};

/// Names a call or a read until it is answered or cancelled. The driver chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

/// Numbers the seeks, so that what was fetched before the latest one can be told apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epoch(pub(crate) u64);

pub enum Input<'a> {
    /// The table's topics exist. The operations topic has this name, and takes records of this size. It comes once.
    Start { topic: String, record_max_bytes: usize },
    /// Time has passed. It comes every [`TICK`](crate::TICK).
    Tick,
    /// The replica is to refuse new calls, and to exit once the waiting ones are answered.
    Stop,
    /// The driver has failed, so the replica is to exit at once.
    Abort,

    /// It gets one [`Reply`](crate::Output::Reply), unless it is cancelled first.
    Call { id: CallId, request: Request<'a> },
    /// A read without an xid. It gets one [`Ready`](crate::Output::Ready), unless it is cancelled first.
    Read { id: CallId, freshness: Freshness },
    /// The client has gone.
    Cancel(CallId),

    /// What came of [`Load`](crate::Output::Load).
    Loaded(Result<Box<Recovered>, Error>),
    /// The next thing that came after the [`Seek`](crate::Output::Seek) of this epoch.
    Fetched(Epoch, Fetched<'a>),
    /// What came of [`AskSpan`](crate::Output::AskSpan).
    Span(SpanAnswer),
    /// The time of the last [`FlushAt`](crate::Output::FlushAt) has come.
    Flush,
    /// What came of [`Append`](crate::Output::Append). After an error the records may be in the log all the same.
    Appended { result: Result<(), LogError>, record_max_bytes: usize },
    /// The offsets that came of [`FindEntries`](crate::Output::FindEntries) or
    /// [`AppendEntries`](crate::Output::AppendEntries).
    Entries(Result<Vec<i64>, LogError>),
    /// What came of [`Publish`](crate::Output::Publish), and how large the snapshot was.
    Published { result: Result<(), LogError>, bytes: usize },
}

/// How recent a state a read needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// One with every write that was acknowledged before the read arrived. That takes a barrier.
    Current,
    /// One that includes this offset, which a watcher has seen before.
    AtLeast(i64),
    /// One that reaches the end that Kafka reports, if it reports one in time. That writes nothing, so the replicas of
    /// a quiet table all show the same offset.
    LogEnd,
    /// Any state of a replica that has recovered.
    Any,
}

/// What a reader of the operations topic delivers.
#[derive(Clone, Copy, Debug)]
pub enum Fetched<'a> {
    Record {
        offset: i64,
        value: &'a [u8],
    },
    /// All that the topic holds for now has been delivered. It ends just before this offset.
    End(i64),
    /// The next offset is not in the topic. Nothing more comes until the next seek.
    OutOfRange,
    /// The connection broke. What follows may be of another log.
    Disturbed,
    /// The topic was deleted and made again, and a record of the new one may have been dropped.
    Replaced,
}

/// What Kafka says of the operations topic.
#[derive(Clone, Debug)]
pub enum SpanAnswer {
    /// It covers these offsets, as its copies confirm.
    Covers(Range<i64>),
    /// There is no confirmed answer.
    Failed(LogError),
    /// The same, and a broker says that there is no such topic.
    Denied(LogError),
}

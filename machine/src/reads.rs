//! The reads without an xid, which wait until the state is recent enough for them.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    CallId, Freshness, Output, Refusal, Stat, Status, Time,
    appender::Appender,
    barrier::Barrier,
    context::Context,
    monitor::{Monitor, Query},
};

/// How long a read waits for this replica to apply what the log held when it arrived.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(5);
/// How long a watcher waits for its offset before the replica checks whether the log has it at all.
const MIN_OFFSET_GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
enum Wait {
    /// A scan, for its barrier.
    Barrier(Barrier),
    /// A watcher, for its offset. That was in the log once, so if a barrier comes back first, this is another log.
    Offset { wanted: i64, barrier: Option<Barrier> },
    /// `debug`, for Kafka to say where the log ends.
    Span(Query),
    /// `debug`, for the offset before that end.
    LogEnd(i64),
}

struct Read {
    wait: Wait,
    deadline: Time,
}

#[derive(Default)]
pub struct Reads(BTreeMap<CallId, Read>);

impl Reads {
    /// For a replica that serves. Call [`advance`](Self::advance) next.
    pub fn add(
        &mut self,
        (id, freshness): (CallId, Freshness),
        appender: &mut Appender,
        monitor: &mut Monitor,
        context: &mut Context,
    ) {
        let (wait, limit) = match freshness {
            Freshness::Current => (Wait::Barrier(appender.ask_for_barrier(context)), CATCH_UP_LIMIT),
            Freshness::AtLeast(wanted) => (Wait::Offset { wanted, barrier: None }, MIN_OFFSET_GRACE),
            Freshness::LogEnd => (Wait::Span(monitor.ask_soon()), CATCH_UP_LIMIT),
            Freshness::Any => return context.emit(Output::Ready(id, Ok(()))),
        };
        let earlier = self.0.insert(id, Read { wait, deadline: context.now() + limit });
        assert!(earlier.is_none(), "two waiting reads have the id {id:?}");
    }

    pub fn cancel(&mut self, id: CallId) {
        self.0.remove(&id);
    }

    /// Kafka has answered `query`. If it gave no end, the state as it stands is still the right one for its offset.
    pub fn note_end(&mut self, query: Query, end: Option<i64>) {
        for read in self.0.values_mut() {
            if matches!(read.wait, Wait::Span(wanted) if wanted <= query) {
                read.wait = Wait::LogEnd(end.unwrap_or(0));
            }
        }
    }

    /// Ends the reads for which `offset` and the barriers that have come back are enough, and those whose time is up.
    pub fn advance(&mut self, offset: i64, appender: &mut Appender, context: &mut Context) {
        self.0.retain(|&id, read| {
            let result = read.advance(offset, appender, context);
            result.map(|result| context.emit(Output::Ready(id, result))).is_none()
        });
    }

    /// The lowest offset that would end a read. A barrier may end one sooner.
    pub fn next_offset(&self) -> i64 {
        let wanted = self.0.values().filter_map(|read| match read.wait {
            Wait::Offset { wanted, .. } => Some(wanted),
            Wait::LogEnd(end) => Some(end - 1),
            Wait::Barrier(_) | Wait::Span(_) => None,
        });
        wanted.min().unwrap_or(i64::MAX)
    }

    /// The replica has stopped serving. `debug` makes do with its state, if it has one.
    pub fn abandon_all(&mut self, status: Status, has_state: bool, context: &mut Context) {
        for (id, read) in std::mem::take(&mut self.0) {
            let will_do = has_state && matches!(read.wait, Wait::Span(_) | Wait::LogEnd(_));
            context.count(Stat::ReadAbandoned);
            context.emit(Output::Ready(id, if will_do { Ok(()) } else { Err(Refusal::NotServing(status)) }));
        }
    }
}

impl Read {
    /// `None` while it has to wait.
    fn advance(&mut self, offset: i64, appender: &mut Appender, context: &mut Context) -> Option<Result<(), Refusal>> {
        let (stat, result) = match self.wait {
            Wait::Barrier(barrier) if appender.has_returned(barrier) => (Stat::ReadProven, Ok(())),
            Wait::Offset { wanted, .. } if offset >= wanted => return Some(Ok(())),
            Wait::Offset { wanted, barrier: Some(barrier) } if appender.has_returned(barrier) => {
                (Stat::WatcherRewound, Err(Refusal::Rewound { last: offset, wanted }))
            }
            Wait::LogEnd(end) if offset + 1 >= end => return Some(Ok(())),
            _ if context.now() < self.deadline => return None,
            Wait::Span(_) | Wait::LogEnd(_) => return Some(Ok(())),
            Wait::Offset { wanted, barrier: None } => {
                context.count(Stat::WatcherWaited);
                self.wait = Wait::Offset { wanted, barrier: Some(appender.ask_for_barrier(context)) };
                self.deadline = context.now() + CATCH_UP_LIMIT;
                return None;
            }
            Wait::Barrier(_) | Wait::Offset { .. } => (Stat::ReadUnproven, Err(Refusal::Unproven)),
        };
        context.count(stat);
        Some(result)
    }
}

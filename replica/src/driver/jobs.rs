//! The channels that carry the machine's outputs to the workers. The machine bounds how many can wait in each.

use std::sync::mpsc::{Receiver, Sender, channel};

use bytes::Bytes;
use kafkatable_machine::{Epoch, Snapshot, StartFrom, Table};

pub enum ReaderJob {
    Load(StartFrom),
    Discard(Box<Table>),
    Seek(Epoch, i64),
}

pub enum MonitorJob {
    AskSpan,
    Reconnect,
}

pub enum QueueJob {
    Find(i64),
    Append { record: Bytes, count: usize },
}

pub struct Outboxes {
    pub reader: Sender<ReaderJob>,
    pub monitor: Sender<MonitorJob>,
    pub queue: Sender<QueueJob>,
    pub publisher: Sender<Box<Snapshot>>,
}

pub struct Inboxes {
    pub reader: Receiver<ReaderJob>,
    pub monitor: Receiver<MonitorJob>,
    pub queue: Receiver<QueueJob>,
    pub publisher: Receiver<Box<Snapshot>>,
}

pub fn channels() -> (Outboxes, Inboxes) {
    let (reader, monitor, queue, publisher) = (channel(), channel(), channel(), channel());
    (
        Outboxes { reader: reader.0, monitor: monitor.0, queue: queue.0, publisher: publisher.0 },
        Inboxes { reader: reader.1, monitor: monitor.1, queue: queue.1, publisher: publisher.1 },
    )
}

//! Reads one topic from a given offset on.

use std::time::Duration;

use kafkatable_log::{Error, Record};
use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, RDKafkaErrorCode},
};

use crate::{
    Reading, Settings,
    bootstrap::Generation,
    handle::{Context, Handle, introduce},
};

#[derive(Debug)]
pub enum Event<'a> {
    Record(Record<'a>),
    /// All that the topic holds for now has been delivered. It ends just before this offset.
    End(i64),
    /// Nothing came in time, which does not mean that the topic ends here.
    Idle,
    /// The next offset is not in the topic. Nothing more comes until the next [`Reader::seek`].
    OutOfRange,
    /// A broker or the topic is away. librdkafka keeps trying, and cannot always tell if it comes back as another.
    Disturbed(String),
    /// The topic was deleted and made again. What follows is of the new one, and a record may have been dropped.
    Replaced,
    /// Trying again will not help.
    Failed(Error),
}

pub struct Reader {
    consumer: Handle<BaseConsumer<Context>>,
    settings: Settings,
    reading: Reading,
    generation: Generation,
    topic: String,
    next: i64,
}

impl Reader {
    pub fn new(settings: &Settings, reading: Reading) -> Result<Self, Error> {
        let generation = settings.bootstrap().generation();
        let consumer = Handle::create(&settings.for_consumer(reading))?;
        Ok(Self { consumer, settings: settings.clone(), reading, generation, topic: String::new(), next: 0 })
    }

    fn is_outdated(&self) -> bool {
        self.generation != self.settings.bootstrap().generation()
    }

    /// Drops what was fetched ahead, and goes on at `offset` of `topic`.
    pub fn seek(&mut self, topic: &str, offset: i64) -> Result<(), Error> {
        if self.is_outdated() {
            *self = Self::new(&self.settings, self.reading)?;
        }
        if self.topic != topic {
            introduce(self.consumer.client(), topic);
        }
        (self.topic, self.next) = (topic.to_owned(), offset);
        let mut partitions = TopicPartitionList::new();
        let added = partitions.add_partition_offset(topic, 0, Offset::Offset(offset));
        added.and_then(|()| self.consumer.assign(&partitions)).map_err(|error| Error::request("read", topic, error))
    }

    /// Stops fetching until the next [`seek`](Self::seek).
    pub fn rest(&mut self) {
        _ = self.consumer.unassign();
    }

    /// Waits up to `limit` for the next event and gives it to `handle`.
    #[inline]
    pub fn poll<T>(&mut self, limit: Duration, handle: impl FnOnce(Event<'_>) -> T) -> T {
        let is_outdated = self.is_outdated();
        match self.consumer.poll(limit) {
            Some(Ok(_)) if self.consumer.context().take_topic_replaced() => return handle(Event::Replaced),
            Some(Ok(message)) => {
                self.next = message.offset() + 1;
                let timestamp_ms = message.timestamp().to_millis().unwrap_or(-1);
                return handle(Event::Record(Record {
                    offset: message.offset(),
                    timestamp_ms,
                    value: message.payload(),
                }));
            }
            _ if is_outdated && !limit.is_zero() => {}
            Some(Err(error)) => return handle(self.classify(&error)),
            None => return handle(Event::Idle),
        }
        handle(self.reconnect())
    }

    /// A reader that gets records is left alone. One that gets none may be waiting at a deposed leader.
    #[cold]
    fn reconnect(&mut self) -> Event<'static> {
        match self.seek(&self.topic.clone(), self.next) {
            Ok(()) => Event::Disturbed("the brokers have changed".to_owned()),
            Err(error) => Event::Failed(error),
        }
    }

    fn classify(&self, error: &KafkaError) -> Event<'static> {
        use RDKafkaErrorCode::*;
        let reason = || self.consumer.context().last_error().unwrap_or_else(|| error.to_string());
        match error {
            KafkaError::PartitionEOF(_) => Event::End(self.position()),
            KafkaError::MessageConsumption(AutoOffsetReset | OffsetOutOfRange | LogTruncation) => Event::OutOfRange,
            // The group is never used.
            KafkaError::MessageConsumption(GroupAuthorizationFailed) => Event::Idle,
            // After some of these librdkafka would skip the batch and go on.
            KafkaError::MessageConsumptionFatal(_)
            | KafkaError::MessageConsumption(BadMessage | BadCompression | NotImplemented | TopicAuthorizationFailed) => {
                Event::Failed(Error::request("read", &self.topic, reason()))
            }
            _ => Event::Disturbed(reason()),
        }
    }

    /// Only the consumer knows how many undelivered offsets follow the last record.
    fn position(&self) -> i64 {
        let position = self.consumer.position().ok();
        match position.and_then(|list| Some(list.find_partition(&self.topic, 0)?.offset())) {
            Some(Offset::Offset(offset)) => offset.max(self.next),
            _ => self.next,
        }
    }
}

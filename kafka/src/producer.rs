//! Appends batches of records to one topic.

use std::{sync::Once, time::Duration};

use kafkatable_log::Error;
use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Message,
    bindings::{rd_kafka_flush, rd_kafka_resp_err_t},
    config::RDKafkaLogLevel,
    error::{KafkaError, RDKafkaErrorCode},
    producer::{BaseProducer, BaseRecord, DeliveryResult, Producer as _, ProducerContext},
};

use crate::{
    Settings,
    handle::{Context, Handle, introduce},
};

/// What a producer learns about its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    /// Only that one failed. This is the fast way.
    ErrorsOnly,
    /// The offset of each.
    Offsets,
}

/// A producer serves one topic: a failure on one would stall the others that share it.
pub struct Producer {
    client: Handle<BaseProducer<Reports>>,
    settings: Settings,
    topic: String,
    acks: Acks,
    connected: Once,
}

impl Producer {
    pub fn new(settings: &Settings, topic: &str, acks: Acks) -> Result<Self, Error> {
        let client = Handle::create(&settings.for_producer(acks))?;
        Ok(Self { client, settings: settings.clone(), topic: topic.to_owned(), acks, connected: Once::new() })
    }

    /// Connects ahead of the first record, which would otherwise wait for that.
    pub fn warm_up(&self) {
        self.connected.call_once(|| introduce(self.client.client(), &self.topic));
    }

    /// Sends `values` together and waits until Kafka has them. Returns their offsets, if those were asked for.
    ///
    /// After an error, any of them may be in the log all the same.
    pub fn append(&mut self, values: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<i64>, Error> {
        let queued = values.into_iter().try_for_each(|value| self.enqueue(Some(value.as_ref())));
        self.complete(queued)
    }

    /// Appends a record whose value is null.
    pub fn append_null(&mut self) -> Result<Vec<i64>, Error> {
        self.complete(self.enqueue(None))
    }

    fn complete(&mut self, queued: Result<(), KafkaError>) -> Result<Vec<i64>, Error> {
        self.flush();
        let report = std::mem::take(&mut *self.client.context().report.lock());
        let Some(error) = queued.err().or(report.error) else { return Ok(report.offsets) };
        if self.client.client().fatal_error().is_some() {
            *self = Self::new(&self.settings, &self.topic, self.acks)?;
        }
        Err(Error::request("write to", &self.topic, error))
    }

    fn enqueue(&self, payload: Option<&[u8]>) -> Result<(), KafkaError> {
        self.warm_up();
        let record = || BaseRecord { payload, ..BaseRecord::<(), _>::to(&self.topic).partition(0) };
        let send = || self.client.send(record()).map_err(|(error, _)| error);
        match send() {
            Err(KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull)) => {
                self.flush();
                send()
            }
            other => other,
        }
    }

    /// Ends, because every record is delivered or fails within `message.timeout.ms`.
    ///
    /// rdkafka's `flush` does not block inside librdkafka, so it neither cuts the linger short nor returns in less
    /// than 100 ms.
    fn flush(&self) {
        // A record counts as outstanding until its report is polled, so with reports the wait always runs out.
        let wait_ms = if self.acks == Acks::Offsets { 1 } else { 50 };
        // SAFETY: the pointer is valid while `self.client` lives, and librdkafka's calls are thread-safe.
        while unsafe { rd_kafka_flush(self.client.client().native_ptr(), wait_ms) }
            != rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR
        {
            // One poll serves one event, and connection errors may be queued ahead of the reports.
            (0..16).for_each(|_| self.client.poll(Duration::ZERO));
        }
    }
}

#[derive(Default)]
struct Report {
    offsets: Vec<i64>,
    error: Option<KafkaError>,
}

#[derive(Default)]
struct Reports {
    context: Context,
    report: Mutex<Report>,
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.context.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.context.error(error, reason);
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let mut report = self.report.lock();
        match result {
            Ok(message) => report.offsets.push(message.offset()),
            Err((error, _)) => report.error = Some(error.clone()),
        }
    }
}

//! Appends batches of records to one topic.

use std::{
    sync::{Arc, Once},
    time::Duration,
};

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
    Acks, Cluster, Setting, Settings,
    admin::BATCH_MAX_BYTES,
    bootstrap::Generation,
    handle::{Context, Handle, introduce},
};

/// Room for the header of a batch, and for that of its one record.
const BATCH_OVERHEAD_BYTES: usize = 128;

/// A producer serves one topic: a failure on one would stall the others that share it.
pub struct Producer {
    client: Handle<BaseProducer<Reports>>,
    settings: Settings,
    topic: String,
    acks: Acks,
    generation: Generation,
    limit: Option<Limit>,
    connected: Once,
}

/// The size of the largest batch that the topic takes, and whom to ask if that has changed.
#[derive(Clone)]
struct Limit {
    batch_bytes: usize,
    cluster: Arc<Cluster>,
}

impl Producer {
    /// For a topic that is known to take batches of Kafka's default size.
    pub fn new(settings: &Settings, topic: &str, acks: Acks) -> Result<Self, Error> {
        Self::within(settings, topic, acks, None)
    }

    /// A producer whose batches keep to the topic's size limit.
    pub fn fitted(cluster: &Arc<Cluster>, topic: &str, acks: Acks) -> Result<Self, Error> {
        let batch_bytes = cluster.topic_settings(topic)?.get(BATCH_MAX_BYTES).and_then(Setting::number);
        let limit = batch_bytes.map(|batch_bytes| Limit { batch_bytes, cluster: Arc::clone(cluster) });
        Self::within(cluster.settings(), topic, acks, limit)
    }

    fn within(settings: &Settings, topic: &str, acks: Acks, limit: Option<Limit>) -> Result<Self, Error> {
        let generation = settings.bootstrap().generation();
        let client = Handle::create(&settings.for_producer(acks, limit.as_ref().map(|limit| limit.batch_bytes)))?;
        let (settings, topic) = (settings.clone(), topic.to_owned());
        Ok(Self { client, settings, topic, acks, generation, limit, connected: Once::new() })
    }

    /// The longest value that the topic takes.
    pub fn record_max_bytes(&self) -> usize {
        self.limit.as_ref().map_or(usize::MAX, |limit| limit.batch_bytes.saturating_sub(BATCH_OVERHEAD_BYTES))
    }

    fn renew(&mut self) -> Result<(), Error> {
        *self = Self::within(&self.settings, &self.topic, self.acks, self.limit.clone())?;
        Ok(())
    }

    fn renew_if_outdated(&mut self) -> Result<(), Error> {
        if self.generation == self.settings.bootstrap().generation() { Ok(()) } else { self.renew() }
    }

    /// Connects ahead of the first record, which would otherwise wait for that.
    pub fn warm_up(&self) {
        self.connected.call_once(|| introduce(self.client.client(), &self.topic));
    }

    /// Sends `values` together and waits until Kafka has them. Returns their offsets, if those were asked for.
    ///
    /// After an error, any of them may be in the log all the same.
    pub fn append(&mut self, values: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<i64>, Error> {
        self.renew_if_outdated()?;
        let queued = values.into_iter().try_for_each(|value| self.enqueue(Some(value.as_ref())));
        self.complete(queued)
    }

    /// Appends a record whose value is null.
    pub fn append_null(&mut self) -> Result<Vec<i64>, Error> {
        self.renew_if_outdated()?;
        self.complete(self.enqueue(None))
    }

    fn complete(&mut self, queued: Result<(), KafkaError>) -> Result<Vec<i64>, Error> {
        self.flush();
        let report = std::mem::take(&mut *self.client.context().report.lock());
        let Some(error) = queued.err().or(report.error) else { return Ok(report.offsets) };
        let was_too_large = error.rdkafka_error_code() == Some(RDKafkaErrorCode::MessageSizeTooLarge);
        match &self.limit {
            // Someone has lowered the limit since it was read.
            Some(limit) if was_too_large => *self = Self::fitted(&limit.cluster, &self.topic, self.acks)?,
            _ if self.client.client().fatal_error().is_some() => self.renew()?,
            _ => {}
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

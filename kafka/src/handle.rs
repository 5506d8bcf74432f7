//! What all librdkafka handles share: their logging, their last error, their renewal, and a drop that cannot
//! hang.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use kafkatable_log::Error;
use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, ClientContext,
    client::Client,
    config::{FromClientConfigAndContext, RDKafkaLogLevel},
    consumer::ConsumerContext,
    error::{KafkaError, RDKafkaErrorCode},
};

use crate::{bootstrap::Generation, settings};

/// A handle that has failed for this long may have forgotten the brokers that work. A connection may take as long.
const FAILING_MAX: Duration = Duration::from_secs(5);

/// Remembers why connections fail. A request that times out does not say, and the cause is often a wrong password.
#[derive(Default)]
pub(crate) struct Context {
    last_error: Mutex<Option<String>>,
    topic_replaced: AtomicBool,
}

/// How librdkafka writes the id of a topic that it has not seen yet.
const NO_TOPIC_ID: &str = "from AAAAAAAAAAAAAAAAAAAAAA ";

impl Context {
    /// Whether a topic was deleted and made again since the last call. librdkafka reads on in the new one, and says so
    /// only in its debug log, whose lines are queued ahead of the new topic's records.
    #[inline]
    pub fn take_topic_replaced(&self) -> bool {
        self.topic_replaced.load(Ordering::Relaxed) && self.topic_replaced.swap(false, Ordering::Relaxed)
    }

    pub fn last_error(&self) -> Option<String> {
        self.last_error.lock().clone()
    }
}

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        if message.contains(" changed id from ") && !message.contains(NO_TOPIC_ID) {
            self.topic_replaced.store(true, Ordering::Relaxed);
        }
        tracing::debug!("librdkafka {facility}: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let says_nothing = matches!(
            error.rdkafka_error_code(),
            Some(RDKafkaErrorCode::AllBrokersDown | RDKafkaErrorCode::PartitionEOF)
        );
        if !says_nothing {
            *self.last_error.lock() = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for Context {}

/// Connects a client and tells it of a topic. Left to itself, librdkafka asks for a producer id or a topic's leader
/// before it has a connection, and then not again for up to a second. The first question finds the brokers; the second
/// is answered by one of them.
pub(crate) fn introduce<C: ClientContext>(client: &Client<C>, topic: &str) {
    _ = (0..2).try_for_each(|_| client.fetch_metadata(Some(topic), Duration::from_secs(1)).map(drop));
}

/// A client that is dropped on a thread of its own: that takes 100 ms at best, and may never end.
pub(crate) struct Handle<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> Handle<T> {
    pub fn create<C: ClientContext + Default>(config: &ClientConfig) -> Result<Self, Error>
    where
        T: FromClientConfigAndContext<C>,
    {
        let client = config.create_with_context::<C, T>(C::default());
        client.map(Self::from).map_err(|error| Error::Settings(settings::describe(&error)))
    }
}

impl<T: Send + 'static> From<T> for Handle<T> {
    fn from(client: T) -> Self {
        Self(Some(client))
    }
}

impl<T: Send + 'static> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("present until dropped")
    }
}

impl<T: Send + 'static> Drop for Handle<T> {
    fn drop(&mut self) {
        let client = self.0.take();
        _ = thread::Builder::new().name("kafka-drop".into()).spawn(move || drop(client));
    }
}

/// A handle that threads share. It is made on first use, and again when it is out of date or keeps failing.
pub(crate) struct Renewing<T>(Mutex<Option<Current<T>>>);

struct Current<T> {
    handle: Arc<T>,
    generation: Option<Generation>,
    is_failing: bool,
    /// When it was made, or when it began to fail.
    since: Instant,
}

impl<T> Default for Renewing<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Renewing<T> {
    /// `create` is told whether the handle before was failing. With no `generation`, a handle is never out of date.
    pub fn get(
        &self,
        generation: Option<Generation>,
        create: impl FnOnce(bool) -> Result<T, Error>,
    ) -> Result<Arc<T>, Error> {
        let mut current = self.0.lock();
        let is_failing = current.as_ref().is_some_and(|current| current.is_failing);
        let will_do = |current: &&Current<T>| {
            current.generation == generation && !(is_failing && current.since.elapsed() > FAILING_MAX)
        };
        if let Some(current) = current.as_ref().filter(will_do) {
            return Ok(Arc::clone(&current.handle));
        }
        let handle = Arc::new(create(is_failing)?);
        *current = Some(Current { handle: Arc::clone(&handle), generation, is_failing, since: Instant::now() });
        Ok(handle)
    }

    /// Notes whether a question to the handle was answered.
    pub fn note(&self, was_answered: bool) {
        if let Some(current) = self.0.lock().as_mut().filter(|current| current.is_failing == was_answered) {
            (current.is_failing, current.since) = (!was_answered, Instant::now());
        }
    }

    pub fn is_failing(&self) -> bool {
        self.0.lock().as_ref().is_some_and(|current| current.is_failing)
    }
}

//! The `describe` call, by which a replica says what it holds, and the cache of its answer.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use prost::Message;

use super::{Code, Failure, LinkId};
use crate::Description;

pub const DESCRIBE: &str = "/kafkaTable.KafkaTableInfo/describe";

/// Reads the result of a `describe` call. A replica that lacks the call holds a whole table of counters.
pub fn decode(result: Result<Bytes, Failure>) -> Result<Description, Failure> {
    match result {
        Ok(response) => Description::from_wire(Message::decode(response)?)
            .ok_or_else(|| Failure::new(Code::Internal, "it describes a table that this client does not know")),
        Err(failure) if failure.code == Code::Unimplemented => Ok(Description::default()),
        Err(failure) => Err(failure),
    }
}

/// A description is valid for one link only, since the next process at the same address may hold something else.
#[derive(Default)]
pub struct DescriptionCache(Mutex<Option<(LinkId, Arc<Description>)>>);

impl DescriptionCache {
    pub fn get(&self, link: Option<LinkId>) -> Option<Arc<Description>> {
        self.lock().as_ref().filter(|(known, _)| Some(*known) == link).map(|(_, description)| Arc::clone(description))
    }

    pub fn set(&self, link: Option<LinkId>, description: &Arc<Description>) {
        *self.lock() = link.map(|link| (link, Arc::clone(description)));
    }

    pub fn clear(&self) {
        *self.lock() = None;
    }

    fn lock(&self) -> MutexGuard<'_, Option<(LinkId, Arc<Description>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

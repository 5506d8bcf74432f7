//! What a replica said, whichever call it answers.

use bytes::Bytes;
use prost::{DecodeError, Message};

use crate::{
    Method, Value,
    frame::frame_of,
    wire::{GetResponse, IncResponse, LookupResponse, Outcome, WriteResponse},
};

/// A field that the replica left out claims nothing. `T` is how a string is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Answer<T = String> {
    pub outcome: Outcome,
    /// What a read saw, or a counter's value after an inc.
    pub value: Option<Value<T>>,
    pub offset: Option<i64>,
}

impl<T> Default for Answer<T> {
    fn default() -> Self {
        Self { outcome: Outcome::Unspecified, value: None, offset: None }
    }
}

impl<T> Answer<T> {
    /// The answer to a get or a lookup.
    #[inline]
    pub fn read(value: Value<T>, offset: Option<i64>) -> Self {
        Self { outcome: Outcome::Unspecified, value: Some(value), offset }
    }

    #[inline]
    pub fn count(&self) -> Option<i32> {
        self.value.as_ref()?.count()
    }
}

impl<T: AsRef<str>> Answer<T> {
    #[inline]
    pub fn borrowed(&self) -> Answer<&str> {
        Answer { outcome: self.outcome, value: self.value.as_ref().map(Value::borrowed), offset: self.offset }
    }

    /// The response to a call of `method`, as a gRPC message with its prefix.
    #[inline]
    pub fn to_frame(&self, method: Method) -> Bytes {
        let (outcome, offset) = (self.outcome.into(), self.offset);
        match method {
            Method::Inc => frame_of(&IncResponse { outcome, value: self.count(), offset }),
            Method::Get => frame_of(&GetResponse { value: self.count().unwrap_or(0), offset }),
            Method::Set | Method::Remove => frame_of(&WriteResponse { outcome, offset }),
            Method::Lookup => {
                let text = self.borrowed().value.and_then(Value::text);
                frame_of(&LookupResponse { is_found: text.is_some(), value: text.unwrap_or("").into(), offset })
            }
        }
    }
}

impl Answer {
    /// Reads the response to a call of `method`.
    #[inline]
    pub fn decode(method: Method, message: Bytes) -> Result<Self, DecodeError> {
        Ok(match method {
            Method::Inc => IncResponse::decode(message)?.into(),
            Method::Get => GetResponse::decode(message).map(|got| Self::read(Value::Count(got.value), got.offset))?,
            Method::Set | Method::Remove => {
                let written = WriteResponse::decode(message)?;
                Self { outcome: written.outcome(), value: None, offset: written.offset }
            }
            Method::Lookup => {
                let LookupResponse { is_found, value, offset } = Message::decode(message)?;
                Self::read(if is_found { Value::Text(value) } else { Value::Missing }, offset)
            }
        })
    }
}

impl<T> From<IncResponse> for Answer<T> {
    #[inline]
    fn from(response: IncResponse) -> Self {
        Self { outcome: response.outcome(), value: response.value.map(Value::Count), offset: response.offset }
    }
}

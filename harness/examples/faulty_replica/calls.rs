//! The calls that wait for their record to come back from the log.

use std::collections::HashMap;

use kafkatable::wire::ClientXid;
use tokio::sync::oneshot;
use tonic::Status;

use crate::{bug::Bug, request::Request, state::Value};

/// The key's value, if it has one. The caller of a write ignores it.
pub type Answer = Result<Option<Value>, Status>;

pub struct Call {
    /// A client may reuse an xid for another request, so a call's key need not be that of the record that ends it.
    pub key: String,
    sender: oneshot::Sender<Answer>,
}

impl Call {
    pub fn answer(self, answer: Answer) {
        // The caller may have given up.
        _ = self.sender.send(answer);
    }
}

pub struct Calls {
    waiting: HashMap<String, Vec<Call>>,
    bug: Option<Bug>,
}

impl Calls {
    pub fn new(bug: Option<Bug>) -> Self {
        Self { waiting: HashMap::new(), bug }
    }

    /// `key` is the request's key as the table has it.
    pub fn add(&mut self, request: &Request, key: String) -> oneshot::Receiver<Answer> {
        let (sender, receiver) = oneshot::channel();
        let calls = self.waiting.entry(self.label(&request.xid)).or_default();
        if self.bug == Some(Bug::ForgetsFirstOfTwoCalls) {
            calls.clear();
        }
        calls.push(Call { key, sender });
        receiver
    }

    pub fn take(&mut self, xid: &ClientXid) -> Vec<Call> {
        self.waiting.remove(&self.label(xid)).unwrap_or_default()
    }

    fn label(&self, xid: &ClientXid) -> String {
        let separator = if self.bug == Some(Bug::JoinsXidAsText) { "" } else { ":" };
        format!("{}{separator}{}", xid.clientid, xid.counter)
    }
}

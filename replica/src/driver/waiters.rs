//! The tasks that wait for the machine to answer their call or read.

use foldhash::HashMap;
use kafkatable_machine::{Answer, CallId, Refusal};
use tokio::sync::oneshot::Sender;

type Reply = Result<Answer, Refusal>;

#[derive(Default)]
pub struct Waiters {
    last_id: u64,
    calls: HashMap<CallId, Sender<Reply>>,
    reads: HashMap<CallId, Sender<Result<(), Refusal>>>,
}

impl Waiters {
    #[inline]
    pub fn add_call(&mut self, sender: Sender<Reply>) -> CallId {
        let id = self.next_id();
        self.calls.insert(id, sender);
        id
    }

    pub fn add_read(&mut self, sender: Sender<Result<(), Refusal>>) -> CallId {
        let id = self.next_id();
        self.reads.insert(id, sender);
        id
    }

    pub fn remove(&mut self, id: CallId) {
        self.calls.remove(&id);
        self.reads.remove(&id);
    }

    #[inline]
    pub fn reply(&mut self, id: CallId, reply: Reply, replies: &mut Replies) {
        replies.0.push((self.calls.remove(&id).expect("a reply has a waiting call"), reply));
    }

    pub fn ready(&mut self, id: CallId, result: Result<(), Refusal>) {
        _ = self.reads.remove(&id).expect("a result has a waiting read").send(result);
    }

    #[inline]
    fn next_id(&mut self) -> CallId {
        self.last_id += 1;
        CallId(self.last_id)
    }
}

/// Replies that have not reached their tasks yet.
#[derive(Default)]
pub struct Replies(Vec<(Sender<Reply>, Reply)>);

impl Replies {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A client that has gone needs none.
    #[inline]
    pub fn send(&mut self) {
        self.0.drain(..).for_each(|(sender, reply)| _ = sender.send(reply));
    }
}

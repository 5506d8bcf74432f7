//! What an edge case is made of, and how its keys and client ids are named for one replica.

use kafkatable::{Kind, Op, Request, Shard};
use kafkatable_runfolder::EdgeCase;

/// A value of more bytes than this is in the table for one replica at a time.
const SMALL_VALUE_MAX_BYTES: usize = 1024;
/// A client id that the replicas share has this many counters for each of them.
const COUNTERS_PER_REPLICA: i32 = 100;

/// A key or a client id.
#[derive(Clone, PartialEq, Eq)]
pub enum Name {
    /// One with this ending that only one replica's turn at the case uses.
    Own(String),
    /// One of so many bytes, with this ending. The table keeps names for good, so all replicas use the same.
    Long(usize, &'static str),
    Empty,
}

impl From<&str> for Name {
    fn from(ending: &str) -> Self {
        Self::Own(ending.to_owned())
    }
}

/// `N` is a [`Name`] in a script, and its text once the replica is known.
#[derive(Clone)]
pub struct Call<N = Name> {
    pub client: N,
    pub counter: i32,
    pub key: N,
    pub op: Op,
    /// Whether it goes to the next replica, and not to the one whose turn it is.
    pub is_for_peer: bool,
}

/// A call on the case's usual key.
pub fn call(client: impl Into<Name>, counter: i32, op: Op) -> Call {
    Call { client: client.into(), counter, key: "key".into(), op, is_for_peer: false }
}

/// A write whose effect differs from that of any other `number`.
pub fn write(kind: Kind, number: i32) -> Op {
    match kind {
        Kind::Counters => Op::Inc(number),
        Kind::Strings => Op::Set(format!("value {number}")),
    }
}

impl Call {
    pub fn on(self, key: impl Into<Name>) -> Self {
        Self { key: key.into(), ..self }
    }

    pub fn at_peer(self) -> Self {
        Self { is_for_peer: true, ..self }
    }
}

impl Call<String> {
    pub fn request(&self) -> Request<'_> {
        Request { client: &self.client, counter: self.counter, key: &self.key, op: self.op.borrowed() }
    }
}

#[derive(Clone)]
pub enum Step<N = Name> {
    Send(Call<N>),
    /// Both are in flight at once.
    Together(Call<N>, Call<N>),
    /// The call is cancelled as soon as it has been sent.
    Cancel(Call<N>),
    /// The call's key is moved to another shard.
    Misroute(Call<N>),
}

impl From<Call> for Step {
    fn from(call: Call) -> Self {
        Self::Send(call)
    }
}

impl<N> Step<N> {
    pub fn calls(&self) -> impl Iterator<Item = &Call<N>> {
        let (first, second) = match self {
            Self::Send(call) | Self::Cancel(call) | Self::Misroute(call) => (call, None),
            Self::Together(first, second) => (first, Some(second)),
        };
        [first].into_iter().chain(second)
    }
}

pub struct Case {
    pub name: String,
    what: String,
    steps: Vec<Step>,
    /// Two at most, or the search for names that one shard holds would take too long.
    keys: Vec<Name>,
}

impl Case {
    /// After each step, a client that does nothing else reads every key of the case.
    pub fn new(
        kind: Kind,
        name: impl Into<String>,
        what: impl Into<String>,
        script: impl IntoIterator<Item: Into<Step>>,
    ) -> Self {
        let script: Vec<Step> = script.into_iter().map(Into::into).collect();
        let mut keys = Vec::new();
        for call in script.iter().flat_map(Step::calls) {
            if !keys.contains(&call.key) {
                keys.push(call.key.clone());
            }
        }
        assert!(keys.len() <= 2, "a case has two keys at most");
        let (mut steps, mut counters) = (Vec::new(), 1..);
        for step in script {
            steps.push(step);
            let reads = keys.iter().zip(&mut counters);
            steps.extend(reads.map(|(key, counter)| call("reader", counter, Op::read(kind)).on(key.clone()).into()));
        }
        Self { name: name.into(), what: what.into(), steps, keys }
    }

    /// A case in which one client sends these operations on one key.
    pub fn of_ops(
        kind: Kind,
        name: impl Into<String>,
        what: impl Into<String>,
        ops: impl IntoIterator<Item = Op>,
    ) -> Self {
        Self::new(kind, name, what, (1..).zip(ops).map(|(counter, op)| call("client", counter, op)))
    }

    /// Whether the replicas must take it one after another, because they share a name or a value is large.
    pub fn is_exclusive(&self) -> bool {
        self.steps.iter().flat_map(Step::calls).any(|call| {
            !matches!((&call.client, &call.key), (Name::Own(_), Name::Own(_)))
                || matches!(&call.op, Op::Set(value) if value.len() > SMALL_VALUE_MAX_BYTES)
        })
    }

    pub fn record(&self, finished_by: Vec<String>) -> EdgeCase {
        let cancels = self.steps.iter().any(|step| matches!(step, Step::Cancel(_)));
        EdgeCase { name: self.name.clone(), what: self.what.clone(), cancels, finished_by }
    }

    /// The steps for one replica. `place` is its place among those of `shard`.
    pub fn steps_for(&self, replica: &str, place: usize, shard: Shard) -> Vec<Step<String>> {
        let prefix = EdgeCase::prefix(&self.name);
        // The salt stands before the ending, since it is often the ending that a case is about.
        let text = |name: &Name, salt: u32| match name {
            Name::Own(ending) => format!("{prefix}{replica}/{salt}/{ending}"),
            Name::Long(bytes, ending) => {
                let start = format!("{prefix}{salt}/");
                format!("{start}{}{ending}", "-".repeat(bytes - start.len() - ending.len()))
            }
            Name::Empty => String::new(),
        };
        let first_salt = |fits: &dyn Fn(u32) -> bool| (0..).find(|&salt| fits(salt)).expect("the search has no end");
        let salt = first_salt(&|salt| self.keys.iter().all(|key| *key == Name::Empty || shard.holds(&text(key, salt))));
        let named = |call: &Call, key_salt| Call {
            client: text(&call.client, 0),
            counter: match call.client {
                Name::Own(_) => call.counter,
                _ => call.counter + COUNTERS_PER_REPLICA * place as i32,
            },
            key: text(&call.key, key_salt),
            op: call.op.clone(),
            is_for_peer: call.is_for_peer,
        };
        let step = |step: &Step| match step {
            Step::Send(call) => Step::Send(named(call, salt)),
            Step::Together(first, second) => Step::Together(named(first, salt), named(second, salt)),
            Step::Cancel(call) => Step::Cancel(named(call, salt)),
            Step::Misroute(call) => {
                Step::Misroute(named(call, first_salt(&|salt| !shard.holds(&text(&call.key, salt)))))
            }
        };
        self.steps.iter().map(step).collect()
    }
}

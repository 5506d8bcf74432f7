//! The evidence of one era: a time in which the log only grew.
//!
//! A truncation or a restore loses acknowledged writes, and no replica can help that. So each begins a new era, with
//! new clients, and the checker judges each era against the log as it was at its end. What a replica shows counts for
//! the era of the last record that it applied.

use kafkatable::{Value, client::Recorder, live::Update};
use kafkatable_checker::State;
use kafkatable_runfolder::watched::Delivery;

use super::Store;

pub struct Era {
    pub history: Recorder<Vec<u8>>,
    /// The history's times count from here.
    pub began_ms: u64,
    pub has_answer: bool,
    /// Whether it is of a restore that failed, whose table the operator deletes without looking at it.
    pub is_void: bool,
    pub states: Vec<State>,
    /// By shard.
    pub deliveries: Vec<Vec<Delivery>>,
    /// Once it has ended.
    pub store: Option<Store>,
}

impl Era {
    pub fn begin(now_ms: u64, shards: usize) -> Self {
        Self {
            history: Recorder::new(Vec::new()).expect("writing to memory cannot fail"),
            began_ms: now_ms,
            has_answer: false,
            is_void: false,
            states: Vec::new(),
            deliveries: vec![Vec::new(); shards],
            store: None,
        }
    }
}

/// An update as the checker reads it, without its times and its receiver.
pub fn delivery(replica: &str, key_prefix: &str, update: Update<Value>) -> Delivery {
    let Update { offset, whole, values, removed, .. } = update;
    let (replica, key_prefix) = (replica.to_owned(), key_prefix.to_owned());
    let mut delivery = Delivery { replica, key_prefix, offset, whole, removed, ..Delivery::default() };
    values.into_iter().for_each(|(key, value)| delivery.push(key, value));
    delivery
}

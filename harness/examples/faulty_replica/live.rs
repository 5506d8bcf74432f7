//! The service `KafkaTableLive`, done the plain way: copy the table, and compare it with the copy before.

use std::{collections::HashMap, mem, sync::Arc, time::Duration};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use kafkatable::wire::{Page, ScanRequest, WatchRequest, kafka_table_live_server::KafkaTableLive};
use kafkatable_kafka::ClusterLog;
use kafkatable_log::{Log, Topic};
use parking_lot::Mutex;
use tokio::time::sleep;
use tonic::{Request, Response, Status};

use crate::{
    bug::Bug,
    replica::Replica,
    state::{State, Value},
};

const POLL: Duration = Duration::from_millis(2);
const USUAL_INTERVAL: Duration = Duration::from_millis(100);
/// Every round sends an update, so this is also the longest gap between heartbeats.
const INTERVAL_MAX: Duration = Duration::from_millis(500);
/// A page ends once it holds this much.
const PAGE_BYTES: usize = 8 << 10;
const TEAR: Duration = Duration::from_millis(20);
/// The bugs that spoil an update do so in one round of so many.
const BAD_ROUND: u64 = 3;

type Pages = BoxStream<'static, Result<Page, Status>>;

pub struct Live {
    replica: Arc<Replica>,
    log: Arc<Mutex<ClusterLog>>,
    last_scanned: Mutex<Option<State>>,
}

impl Live {
    pub fn new(replica: Arc<Replica>, log: ClusterLog) -> Self {
        Self { replica, log: Arc::new(Mutex::new(log)), last_scanned: Mutex::new(None) }
    }

    /// Whatever has been acknowledged lies before this offset.
    async fn log_end(&self) -> Result<i64, Status> {
        let log = Arc::clone(&self.log);
        match tokio::task::spawn_blocking(move || log.lock().span(Topic::Operations)).await {
            Ok(Ok(span)) => Ok(span.end),
            _ => Err(Status::unavailable("Kafka did not tell where the log ends")),
        }
    }
}

#[tonic::async_trait]
impl KafkaTableLive for Live {
    type watchStream = Pages;
    type scanStream = Pages;

    async fn watch(&self, request: Request<WatchRequest>) -> Result<Response<Pages>, Status> {
        let request = request.into_inner();
        let interval = request.interval_ms.map_or(USUAL_INTERVAL, |ms| Duration::from_millis(ms as u64));
        let sent = state_from(&self.replica, request.min_offset.unwrap_or(-1)).await;
        let first = pages(&sent, None, &request.key_prefix);
        let watcher = Watcher {
            replica: Arc::clone(&self.replica),
            key_prefix: request.key_prefix,
            interval: interval.clamp(POLL, INTERVAL_MAX),
            round: 0,
            sent_before: sent.clone(),
            sent,
        };
        let later = stream::unfold(watcher, |mut watcher| async move { Some((watcher.next().await, watcher)) });
        Ok(Response::new(first.chain(later.flatten()).boxed()))
    }

    async fn scan(&self, request: Request<ScanRequest>) -> Result<Response<Pages>, Status> {
        let request = request.into_inner();
        let floor = if request.allow_stale { -1 } else { self.log_end().await? - 1 };
        let mut state = state_from(&self.replica, floor).await;
        if self.replica.has(Bug::TearsScans) {
            sleep(TEAR).await;
            state.table.extend(self.replica.copy_state().table.into_iter().step_by(2));
        }
        if self.replica.has(Bug::ScansAnOldView) {
            state = self.last_scanned.lock().replace(state.clone()).unwrap_or(state);
        }
        Ok(Response::new(pages(&state, None, &request.key_prefix)))
    }
}

struct Watcher {
    replica: Arc<Replica>,
    key_prefix: String,
    interval: Duration,
    round: u64,
    sent: State,
    sent_before: State,
}

impl Watcher {
    async fn next(&mut self) -> Pages {
        sleep(self.interval).await;
        self.round += 1;
        let is_bad_round = self.round.is_multiple_of(BAD_ROUND);
        let state = match self.replica.config.bug {
            Some(Bug::SendsWatchersBack) if is_bad_round => self.sent_before.clone(),
            Some(Bug::LeavesWatchersBehind) => self.sent.clone(),
            _ => self.replica.copy_state(),
        };
        if self.replica.has(Bug::DropsAChange) && is_bad_round {
            let is_changed = |key, value| self.sent.table.get(key).unwrap_or(&Value::Count(0)) != value;
            let changed = state.table.iter().find(|&(key, value)| is_changed(key, value));
            self.sent.table.extend(changed.map(|(key, value)| (key.clone(), value.clone())));
        }
        if self.replica.has(Bug::HidesRemovals) {
            self.sent.table.retain(|key, _| state.table.contains_key(key));
        }
        // Changes cannot tell that a counter is gone.
        let known = Some(&self.sent.table).filter(|_| state.offset >= self.sent.offset);
        let update = pages(&state, known, &self.key_prefix);
        self.sent_before = mem::replace(&mut self.sent, state);
        update
    }
}

async fn state_from(replica: &Replica, offset: i64) -> State {
    while replica.offset() < offset {
        sleep(POLL).await;
    }
    replica.copy_state()
}

/// What differs from `known`, or else the whole state.
fn pages(state: &State, known: Option<&HashMap<String, Value>>, key_prefix: &str) -> Pages {
    let changed = state.table.iter().filter(|&(key, value)| known.is_none_or(|known| known.get(key) != Some(value)));
    let removed = known.into_iter().flat_map(HashMap::keys).filter(|&key| !state.table.contains_key(key));
    let news = changed.map(|(key, value)| (key, Some(value))).chain(removed.map(|key| (key, None)));

    let empty = || Page { offset: state.offset, whole: known.is_none(), ..Page::default() };
    let (mut pages, mut page, mut bytes) = (Vec::new(), empty(), 0);
    for (key, value) in news.filter(|(key, _)| key.starts_with(key_prefix)) {
        if bytes >= PAGE_BYTES {
            pages.push(mem::replace(&mut page, empty()));
            bytes = 0;
        }
        let list = if value.is_some() { &mut page.keys } else { &mut page.removed };
        list.push(key.clone());
        page.values.extend(value.and_then(Value::count));
        let text = value.and_then(Value::text);
        bytes += key.len() + text.as_ref().map_or(0, String::len);
        page.texts.extend(text);
    }
    pages.push(Page { last: true, ..page });
    stream::iter(pages).map(Ok).boxed()
}

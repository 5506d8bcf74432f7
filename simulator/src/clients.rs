//! The programs that use the table through the real client. Each era has its own.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use kafkatable::{
    Client, Kind, Op, Value, Xid,
    client::{Error, Unanswered},
    wire::ScanRequest,
};
use kafkatable_runfolder::watched::Delivery;
use rand::{RngExt, SeedableRng};
use tokio::task::JoinSet;

use crate::{
    Milestone, Promise, Setup, network,
    scenario::{Random, pick},
    world::{Sim, delivery, replica_name, sleep_ms},
};

/// Watchers and scans take these in turn. The second covers some of the keys.
pub const KEY_PREFIXES: [&str; 2] = ["", "k1"];

/// By client, when the last request began that it got an answer to.
pub type Answered = Arc<Vec<AtomicU64>>;

/// Runs the clients of one era after another. Dropping it stops them.
pub async fn run(sim: Sim, answered: Answered) {
    loop {
        let (era, mut tasks) = (sim.world().era(), JoinSet::new());
        for number in 0..answered.len() {
            tasks.spawn(Program::new(&sim, era, number).run(Arc::clone(&answered), number));
        }
        tasks.spawn(inspect(sim.clone(), era));
        sim.until(|world| world.era() != era).await;
    }
}

struct Program {
    sim: Sim,
    setup: Setup,
    random: Random,
    client: Client,
    /// Its last request.
    last: Option<Unanswered>,
}

impl Program {
    fn new(sim: &Sim, era: usize, number: usize) -> Self {
        let mut client = network::client(sim, number);
        let (history, setup, mut random) = sim.with(|world| {
            (world.eras[era].history.clone(), world.setup.clone(), Random::seed_from_u64(world.random.random()))
        });
        let own_sim = sim.clone();
        client.on_attempt(move |attempt| {
            // An answer that comes in the very moment in which its era ends may be of either log.
            let mut world = own_sim.world();
            if world.era() == era || attempt.result.is_err() {
                world.eras[era].has_answer |= attempt.result.is_ok();
                history.record(attempt);
            }
        });
        client.resume_at(Xid { client: format!("c{era}-{number}"), counter: pick(&mut random, &[1, 0, -5, i32::MIN]) });
        Self { sim: sim.clone(), setup, random, client, last: None }
    }

    async fn run(mut self, answered: Answered, number: usize) {
        loop {
            let think_max_ms = if self.sim.world().is_healed { 200 } else { self.setup.think_max_ms };
            // Requests come in bursts, so that some meet in one batch.
            sleep_ms(if self.random.random_bool(0.3) { 0 } else { self.random.random_range(0..=think_max_ms) }).await;
            let began_ms = self.sim.world().now_ms();
            if self.act().await {
                answered[number].store(began_ms, Relaxed);
            }
        }
    }

    /// Returns whether a new request was answered.
    async fn act(&mut self) -> bool {
        let (key, op) = (format!("k{}", self.random.random_range(0..self.setup.keys)), self.draw_op());
        let mut request = Unanswered { xid: self.client.next_xid().clone(), key, op };
        match (self.random.random_range(0..100), self.last.clone()) {
            // The last request again, as after a crash.
            (0..4, Some(last)) => _ = self.resend(&last, false).await,
            // Another request under a used xid. With shards, the table could not know.
            (4..6, Some(last)) if self.setup.shape.shards.count() == 1 => {
                _ = self.resend(&Unanswered { xid: last.xid, ..request }, true).await;
            }
            // The same request twice at once.
            (6..10, _) => {
                let (mut twin, copy) = (self.client.fork(), request.clone());
                return tokio::join!(biased; self.send(&request), twin.retry(&copy)).0;
            }
            // A caller that stops waiting.
            (10..14, _) => {
                let patience = Duration::from_millis(self.random.random_range(1..=8));
                _ = tokio::time::timeout(patience, self.send(&request)).await;
            }
            // A request that may be too long for the topic.
            (14, _) => {
                request.key.extend(std::iter::repeat_n('-', 1500));
                request.op = Op::read(self.setup.shape.kind);
                self.send(&request).await;
            }
            _ => return self.send(&request).await,
        }
        false
    }

    fn draw_op(&mut self) -> Op {
        let random = &mut self.random;
        match (self.setup.shape.kind, random.random_range(0..20)) {
            (kind, 0..6) => Op::read(kind),
            (Kind::Counters, 6) => Op::Inc(pick(random, &[i32::MAX, i32::MIN, -i32::MAX, 0])),
            (Kind::Counters, _) => Op::Inc(random.random_range(-6..=9)),
            (Kind::Strings, 6..10) => Op::Remove,
            (Kind::Strings, _) => {
                let length = random.random_range(0..=self.setup.value_max_bytes);
                Op::Set(random.random::<u32>().to_string().chars().cycle().take(length).collect())
            }
        }
    }

    /// Sends a new request, and sometimes retries it if its outcome is unknown.
    async fn send(&mut self, request: &Unanswered) -> bool {
        self.last = None;
        let (client, key) = (&mut self.client, &request.key);
        let result = match &request.op {
            Op::Inc(amount) => client.inc(key, *amount).await.map(drop),
            Op::Get => client.get(key).await.map(drop),
            Op::Set(value) => client.set(key, value).await,
            Op::Lookup => client.lookup(key).await.map(drop),
            Op::Remove => client.remove(key).await.map(drop),
        };
        let is_unknown = matches!(result, Err(Error::Unknown { .. }));
        let is_answered = self.judge(request, result, false)
            || (is_unknown && self.random.random_bool(0.5) && self.resend(request, false).await);
        self.last = is_answered.then(|| request.clone());
        is_answered
    }

    async fn resend(&mut self, request: &Unanswered, may_be_stale: bool) -> bool {
        let result = self.client.retry(request).await.map(drop);
        self.judge(request, result, may_be_stale)
    }

    /// Returns whether the request was answered.
    fn judge(&self, request: &Unanswered, result: Result<(), Error>, may_be_stale: bool) -> bool {
        let (Err(error), mut world) = (result, self.sim.world()) else { return true };
        match error {
            Error::Unknown { .. } => world.coverage.reach(Milestone::Unknown),
            Error::Unreachable { .. } | Error::ShardDown { .. } => {}
            Error::Stale { .. } if may_be_stale => world.coverage.reach(Milestone::Stale),
            Error::Rejected { .. } if request.key.len() > self.setup.record_max_bytes - 100 => {}
            _ => world.violate(Promise::ClientErrors, format!("{request:?} ended with: {error}")),
        }
        world.note(format_args!("{} ends with: {error}", request.xid));
        false
    }
}

/// Scans the table now and then, and asks single replicas for their state.
async fn inspect(sim: Sim, era: usize) {
    let mut random = Random::seed_from_u64(sim.world().random.random());
    let (replicas, think_max_ms) = sim.with(|world| (world.setup.replicas(), world.setup.think_max_ms));
    loop {
        sleep_ms(random.random_range(0..=1000 + think_max_ms)).await;
        let first = random.random_range(0..replicas);
        if random.random_bool(0.2) {
            _ = network::connection(&sim, first).debug(Duration::from_secs(10)).await;
            continue;
        }
        let request =
            ScanRequest { key_prefix: pick(&mut random, &KEY_PREFIXES).into(), allow_stale: random.random_bool(0.2) };
        let began_ms = sim.world().now_ms();
        let scans = network::client(&sim, first).scan_shards::<Value>(&request).await;
        let mut world = sim.world();
        // A stale scan promises no more than a watcher's update, and its replica has recorded it as one.
        if request.allow_stale || world.era() != era {
            continue;
        }
        let (now_ms, era) = (world.now_ms(), &mut world.eras[era]);
        let [start_ns, arrival_ns] = [began_ms, now_ms].map(|ms| (ms - era.began_ms) as i64 * 1_000_000);
        for update in scans.into_iter().flatten().flatten() {
            let (shard, asked) = (update.shard, format!("{} or a replica after it", replica_name(first)));
            let scan = Delivery { start_ns, arrival_ns, ..delivery(&asked, &request.key_prefix, update) };
            era.deliveries[shard.index()].push(scan);
        }
    }
}

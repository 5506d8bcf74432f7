//! A table, its clients and its log, moved one random step at a time. It follows the protocol, and knows nothing of
//! the checker.

mod state;

use kafkatable_protocol::{Answer, Kind, Op, Outcome, Shard, Shards, StatusCode, Value, snapshot};
use kafkatable_runfolder::faults::{Fault, JUNK};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use state::State;

use crate::scenario::{Call, HistoryRow, Scenario, Table, keys_in, log};

const NAMES: [&str; 3] = ["r1", "r2", "r3"];
const EVERY: usize = 7;

/// What r1 gets wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    ReadsLocally,
    AcknowledgesEarly,
    DropsWrites,
    AppliesDuplicates,
    SkipsRecords,
}

impl Bug {
    pub const ALL: [Self; 5] =
        [Self::ReadsLocally, Self::AcknowledgesEarly, Self::DropsWrites, Self::AppliesDuplicates, Self::SkipsRecords];
}

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub kind: Kind,
    pub shard: Shard,
    pub steps: usize,
    pub clients: usize,
    /// Whether clients also abandon requests, send twins and go back to old counters, and foreign clients write too.
    pub is_unruly: bool,
    pub bug: Option<Bug>,
}

pub struct Simulated {
    pub run: Scenario,
    /// The writes that a right table applies.
    pub applied: Vec<Call>,
    /// Each value that a key has held.
    pub held: Vec<(String, Value)>,
}

#[derive(Default)]
struct Replica {
    table: State,
    has_extensions: bool,
    /// Attempts, by their numbers.
    waiting: Vec<usize>,
}

struct Attempt {
    call: Call,
    replica: usize,
    start_ns: i64,
    is_over: bool,
}

#[derive(Default)]
struct Client {
    counter: i32,
    /// The request that it retries until it is answered, and its last attempt.
    current: Option<(Call, usize)>,
    past: Vec<Call>,
}

/// Something on its way, which arrives at any later time.
enum Message {
    Call(usize),
    Record(Call),
    Answer(usize, Answer),
    Snapshot(Vec<u8>),
}

struct World {
    settings: Settings,
    random: StdRng,
    now_ns: i64,
    /// `None` is junk.
    log: Vec<Option<Call>>,
    replicas: [Replica; 3],
    clients: Vec<Client>,
    attempts: Vec<Attempt>,
    network: Vec<Message>,
    rows: Vec<HistoryRow>,
    snapshots: Vec<Vec<u8>>,
}

pub fn simulate(seed: u64, settings: Settings) -> Simulated {
    let mut random = StdRng::seed_from_u64(seed);
    let mut world = World {
        settings,
        replicas: NAMES.map(|_| Replica { has_extensions: random.random(), ..Replica::default() }),
        clients: (0..settings.clients)
            .map(|_| Client { counter: random.random_range(-3..3), ..Client::default() })
            .collect(),
        random,
        now_ns: 0,
        log: Vec::new(),
        attempts: Vec::new(),
        network: Vec::new(),
        rows: Vec::new(),
        snapshots: vec![snapshot::initial()],
    };
    (0..settings.steps).for_each(|_| world.step());
    world.finish()
}

/// Each shard goes its own way, on one clock and with the same clients.
pub fn simulate_shards(seed: u64, count: usize, settings: impl Fn(Shard) -> Settings) -> Table {
    let one = |shard: Shard| simulate(seed * 100 + shard.index() as u64, Settings { shard, ..settings(shard) }).run;
    Table::of(Shards::new(count).unwrap().all().map(one))
}

impl World {
    fn step(&mut self) {
        self.now_ns += self.random.random_range(1..2000);
        let client = self.random.random_range(0..self.clients.len());
        match self.random.random_range(0..100) {
            0..18 => self.go_on(client),
            18..58 => self.deliver(),
            // The first replica lags the most.
            58..64 => self.follow(0),
            64..76 => self.follow(1),
            76..92 => self.follow(2),
            92..95 => {
                if let Some((_, attempt)) = self.clients[client].current {
                    self.end(attempt, Err(StatusCode::DeadlineExceeded));
                }
            }
            _ if self.settings.is_unruly => self.misbehave(client),
            _ => {}
        }
    }

    fn invent(&mut self, client: String, counter: i32) -> Call {
        let Settings { kind, shard, .. } = self.settings;
        let op = match self.random.random_range(0..40) {
            0..18 => Op::read(kind),
            roll if kind == Kind::Strings => match roll {
                ..26 => Op::Remove,
                26..29 => Op::Set(String::new()),
                29..33 => Op::Set(format!("{}{roll}", "é".repeat(40))),
                _ => Op::Set(format!("{client}:{counter}")),
            },
            18 => Op::Inc(i32::MAX),
            19 => Op::Inc(i32::MIN + 1),
            _ => Op::Inc(self.random.random_range(-3..5)),
        };
        let which = self.random.random_range(0..3_usize) % 2;
        let key = if shard == Shard::WHOLE { ["k", ""][which].into() } else { keys_in(shard).nth(which).unwrap() };
        Call { client, counter, key, op }
    }

    fn send(&mut self, call: Call) -> usize {
        let replica = self.random.random_range(0..NAMES.len());
        self.network.push(Message::Call(self.attempts.len()));
        self.attempts.push(Attempt { call, replica, start_ns: self.now_ns, is_over: false });
        self.attempts.len() - 1
    }

    fn go_on(&mut self, client: usize) {
        let call = match self.clients[client].current.clone() {
            Some((_, attempt)) if !self.attempts[attempt].is_over => return,
            Some((call, _)) => call,
            None => {
                self.clients[client].counter += self.random.random_range(1..3);
                let call = self.invent(format!("c{client}"), self.clients[client].counter);
                self.clients[client].past.push(call.clone());
                call
            }
        };
        self.clients[client].current = Some((call.clone(), self.send(call)));
    }

    fn misbehave(&mut self, client: usize) {
        let back = self.random.random_range(0..3);
        let Some(old) = self.clients[client].past.iter().rev().nth(back).cloned() else { return };
        match self.random.random_range(0..8) {
            0..2 => _ = self.send(old),
            2..5 => {
                let counter = old.counter - self.random.random_range(0..2);
                let other = self.invent(old.client, counter);
                self.send(other);
            }
            5 => self.clients[client].current = None,
            6 => self.log.push(None),
            _ => {
                let foreign = self.invent("foreign".into(), self.log.len() as i32);
                self.log.push(Some(foreign));
            }
        }
    }

    fn deliver(&mut self) {
        if self.network.is_empty() {
            return;
        }
        match self.network.swap_remove(self.random.random_range(0..self.network.len())) {
            Message::Call(attempt) => self.receive(attempt),
            Message::Record(call) => {
                if self.random.random_bool(0.2) {
                    self.network.push(Message::Record(call.clone()));
                }
                self.log.push(Some(call));
            }
            Message::Answer(attempt, answer) => self.end(attempt, Ok(answer)),
            Message::Snapshot(bytes) => self.snapshots.push(bytes),
        }
    }

    fn bug_of(&self, replica: usize) -> Option<Bug> {
        self.settings.bug.filter(|_| replica == 0)
    }

    fn receive(&mut self, attempt: usize) {
        let Attempt { ref call, replica, .. } = self.attempts[attempt];
        let (bug, replica) = (self.bug_of(replica), &mut self.replicas[replica]);
        if replica.table.knows(call) || (bug == Some(Bug::ReadsLocally) && call.op.is_read()) {
            return self.network.push(Message::Answer(attempt, replica.table.answer(call, replica.has_extensions)));
        }
        let is_hasty = !call.op.is_read() && matches!(bug, Some(Bug::AcknowledgesEarly | Bug::DropsWrites));
        if is_hasty {
            self.network.push(Message::Answer(attempt, Answer::default()));
        } else {
            replica.waiting.push(attempt);
        }
        let is_lost = (is_hasty && bug == Some(Bug::DropsWrites)) || self.random.random_bool(0.05);
        self.network.extend((!is_lost).then(|| Message::Record(call.clone())));
    }

    fn follow(&mut self, number: usize) {
        let bug = self.bug_of(number);
        let Replica { table, has_extensions, waiting } = &mut self.replicas[number];
        let offset = table.next;
        let Some(record) = self.log.get(offset) else { return };
        let skips = bug == Some(Bug::SkipsRecords) && self.random.random_bool(0.3);
        if let Some(call) = record.as_ref().filter(|call| !table.knows(call) || bug == Some(Bug::AppliesDuplicates))
            && !skips
        {
            table.run(call, offset);
        }
        table.next += 1;
        for attempt in waiting.extract_if(.., |attempt| table.knows(&self.attempts[*attempt].call)) {
            self.network.push(Message::Answer(attempt, table.answer(&self.attempts[attempt].call, *has_extensions)));
        }
        let is_its_turn = offset.is_multiple_of(EVERY) && offset / EVERY % NAMES.len() == number;
        if is_its_turn && self.random.random_bool(0.8) {
            self.network.push(Message::Snapshot(table.encode(number, has_extensions.then_some(EVERY as i64))));
        }
    }

    fn end(&mut self, number: usize, result: Result<Answer, StatusCode>) {
        let attempt = &mut self.attempts[number];
        if std::mem::replace(&mut attempt.is_over, true) {
            return;
        }
        let (call, replica) = (attempt.call.clone(), NAMES[attempt.replica].into());
        for client in &mut self.clients {
            client.current.take_if(|(current, _)| result.is_ok() && *current == call);
        }
        self.rows.push(HistoryRow { call, replica, planned_ns: None, time_ns: attempt.start_ns..self.now_ns, result });
    }

    fn finish(mut self) -> Simulated {
        (0..self.attempts.len()).for_each(|attempt| self.end(attempt, Err(StatusCode::Cancelled)));
        let queue = format!("{} ", NAMES.join(" ")).repeat(self.log.len() / EVERY + 1);
        let mut run = log("").every(Some(EVERY as u32)).queue(&queue);
        run.run.kind = self.settings.kind;
        run.noted.log_end_after = Some(self.log.len() as i64);
        (run.files, run.snapshots) = (vec![self.rows], self.snapshots);
        run.states = (0..NAMES.len()).map(|n| (NAMES[n].into(), self.replicas[n].table.encode(n, None))).collect();

        let (mut table, mut applied, mut held) = (State::default(), Vec::new(), Vec::new());
        for (offset, record) in self.log.iter().enumerate() {
            run.records.push(record.as_ref().map_or(vec![0xff], |call| call.request().to_record()));
            match record {
                None => run.faults.push(Fault { fault: JUNK.into(), offset: Some(offset as i64), ..Fault::default() }),
                Some(call) if !table.knows(call) && table.run(call, offset) == Outcome::Applied => {
                    applied.push(call.clone());
                    held.push((call.key.clone(), table.value(call)));
                }
                Some(_) => {}
            }
        }
        Simulated { run, applied, held }
    }
}

//! One shard's rows of all histories, in memory, and grouped into operations.

use std::{fs, ops::Range};

use kafkatable_protocol::{Kind, Op, Request, Shape, text::grouped};
use kafkatable_runfolder::history::{self, Attempt, Ending};

use crate::{
    Error, Evidence,
    attempt::{Answer, PackedAttempt},
    names::Names,
    token::{Excerpts, Token},
};

const REPLICAS_MAX: usize = 1000;
/// Room is reserved as if rows were this short. What stays unused is never touched, and takes no memory.
const ROW_MIN_BYTES: u64 = 32;
/// An operation with more rows than this is looked up instead of scanned. A client that never raises its counter has
/// all its rows in a few operations, and scanning them for each row would take quadratic time.
const SCAN_MAX_ROWS: usize = 16;

/// All rows with one client, counter, op, key and argument, named by where they start in [`History::sorted`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Operation(pub u32);

/// A time on the clock of one file. Times of different files are never compared.
#[derive(Clone, Copy)]
pub struct Moment {
    pub file: usize,
    pub ns: i64,
}

#[derive(Default)]
pub struct History {
    pub kind: Kind,
    pub rows: Vec<PackedAttempt>,
    /// Whether no row is known to be lacking. Only then does the absence of a row prove anything.
    pub is_whole: bool,
    /// Per row, when its operation was due. It stops after the last row that says.
    planned_ns: Vec<i64>,
    pub clients: Names,
    pub keys: Names,
    pub replicas: Names,
    excerpts: Excerpts,
    /// Where each file's rows end.
    file_ends: Vec<u32>,
    /// The rows' numbers by client, then by counter and request, and where each client's start.
    sorted: Vec<u32>,
    client_starts: Vec<u32>,
    /// Of each operation with more than [`SCAN_MAX_ROWS`] rows, by the number of its first: how many, and its begin.
    long: foldhash::HashMap<u32, (usize, Option<Moment>)>,
}

impl History {
    pub fn empty(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// One for each shard. If the table's shape is not known, rows of either kind are taken, and not split. Says in
    /// `missing` which files are incomplete.
    pub fn read(evidence: &Evidence, shape: Option<Shape>, missing: &mut Vec<String>) -> Result<Vec<Self>, Error> {
        let Shape { kind, shards } = shape.unwrap_or_default();
        let mut all: Vec<_> = shards.all().map(|_| Self::empty(kind)).collect();
        let bytes: u64 =
            evidence.histories.iter().filter_map(|file| fs::metadata(&file.path).ok()).map(|file| file.len()).sum();
        all.iter_mut()
            .for_each(|history| _ = history.rows.try_reserve((bytes / ROW_MIN_BYTES) as usize / shards.count()));
        let missing_before = missing.len();
        for file in &evidence.histories {
            let mut rows = 0;
            let ending = history::read(&file.path, |attempt| {
                let method = attempt.request.op.method();
                if method.kind() != kind && shape.is_some() {
                    return Err(format!("it has a {method}, but the table holds {kind}"));
                }
                rows += 1;
                all[shards.of_key(attempt.request.key).index()].push(attempt)
            })?;
            all.iter_mut().for_each(|history| history.file_ends.push(history.rows.len() as u32));
            let path = file.path.display();
            if let Some(expected) = file.expected_rows.filter(|&expected| rows < expected) {
                missing.push(format!(
                    "{path} has {} of the {} rows that its run wrote",
                    grouped(rows),
                    grouped(expected)
                ));
            } else if ending == Ending::CutShort {
                missing.push(format!("{path} is cut short inside its last row"));
            }
        }
        for history in &mut all {
            history.is_whole = !evidence.lacks_rows && missing.len() == missing_before;
            history.sort();
        }
        Ok(all)
    }

    #[inline]
    fn push(&mut self, attempt: &Attempt<'_>) -> Result<(), String> {
        let replica = self.replicas.intern(attempt.replica);
        if replica as usize >= REPLICAS_MAX || self.rows.len() >= u32::MAX as usize {
            return Err(format!("histories may name {REPLICAS_MAX} replicas, and have 2^32 rows, at most"));
        }
        if let Some(planned_ns) = attempt.planned_ns {
            self.planned_ns.resize(self.rows.len(), i64::MAX);
            self.planned_ns.push(planned_ns);
        }
        let (client, key) = (self.clients.intern(attempt.request.client), self.keys.intern(attempt.request.key));
        self.rows.push(PackedAttempt::new(attempt, client, key, replica as u16, &mut self.excerpts));
        Ok(())
    }

    /// A counting sort by client. A client's rows are mostly in order already, and are sorted only where they are not.
    fn sort(&mut self) {
        let mut next = vec![0_u32; self.clients.len() + 1];
        self.rows.iter().for_each(|row| next[row.client as usize + 1] += 1);
        (1..next.len()).for_each(|client| next[client] += next[client - 1]);
        self.client_starts = next.clone();
        self.sorted = vec![0; self.rows.len()];
        let mut highest = vec![i64::MIN; self.clients.len()];
        let mut unordered = Vec::new();
        for (number, row) in (0..).zip(&self.rows) {
            let (client, counter) = (row.client as usize, i64::from(row.counter));
            if counter <= highest[client] {
                unordered.push((row.client, next[client]));
            }
            highest[client] = highest[client].max(counter);
            self.sorted[next[client] as usize] = number;
            next[client] += 1;
        }
        unordered.sort_unstable();
        for places in unordered.chunk_by(|a, b| a.0 == b.0) {
            self.mend(places[0].0, places.iter().map(|&(_, place)| place as usize));
        }
        if unordered.len() >= SCAN_MAX_ROWS {
            let long = self.repeated().filter(|attempts| attempts.len() > SCAN_MAX_ROWS);
            self.long = long.map(|attempts| (attempts[0], (attempts.len(), self.begin(attempts)))).collect();
        }
    }

    /// Moves a client's rows at `places`, whose counters did not rise, to where they belong among the others, and
    /// links the rows of one operation. Only those rows and a few of their neighbours are read.
    fn mend(&mut self, client: u32, places: impl Iterator<Item = usize>) {
        let range = self.places_of(client);
        let (rows, sorted) = (&mut self.rows, &mut self.sorted[range.clone()]);
        let mut late: Vec<_> =
            places.map(|place| std::mem::replace(&mut sorted[place - range.start], u32::MAX)).collect();
        let mut rising: Vec<_> = sorted.iter().copied().filter(|&number| number != u32::MAX).collect();
        let key = |number: &u32| (rows[*number as usize].identity(), *number);
        late.sort_by_cached_key(key);
        let mut placed = Vec::with_capacity(late.len());
        for (before, number) in late.iter().enumerate().rev() {
            let at = rising.partition_point(|other| key(other) < key(number));
            sorted[at + before + 1..][..rising.len() - at].copy_from_slice(&rising[at..]);
            sorted[at + before] = *number;
            rising.truncate(at);
            placed.push(at + before);
        }
        sorted[..rising.len()].copy_from_slice(&rising);
        // A late row always follows its sibling, whose number is lower.
        for place in placed.into_iter().filter(|&place| place > 0) {
            let (earlier, row) = (sorted[place - 1] as usize, sorted[place] as usize);
            if rows[earlier].identity() == rows[row].identity() {
                rows[earlier].mark_sibling();
            }
        }
    }

    pub fn files(&self) -> usize {
        self.file_ends.len()
    }

    #[inline]
    pub fn file_of(&self, row: u32) -> usize {
        self.file_ends.partition_point(|&end| end <= row)
    }

    pub fn rows_of_file(&self, file: usize) -> Range<u32> {
        file.checked_sub(1).map_or(0, |previous| self.file_ends[previous])..self.file_ends[file]
    }

    #[inline]
    pub fn row(&self, number: u32) -> &PackedAttempt {
        &self.rows[number as usize]
    }

    pub fn planned_ns(&self, row: u32) -> Option<i64> {
        self.planned_ns.get(row as usize).copied().filter(|&time| time != i64::MAX)
    }

    pub fn replica_of(&self, row: u32) -> &str {
        self.replicas.name(self.row(row).replica.into())
    }

    /// A long value is cut short.
    pub fn request(&self, row: u32) -> Request<'_> {
        let row = self.row(row);
        Request {
            client: self.clients.name(row.client),
            counter: row.counter,
            key: self.keys.name(row.key),
            op: row.op().map(|text| self.excerpts.find(text).unwrap_or_default()),
        }
    }

    /// A value, for a message.
    pub fn show(&self, value: Token) -> String {
        value.show(self.kind, self.excerpts.find(value))
    }

    /// Where a client's rows lie in the sorted order.
    #[inline]
    pub fn places_of(&self, client: u32) -> Range<usize> {
        self.client_starts[client as usize] as usize..self.client_starts[client as usize + 1] as usize
    }

    /// The numbers of an operation's rows.
    #[inline]
    pub fn attempts(&self, operation: Operation) -> &[u32] {
        let rest = &self.sorted[operation.0 as usize..];
        let has_sibling = |&&number: &&u32| self.row(number).has_sibling();
        let scan = |limit| 1 + rest.iter().take(limit).take_while(has_sibling).count();
        match scan(SCAN_MAX_ROWS) {
            length @ ..=SCAN_MAX_ROWS => &rest[..length],
            _ => &rest[..self.long.get(&rest[0]).map_or_else(|| scan(usize::MAX), |&(length, _)| length)],
        }
    }

    #[inline]
    pub fn first_row(&self, operation: Operation) -> &PackedAttempt {
        self.row(self.sorted[operation.0 as usize])
    }

    /// The operations that start within `places`, the first of which must be the start of one.
    pub fn operations(&self, places: Range<usize>) -> impl Iterator<Item = Operation> {
        let following = |operation: &Operation| Operation(operation.0 + self.attempts(*operation).len() as u32);
        let within = move |operation: &Operation| (operation.0 as usize) < places.end;
        std::iter::successors(Some(Operation(places.start as u32)).filter(within), move |last| {
            Some(following(last)).filter(within)
        })
    }

    /// The rows that are one of several of their operation, grouped by operation.
    pub fn repeated(&self) -> impl Iterator<Item = &[u32]> {
        let with_sibling = self.rows.iter().filter(|row| row.has_sibling());
        let mut xids: Vec<_> = with_sibling.map(|row| (row.client, row.counter)).collect();
        xids.sort_unstable();
        xids.dedup();
        let operations =
            xids.into_iter().flat_map(|(client, counter)| self.operations(self.places_of_xid(client, counter)));
        operations.map(|operation| self.attempts(operation)).filter(|attempts| attempts.len() > 1)
    }

    /// Where the rows under one xid lie in the sorted order.
    pub fn places_of_xid(&self, client: u32, counter: i32) -> Range<usize> {
        let places = self.places_of(client);
        let rows = &self.sorted[places.clone()];
        let start = rows.partition_point(|&number| self.row(number).counter < counter);
        let has_counter = |&number: &u32| self.row(number).counter == counter;
        let length = match rows[start..].iter().take(SCAN_MAX_ROWS).take_while(|number| has_counter(number)).count() {
            SCAN_MAX_ROWS => rows[start..].partition_point(has_counter),
            length => length,
        };
        places.start + start..places.start + start + length
    }

    /// Whether one of the rows under an xid, which lie at `places`, has this key and operation.
    pub fn has_request(&self, places: Range<usize>, key: u32, op: Op<Token>) -> bool {
        self.sorted[places].binary_search_by_key(&(key, op), |&row| (self.row(row).key, self.row(row).op())).is_ok()
    }

    /// When an operation began. `None` if it is in several files, since it may have begun in any.
    #[inline]
    pub fn begin(&self, attempts: &[u32]) -> Option<Moment> {
        if attempts.len() > SCAN_MAX_ROWS
            && let Some(&(_, begin)) = self.long.get(&attempts[0])
        {
            return begin;
        }
        let file = self.file_of(attempts[0]);
        let ns = attempts.iter().map(|&number| self.row(number).start_ns()).min()?;
        (attempts.len() == 1 || self.file_of(attempts[attempts.len() - 1]) == file).then_some(Moment { file, ns })
    }

    /// An operation's answered rows, each with its answer.
    #[inline]
    pub fn answers<'a>(&'a self, attempts: &'a [u32]) -> impl Iterator<Item = (u32, Answer)> + 'a {
        attempts.iter().filter_map(|&number| Some((number, self.row(number).result().ok()?)))
    }

    #[inline]
    pub fn end(&self, row: u32) -> Moment {
        Moment { file: self.file_of(row), ns: self.row(row).end_ns() }
    }
}

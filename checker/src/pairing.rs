//! Pairs the history's operations with the log's records, as the replay passes them.
//!
//! A client's counter only rises, so a cursor per client finds each operation's position without any search.

use kafkatable_protocol::{Outcome, Request};

use crate::{
    Findings,
    history::{History, Operation},
    model::{Effect, Model},
    rules::{unrequested_record::Unrequested, wrong_answer},
    values::Values,
};

/// An operation with its position: the first offset at which its client's counter reaches or passes its own.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub struct Placed {
    position: i64,
    pub operation: Operation,
}

impl Placed {
    pub fn position(self) -> i64 {
        self.position
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Standing {
    /// The replay never reached its counter.
    Unreached,
    Ran,
    /// It ran, and some answer came too early, so its position orders nothing.
    RanLate,
    /// A higher counter of its client ran first.
    Passed,
    /// Another request ran under its xid.
    LostXid,
    /// It was acknowledged, and neither of the two above excuses that.
    Lost,
    /// Its counter was used where the log is missing, or before its run began.
    Unknown,
}

impl Standing {
    pub fn ran(self) -> bool {
        matches!(self, Self::Ran | Self::RanLate)
    }
}

/// An answer that the replay alone cannot settle.
#[derive(Clone, Copy)]
pub struct Open {
    pub operation: Operation,
    pub row: u32,
    pub position: Option<i64>,
}

pub struct Pairing<'a> {
    pub history: &'a History,
    /// Per history file, where the log ended before its run.
    run_starts: Vec<i64>,
    /// Per client, its first operation that has no position yet.
    cursors: Vec<u32>,
    /// Per client, the highest counter of a foreign request: one that ran without being in the history.
    pub foreign_counters: Vec<Option<i32>>,
    /// By position. Of those that share one, the one that ran comes first.
    pub placed: Vec<Placed>,
    standings: Vec<Standing>,
    pub values: Values,
    /// Answers to writes that did not run, and `STALE` ones.
    pub doubted: Vec<Open>,
    /// Answers whose value may be that of any offset in a window.
    pub windowed: Vec<Open>,
    /// Operations of the load that were never answered, each with its position and outcome.
    pub unanswered: Vec<(Operation, Option<i64>, Outcome)>,
    pub unrequested: Unrequested,
    pub unchecked_answers: u64,
    /// Of those, the answers under xids that were used up before their run began.
    pub used_up: u64,
}

impl<'a> Pairing<'a> {
    pub fn new(history: &'a History, run_starts: Vec<i64>) -> Self {
        let clients = 0..history.clients.len() as u32;
        Self {
            history,
            run_starts,
            cursors: clients.map(|client| history.places_of(client).start as u32).collect(),
            foreign_counters: vec![None; history.clients.len()],
            placed: Vec::with_capacity(history.rows.len()),
            standings: vec![Standing::Unreached; history.rows.len()],
            values: Values::new(history),
            doubted: Vec::new(),
            windowed: Vec::new(),
            unanswered: Vec::new(),
            unrequested: Unrequested::default(),
            unchecked_answers: 0,
            used_up: 0,
        }
    }

    #[inline]
    pub fn standing(&self, operation: Operation) -> Standing {
        self.standings[operation.0 as usize]
    }

    pub fn set_standing(&mut self, operation: Operation, standing: Standing) {
        self.standings[operation.0 as usize] = standing;
    }

    /// The answered rows that later reads may not fall behind, each with its position, from the highest down.
    pub fn answers_downwards(&self) -> impl Iterator<Item = (u32, i64)> {
        let history = self.history;
        let orders_others = move |placed: &&Placed| match self.standing(placed.operation) {
            Standing::Ran => true,
            Standing::Passed | Standing::LostXid => !history.first_row(placed.operation).is_read(),
            _ => false,
        };
        self.placed.iter().rev().filter(orders_others).flat_map(move |placed| {
            let answered =
                history.attempts(placed.operation).iter().filter(move |&&row| history.row(row).is_answered());
            answered.map(move |&row| (row, placed.position()))
        })
    }

    /// That of a client's first operation without a position.
    #[inline]
    pub fn next_key(&self, client: u32) -> Option<u32> {
        let cursor = *self.cursors.get(client as usize)?;
        ((cursor as usize) < self.history.places_of(client).end).then(|| self.history.first_row(Operation(cursor)).key)
    }

    /// The replay goes on from a snapshot. It cannot tell whether the operations that the snapshot's counters have
    /// passed ran, so their answers stay unchecked.
    pub fn start(&mut self, model: &Model, offset: i64) {
        self.values.start(model, offset);
        for client in 0..self.cursors.len() as u32 {
            let Some(last) = model.last(client) else { continue };
            self.foreign_counters[client as usize] = Some(last.counter);
            while let Some(operation) = self.take_next(client, last.counter) {
                self.give_up(operation);
            }
        }
    }

    /// Returns whether the record's xid is in the history.
    #[inline]
    pub fn record(&mut self, offset: i64, request: Request<'_>, effect: Effect, findings: &mut Findings) -> bool {
        let history = self.history;
        if effect.outcome == Some(Outcome::Applied) {
            self.values.change(effect.key, offset, effect.value);
        }
        if effect.client as usize >= self.cursors.len() {
            return false;
        }
        let is_this = |operation| {
            let row = history.first_row(operation);
            (row.counter, Some(row.key), row.op()) == (request.counter, effect.key, effect.op)
        };
        let (mut is_requested, first_here) = (false, self.placed.len());
        while let Some(operation) = effect.outcome.and_then(|_| self.take_next(effect.client, request.counter)) {
            let standing = match is_this(operation) {
                true => Standing::Ran,
                false if history.first_row(operation).counter == request.counter => Standing::LostXid,
                false => Standing::Passed,
            };
            is_requested |= standing == Standing::Ran;
            self.place(operation, standing, offset, effect, findings);
            if let (Standing::Ran, [first, .., last]) = (standing, &mut self.placed[first_here..]) {
                std::mem::swap(first, last);
            }
        }
        if is_requested {
            return true;
        }
        if effect.outcome.is_some() {
            self.foreign_counters[effect.client as usize] = Some(request.counter);
        }
        let under_xid = history.places_of_xid(effect.client, request.counter);
        let is_of_earlier_run = || {
            self.run_starts.iter().any(|&start| offset < start)
                && history.operations(under_xid.clone()).any(|operation| self.precedes_run(operation, offset))
        };
        if !under_xid.is_empty()
            && !effect.key.is_some_and(|key| history.has_request(under_xid.clone(), key, effect.op))
            && !is_of_earlier_run()
        {
            self.unrequested.add(history, under_xid.clone(), offset, request);
        }
        !under_xid.is_empty()
    }

    /// Takes in the operations whose counters the replay never reached.
    pub fn finish(&mut self, findings: &mut Findings) {
        for client in 0..self.cursors.len() as u32 {
            while let Some(operation) = self.take_next(client, i32::MAX) {
                self.sort_answers(operation, None, findings);
            }
        }
    }

    #[inline]
    fn take_next(&mut self, client: u32, up_to: i32) -> Option<Operation> {
        let (history, cursor) = (self.history, &mut self.cursors[client as usize]);
        let operation = Operation(*cursor);
        let is_next =
            (*cursor as usize) < history.places_of(client).end && history.first_row(operation).counter <= up_to;
        is_next.then(|| *cursor += history.attempts(operation).len() as u32).map(|()| operation)
    }

    #[inline]
    fn precedes_run(&self, operation: Operation, offset: i64) -> bool {
        self.history.attempts(operation).iter().all(|&row| offset < self.run_starts[self.history.file_of(row)])
    }

    /// Returns how many answers stay unchecked.
    fn give_up(&mut self, operation: Operation) -> u64 {
        self.set_standing(operation, Standing::Unknown);
        let answers = self.history.answers(self.history.attempts(operation)).count() as u64;
        self.unchecked_answers += answers;
        if answers == 0 {
            self.unanswered.push((operation, None, Outcome::Unspecified));
        }
        answers
    }

    #[inline]
    fn place(
        &mut self,
        operation: Operation,
        standing: Standing,
        position: i64,
        effect: Effect,
        findings: &mut Findings,
    ) {
        if self.precedes_run(operation, position) {
            self.used_up += self.give_up(operation);
            return;
        }
        self.set_standing(operation, standing);
        self.placed.push(Placed { position, operation });
        self.sort_answers(operation, Some((position, effect)), findings);
    }

    /// Checks each answer that the record settles, and sets the others aside.
    #[inline]
    fn sort_answers(&mut self, operation: Operation, at: Option<(i64, Effect)>, findings: &mut Findings) {
        let (history, position) = (self.history, at.map(|(position, _)| position));
        let attempts = history.attempts(operation);
        let is_read = history.first_row(operation).is_read();
        let ran = at.filter(|_| self.standing(operation).ran());
        let mut is_answered = false;
        for (row, answer) in history.answers(attempts) {
            is_answered = true;
            let open = Open { operation, row, position };
            match ran {
                Some((position, effect)) if is_read => {
                    let is_right_here = attempts.len() > 1
                        || wrong_answer::check_read(history, row, answer, position, effect, findings);
                    if attempts.len() > 1 || (is_right_here && answer.offset.is_some_and(|claimed| claimed != position))
                    {
                        self.windowed.push(open);
                    }
                }
                Some((position, effect)) if answer.outcome != Outcome::Stale => {
                    wrong_answer::check_write(history, row, answer, position, effect, findings);
                }
                _ if is_read => self.windowed.push(open),
                _ => self.doubted.push(open),
            }
        }
        if !is_answered {
            self.unanswered.push((operation, position, ran.and_then(|(_, effect)| effect.outcome).unwrap_or_default()));
        }
    }
}

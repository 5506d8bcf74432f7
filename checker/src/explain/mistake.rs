//! The mistakes that implementations are known to make, each as a variation of the table's rules.

use kafkatable_protocol::{Op, Outcome};

use crate::{model, token::Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistake {
    NoFloor,
    StopsAtZero,
    Wraps,
    Saturates,
    RepeatsLastRequest,
    RepeatsEveryDuplicate,
    ReadsKeepCounter,
    RefusalsKeepCounter,
    ReadsAndRefusalsKeepCounter,
    UnknownClientIsAtZero,
    NarrowCounters,
    LoadsNoCounters,
    ResumesLate,
}

use Mistake::*;

impl Mistake {
    /// Those that are made at every record that they apply to. Of two that explain the same, the simpler comes first.
    pub const IN_APPLYING: [Self; 11] = [
        NoFloor,
        StopsAtZero,
        Wraps,
        Saturates,
        RepeatsLastRequest,
        RepeatsEveryDuplicate,
        ReadsKeepCounter,
        RefusalsKeepCounter,
        ReadsAndRefusalsKeepCounter,
        UnknownClientIsAtZero,
        NarrowCounters,
    ];
    /// Those that are made once, when a snapshot is loaded.
    pub const IN_LOADING: [Self; 2] = [LoadsNoCounters, ResumesLate];

    /// `loaded` is the offset of the snapshot at which a mistake in loading was made.
    pub fn describe(self, loaded: i64) -> String {
        let always = match self {
            NoFloor => "it lets an inc take a value below zero",
            StopsAtZero => "it sets a value to 0 where it should refuse the inc",
            Wraps => "it lets a sum past 2,147,483,647 wrap around",
            Saturates => "it sets a value to 2,147,483,647 where it should refuse the inc",
            RepeatsLastRequest => "it runs a client's last request again when the log holds it twice",
            RepeatsEveryDuplicate => "it runs every record, duplicates too",
            ReadsKeepCounter => "its reads do not set their client's counter",
            RefusalsKeepCounter => "its refused incs do not set their client's counter",
            ReadsAndRefusalsKeepCounter => "neither its reads nor its refused incs set their client's counter",
            UnknownClientIsAtZero => "it drops a new client's requests until their counter is above 0",
            NarrowCounters => "it keeps only 16 bits of a client's counter",
            LoadsNoCounters => {
                return format!("it loaded the snapshot of offset {loaded} without the clients' counters");
            }
            ResumesLate => {
                return format!("it loaded the snapshot of offset {loaded}, and skipped the record after it");
            }
        };
        always.to_owned()
    }

    pub fn breaks_exactly_once(self) -> bool {
        matches!(self, RepeatsLastRequest | RepeatsEveryDuplicate)
    }

    /// A key's value and a client's last counter after a request with this operation and counter.
    pub fn apply(self, (op, counter): (Op<Token>, i32), (value, last): (Token, Option<i32>)) -> (Token, Option<i32>) {
        let counter = if self == NarrowCounters { (counter as i16).into() } else { counter };
        let is_duplicate = match self {
            RepeatsLastRequest => Some(counter) < last,
            RepeatsEveryDuplicate => false,
            UnknownClientIsAtZero => counter <= last.unwrap_or(0),
            _ => Some(counter) <= last,
        };
        if is_duplicate {
            return (value, last);
        }
        let (outcome, right) = model::run(op, value);
        let wrapped = || Token::of_count(value.count().unwrap_or(0).wrapping_add(op.amount().unwrap_or(0)));
        let after = match (self, outcome) {
            (NoFloor, Outcome::BelowZero) | (Wraps, Outcome::Overflow) => wrapped(),
            (StopsAtZero, Outcome::BelowZero) => Token::of_count(0),
            (Saturates, Outcome::Overflow) => Token::of_count(i32::MAX),
            _ => right,
        };
        let keeps_counter = match outcome {
            Outcome::Unspecified => matches!(self, ReadsKeepCounter | ReadsAndRefusalsKeepCounter),
            Outcome::BelowZero | Outcome::Overflow => matches!(self, RefusalsKeepCounter | ReadsAndRefusalsKeepCounter),
            _ => false,
        };
        (after, if keeps_counter { last } else { Some(counter) })
    }
}

//! One attempt of a history, packed.

use kafkatable_protocol::{Method, Op, Outcome, StatusCode};
use kafkatable_runfolder::history::Attempt;

use crate::token::{Excerpts, Token};

/// What a replica said. A field that it left out claims nothing.
#[derive(Clone, Copy, Default)]
pub struct Answer {
    pub outcome: Outcome,
    pub value: Option<Token>,
    pub offset: Option<i64>,
}

#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub struct PackedAttempt {
    start_ns: i64,
    end_ns: i64,
    offset: i64,
    /// For counters, the amount above the answer's value. For strings, the token that was set or seen.
    data: i64,
    pub client: u32,
    pub counter: i32,
    pub key: u32,
    pub replica: u16,
    /// An answer's outcome, or a failure's gRPC code.
    code: u8,
    /// The flags below, with the method in three bits among them.
    flags: u8,
}

const IS_ANSWERED: u8 = 1;
const HAS_VALUE: u8 = 2;
const HAS_OFFSET: u8 = 4;
const HAS_SIBLING: u8 = 8;
const METHOD_SHIFT: u8 = 4;
const IS_WITHIN_LIMITS: u8 = 128;

impl PackedAttempt {
    /// Its names are given by their numbers.
    #[inline]
    pub fn new(attempt: &Attempt<'_>, client: u32, key: u32, replica: u16, excerpts: &mut Excerpts) -> Self {
        let Attempt { request, start_ns, end_ns, result, .. } = *attempt;
        let answer = result.unwrap_or_default();
        let data = match (request.op, answer.value.and_then(|value| value.text())) {
            (Op::Set(text), _) | (Op::Lookup, Some(text)) => excerpts.add(text).bits(),
            (op, _) => {
                i64::from(op.amount().unwrap_or(0)) << 32 | i64::from(answer.count().unwrap_or(0).cast_unsigned())
            }
        };
        let flag = |holds: bool, flag: u8| u8::from(holds) * flag;
        Self {
            start_ns,
            end_ns,
            offset: answer.offset.unwrap_or(0),
            data,
            client,
            counter: request.counter,
            key,
            replica,
            code: result.map_or_else(|code| code as u8, |answer| answer.outcome as u8),
            flags: (request.op.method() as u8) << METHOD_SHIFT
                | flag(result.is_ok(), IS_ANSWERED)
                | flag(answer.value.is_some(), HAS_VALUE)
                | flag(answer.offset.is_some(), HAS_OFFSET)
                | flag(request.check_limits().is_ok(), IS_WITHIN_LIMITS),
        }
    }

    pub fn start_ns(&self) -> i64 {
        self.start_ns
    }

    pub fn end_ns(&self) -> i64 {
        self.end_ns
    }

    #[inline]
    pub fn method(&self) -> Method {
        Method::ALL[usize::from(self.flags >> METHOD_SHIFT & 0b111)]
    }

    #[inline]
    pub fn is_read(&self) -> bool {
        self.method().is_read()
    }

    #[inline]
    pub fn op(&self) -> Op<Token> {
        Op::new(self.method(), (self.data >> 32) as i32, Token::from_bits(self.data))
    }

    #[inline]
    pub fn is_answered(&self) -> bool {
        self.flags & IS_ANSWERED != 0
    }

    #[inline]
    pub fn result(&self) -> Result<Answer, StatusCode> {
        if !self.is_answered() {
            return Err(StatusCode::from_number(self.code.into()));
        }
        let value = match self.method() {
            Method::Lookup => Token::from_bits(self.data),
            _ => Token::of_count(self.data as i32),
        };
        Ok(Answer {
            outcome: Outcome::try_from(i32::from(self.code)).unwrap_or_default(),
            value: (self.flags & HAS_VALUE != 0).then_some(value),
            offset: (self.flags & HAS_OFFSET != 0).then_some(self.offset),
        })
    }

    /// Whether every replica must accept its request.
    pub fn is_within_limits(&self) -> bool {
        self.flags & IS_WITHIN_LIMITS != 0
    }

    /// Equal in the rows of one operation, and rising with a client's counter.
    #[inline]
    pub fn identity(&self) -> (i32, u32, Op<Token>) {
        (self.counter, self.key, self.op())
    }

    /// Whether another row of the same operation follows in its history's sorted order.
    #[inline]
    pub fn has_sibling(&self) -> bool {
        self.flags & HAS_SIBLING != 0
    }

    pub fn mark_sibling(&mut self) {
        self.flags |= HAS_SIBLING;
    }
}

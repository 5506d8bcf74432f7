//! The edge cases that are drawn at random during the load, where they meet the faults: in keys, amounts, counters,
//! client ids and resent requests. Nothing is judged here; the checker does that.

use std::time::Duration;

use kafkatable::{Kind, Request, VALUE_MAX_BYTES, Xid};
use rand::{RngExt, seq::IndexedRandom};

use crate::{
    actor::Actor,
    edge_state::LIMIT_KEYS,
    session::To,
    unusual::{AMOUNTS, FIRST_COUNTERS, TWINS},
    workload::KEY_PREFIX,
};

type Op<'a> = kafkatable::Op<&'a str>;

/// Roughly how many operations a case has.
pub const OPERATIONS_PER_CASE: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    TwinKeys,
    UnusualKey,
    Limits,
    LargeAmount,
    ContestedZero,
    ReadElsewhere,
    ResentAfterChange,
    ResentRefusal,
    ResentAfterNewer,
    TwiceAtOne,
    TwiceAtTwo,
    ReusedXid,
    SkippedCounter,
    Newcomer,
    LookAlikes,
    Sleeper,
    Misrouted,
    Cancelled,
}

impl Case {
    /// `Cancelled` comes last, since it is the only one that leaves a failed attempt.
    pub fn all(cancels: bool) -> &'static [Self] {
        use Case::*;
        const ALL: &[Case] = &[
            Sleeper,
            TwinKeys,
            UnusualKey,
            Limits,
            LargeAmount,
            ContestedZero,
            ReadElsewhere,
            ResentAfterChange,
            ResentRefusal,
            ResentAfterNewer,
            TwiceAtOne,
            TwiceAtTwo,
            ReusedXid,
            SkippedCounter,
            Newcomer,
            LookAlikes,
            Misrouted,
            Cancelled,
        ];
        const { assert!(ALL.len() == Cancelled as usize + 1, "a case is not listed") };
        &ALL[..ALL.len() - usize::from(!cancels)]
    }
}

impl Actor<'_> {
    fn next_xid(&mut self) -> Xid {
        self.xid.advance();
        self.xid.clone()
    }

    fn other_id(&self, role: &str) -> String {
        format!("{}/{role}", self.xid.client)
    }

    /// Returns the xid that it used.
    async fn own(&mut self, key: &str, op: Op<'_>) -> Option<Xid> {
        let xid = self.next_xid();
        self.session.perform(xid.request(key, op), To::Usual).await.map(|()| xid)
    }

    async fn all(&mut self, key: &str, ops: &[Op<'_>]) -> Option<()> {
        for &op in ops {
            self.own(key, op).await?;
        }
        Some(())
    }

    /// An operation of another client, which leaves this one's last request the last.
    async fn by_second_client(&mut self, key: &str, op: Op<'_>) -> Option<()> {
        self.edges.second_counter += 1;
        let xid = Xid { client: self.other_id("second"), counter: self.edges.second_counter };
        self.session.perform(xid.request(key, op), To::Next(1)).await
    }

    async fn resend_everywhere(&self, request: Request<'_>) -> Option<()> {
        for steps in 0..self.session.context.replicas_per_shard().min(3) {
            self.session.resend(request, To::Next(steps)).await?;
        }
        Some(())
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(&mut self.workload.random).expect("a list that is not empty")
    }

    pub async fn play(&mut self, case: Case) -> Option<()> {
        self.workload.draw_key(&mut self.key);
        let key = &self.key.clone();
        let amount = self.workload.random.random_range(1..1000);
        let inc = Op::Inc(amount);
        let either = self.pick(&[inc, Op::Get]);
        match case {
            Case::TwinKeys => {
                let twins = self.pick(&TWINS);
                let mut keys = [twins.first, twins.second].map(|ending| format!("{KEY_PREFIX}{ending}"));
                keys.rotate_left(amount as usize % 2);
                self.own(&keys[0], inc).await?;
                self.own(&keys[1], Op::Get).await.map(drop)
            }
            Case::UnusualKey => {
                let (key, op) = match amount % 4 {
                    0 => (if self.edges.owns_table { String::new() } else { KEY_PREFIX.to_owned() }, inc),
                    1 => (format!("{KEY_PREFIX}never-written"), Op::Inc(-amount)),
                    last => (format!("{KEY_PREFIX}{}{last}", "long".repeat(280)), inc),
                };
                self.all(&key, &[op, Op::Get]).await
            }
            Case::Limits | Case::LargeAmount if self.edges.kind == Kind::Strings => self.unusual_value(key).await,
            Case::Limits => self.limits().await,
            Case::LargeAmount => {
                let amount = self.pick(&AMOUNTS);
                self.all(key, &[Op::Inc(amount), Op::Get, Op::Inc(-amount)]).await
            }
            Case::ContestedZero => {
                self.all(&format!("{KEY_PREFIX}contested"), &[Op::Inc(1), Op::Inc(-1), Op::Inc(-1), Op::Get]).await
            }
            Case::ReadElsewhere => {
                self.own(key, inc).await?;
                self.by_second_client(key, Op::Get).await
            }
            Case::ResentAfterChange => {
                let xid = self.own(key, either).await?;
                self.by_second_client(key, Op::Inc(amount + 1)).await?;
                self.resend_everywhere(xid.request(key, either)).await
            }
            Case::ResentRefusal => {
                // Refused at first, and it would fit if it ran again.
                let xid = self.own(key, Op::Inc(-1_000_000)).await?;
                self.by_second_client(key, Op::Inc(1_000_000)).await?;
                self.resend_everywhere(xid.request(key, Op::Inc(-1_000_000))).await?;
                self.by_second_client(key, Op::Inc(-1_000_000)).await
            }
            Case::ResentAfterNewer => {
                let xid = self.own(key, either).await?;
                self.own(key, Op::Inc(amount + 1)).await?;
                self.resend_everywhere(xid.request(key, either)).await
            }
            Case::TwiceAtOne | Case::TwiceAtTwo => {
                let xid = self.next_xid();
                self.session
                    .perform_twice(xid.request(key, either), To::Next(usize::from(case == Case::TwiceAtTwo)))
                    .await?;
                self.own(key, Op::Get).await.map(drop)
            }
            Case::ReusedXid => {
                let xid = self.own(key, either).await?;
                let other = self.pick(&[Op::Inc(amount + 1), if either == Op::Get { inc } else { Op::Get }]);
                self.session.perform(xid.request(key, other), To::Next(amount as usize % 2)).await?;
                self.own(key, Op::Get).await.map(drop)
            }
            Case::SkippedCounter => {
                let skipped = self.next_xid();
                self.xid.counter = self.xid.counter.saturating_add(amount % 20);
                self.own(key, inc).await?;
                self.session.perform(skipped.request(key, either), To::Next(amount as usize % 2)).await?;
                self.own(key, Op::Get).await.map(drop)
            }
            Case::Newcomer => self.newcomer(key, inc).await,
            Case::LookAlikes => self.look_alikes(key, either).await,
            Case::Sleeper => {
                let xid = Xid { client: self.other_id("sleeper"), counter: 1 };
                if let Some((key, op)) = &self.edges.sleeper {
                    return self.resend_everywhere(xid.request(key, *op)).await;
                }
                self.edges.sleeper = Some((key.clone(), inc));
                self.session.perform(xid.request(key, inc), To::Usual).await
            }
            Case::Misrouted => {
                let xid = self.next_xid();
                self.session.misroute(xid.request(key, inc)).await;
                self.own(key, Op::Get).await.map(drop)
            }
            Case::Cancelled => {
                let xid = self.next_xid();
                self.session.perform(xid.request(key, either), To::Briefly(Duration::ZERO)).await
            }
        }
    }

    /// To the top exactly, past it, past the bottom by one, and to 0 exactly.
    async fn limits(&mut self) -> Option<()> {
        let key = format!("{KEY_PREFIX}limit-{}", self.edges.number % LIMIT_KEYS);
        let top = Op::Inc(i32::MAX);
        self.all(&key, &[top, Op::Inc(1), top, Op::Get, Op::Inc(i32::MIN), Op::Inc(-i32::MAX), Op::Inc(-1), Op::Get])
            .await
    }

    /// An empty value, an awkward one, and now and then a long one, each read back. The key ends up missing.
    async fn unusual_value(&mut self, key: &str) -> Option<()> {
        let mut value = format!("{}:{}/", self.xid.client, self.xid.counter.saturating_add(1));
        let is_longest = self.workload.random.random_ratio(1, 200);
        let length = if is_longest { VALUE_MAX_BYTES } else { self.pick(&[0, 0, 0, 0, 127, 128, 16_384]) };
        let twins = self.pick(&TWINS);
        value += self.pick(&[twins.first, twins.second]);
        value += &" ".repeat(length.saturating_sub(value.len()));
        self.all(key, &[Op::Set(&value), Op::Lookup, Op::Set(""), Op::Lookup, Op::Remove, Op::Lookup, Op::Remove]).await
    }

    /// An unknown client with an unusual id and first counter, which then jumps as far as counters go.
    async fn newcomer(&mut self, key: &str, inc: Op<'_>) -> Option<()> {
        let Some(left) = self.edges.newcomers_left.checked_sub(1) else { return self.work().await };
        self.edges.newcomers_left = left;
        let ending = if left % 16 == 1 && self.edges.number.is_multiple_of(16) {
            "long".repeat(80)
        } else {
            self.pick(&TWINS).second.to_owned()
        };
        let counter = FIRST_COUNTERS[(self.edges.number + left) as usize % FIRST_COUNTERS.len()];
        let first = Xid { client: self.other_id(&format!("{left}/{ending}")), counter };
        self.session.perform(first.request(key, inc), To::Usual).await?;
        if counter < i32::MAX {
            let last = Xid { counter: self.pick(&[counter + 1, i32::MAX]), ..first.clone() };
            self.session.perform(last.request(key, inc), To::Next(1)).await?;
        }
        self.resend_everywhere(first.request(key, inc)).await?;
        self.own(key, Op::Get).await.map(drop)
    }

    /// Two clients at one replica at once, whose xids are equal if joined as text or whose ids are twins.
    async fn look_alikes(&mut self, key: &str, op: Op<'_>) -> Option<()> {
        self.edges.pair_counter += 1;
        let counter = self.edges.pair_counter;
        let xids = if self.edges.number.is_multiple_of(2) {
            [("c1", format!("1{counter}").parse().ok()?), ("c11", counter)]
        } else {
            let twins = TWINS[self.edges.number as usize / 2 % TWINS.len()];
            [(twins.first, counter), (twins.second, counter)]
        };
        let [first, second] = xids.map(|(ending, counter)| Xid { client: self.other_id(ending), counter });
        self.workload.draw_key(&mut self.key);
        self.session.perform_both(first.request(key, op), second.request(&self.key, op)).await
    }
}

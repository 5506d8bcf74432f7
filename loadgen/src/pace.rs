//! Tells a client when its next operation may start, or that there is none.

use std::{
    cell::{Cell, RefCell},
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use hdrhistogram::Histogram;
use kafkatable_runfolder::Clock;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::plan::Plan;

/// How often the timer thread looks whether the run is over.
const NAP_MAX: Duration = Duration::from_millis(50);

/// Leave to start one operation.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub planned_ns: Option<i64>,
}

pub struct Pace {
    clock: Clock,
    /// When the load ends. It moves forward to the moment at which a stop is noticed.
    end_ns: Cell<i64>,
    /// How long after the end operations are still retried, and a backlog is still sent.
    drain_ns: i64,
    stopped: Cell<bool>,
    open: Option<OpenLoop>,
}

struct OpenLoop {
    start_ns: i64,
    plan: RefCell<Plan>,
    /// A permit for each operation that is due.
    due: Arc<Semaphore>,
    punctuality: RefCell<Punctuality>,
}

/// How well an open loop kept to its plan.
pub struct Punctuality {
    pub lateness_ns: Histogram<u64>,
    pub queued: u64,
    pub unsent: u64,
}

impl Default for Punctuality {
    fn default() -> Self {
        Self { lateness_ns: Histogram::new(2).expect("two digits are within the limits"), queued: 0, unsent: 0 }
    }
}

impl Pace {
    pub fn closed(clock: Clock, end_ns: i64, drain: Duration) -> Self {
        Self {
            clock,
            end_ns: Cell::new(end_ns),
            drain_ns: drain.as_nanos() as i64,
            stopped: Cell::new(false),
            open: None,
        }
    }

    /// Follows `plan` from `start_ns` on. A thread keeps the time, since tokio's timers step in whole milliseconds.
    pub fn opened(self, plan: Plan, start_ns: i64) -> std::io::Result<Self> {
        let due = Arc::new(Semaphore::new(0));
        let (clock, timer_plan, timer_due) = (self.clock, plan.clone(), Arc::downgrade(&due));
        thread::Builder::new().name("pace".into()).spawn(move || keep_time(clock, start_ns, timer_plan, &timer_due))?;
        Ok(Self {
            open: Some(OpenLoop { start_ns, plan: RefCell::new(plan), due, punctuality: RefCell::default() }),
            ..self
        })
    }

    /// Ends the load when `stop` is cancelled.
    pub async fn obey(&self, stop: &CancellationToken) {
        stop.cancelled().await;
        self.end_ns.set(self.end_ns.get().min(self.clock.now_ns()));
        self.stopped.set(true);
        self.open.iter().for_each(|open| open.due.close());
    }

    pub async fn slot(&self) -> Option<Slot> {
        let ready_ns = self.clock.now_ns();
        let Some(open) = &self.open else { return (ready_ns < self.end_ns.get()).then(Slot::default) };
        if self.is_drained(ready_ns) {
            return None;
        }
        open.due.acquire().await.ok()?.forget();
        let planned_ns = open.start_ns + open.plan.borrow_mut().next()?;
        let mut punctuality = open.punctuality.borrow_mut();
        punctuality.lateness_ns += (self.clock.now_ns() - planned_ns.max(ready_ns)).max(0) as u64;
        punctuality.queued += u64::from(ready_ns > planned_ns);
        Some(Slot { planned_ns: Some(planned_ns) })
    }

    /// Whether the time for retries is over.
    pub fn is_drained(&self, now_ns: i64) -> bool {
        now_ns >= self.end_ns.get().saturating_add(self.drain_ns)
    }

    pub fn has_end(&self) -> bool {
        self.end_ns.get() < i64::MAX
    }

    pub fn punctuality(&self) -> Punctuality {
        let Some(open) = &self.open else { return Punctuality::default() };
        let unsent = open.plan.borrow().remaining().filter(|_| !self.stopped.get()).unwrap_or(0);
        Punctuality { unsent, ..open.punctuality.take() }
    }
}

fn keep_time(clock: Clock, start_ns: i64, plan: Plan, due: &Weak<Semaphore>) {
    let mut plan = plan.peekable();
    while let Some(due) = due.upgrade() {
        let now_ns = clock.now_ns() - start_ns;
        due.add_permits(std::iter::from_fn(|| plan.next_if(|&time_ns| time_ns <= now_ns)).take(100_000).count());
        match plan.peek() {
            Some(time_ns) => thread::sleep(clock.until(start_ns.saturating_add(*time_ns)).min(NAP_MAX)),
            // Lets every client find that the plan is used up.
            None => return due.add_permits(u32::MAX as usize >> 4),
        }
    }
}

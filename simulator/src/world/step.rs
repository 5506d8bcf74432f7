//! Steps a process's machine, and holds each step to the promises that need no history.

use std::{mem::discriminant, time::Duration};

use kafkatable_machine::{Answer, CallId, Error, Fetched, Input, Output, Refusal, Stat, Status, TICK};
use tokio::sync::oneshot;

use super::{ProcessId, Request, Waiter, World, replica_name};
use crate::Promise;

/// The manual's limits, and a tick for each wait.
const CALL_MAX: Duration = Duration::from_secs(10);
const READ_MAX: Duration = Duration::from_secs(3 + 5).saturating_add(TICK);
/// With no fault at work, a call takes a few messages.
const CALM_CALL_MAX: Duration = Duration::from_millis(90);
/// A replica measures one end of the log at a time, so it may take two of its limits of 5 s to notice.
const BEHIND_MAX_MS: u64 = 13_000;
const SEEKS_PER_TICK_MAX: u32 = 12;

impl World {
    /// Does nothing if the process has ended.
    pub fn step(&mut self, id: ProcessId, input: Input<'_>) {
        self.step_from(id, input, self.processes[id.0].era);
    }

    /// The same for an input that comes from the log of `era`. If it moves the machine on, its state is of that era.
    pub fn step_from(&mut self, id: ProcessId, input: Input<'_>, era: usize) {
        let (now_ms, is_tick) = (self.now_ms(), matches!(input, Input::Tick));
        let process = &mut self.processes[id.0];
        if !process.is_alive() {
            return;
        }
        if process.last_step_ms + 1000 < now_ms || process.machine.status() != Status::Serving {
            process.excused_ms = now_ms;
        }
        process.last_step_ms = now_ms;
        let (answered, is_failed_write) =
            (request_answered_by(&input), matches!(input, Input::Appended { result: Err(_), .. }));
        process.open.retain(|&request| Some(request) != answered);

        let (before, is_disturbance) =
            (process.machine.table().offset(), matches!(input, Input::Fetched(_, Fetched::Disturbed)));
        let outputs: Vec<_> = process.machine.step(process.time(now_ms), input).collect();
        let offset = process.machine.table().offset();
        process.seeks_since_tick +=
            u32::from(!is_disturbance && outputs.iter().any(|it| matches!(it, Output::Seek(..))));
        if offset != before {
            process.era = era;
        }
        if !outputs.is_empty() {
            self.trace.update([now_ms, id.0 as u64, offset as u64].map(u64::to_le_bytes).as_flattened());
        }
        for output in outputs {
            std::hash::Hash::hash(&discriminant(&output), &mut self.trace);
            self.route(id, output);
        }
        let process = &self.processes[id.0];
        if is_failed_write && process.machine.status() == Status::Serving {
            self.violate(
                Promise::HonestHealth,
                format!("{} serves, though its write has failed", replica_name(process.replica)),
            );
        }
        if is_tick {
            self.check_waiters(id);
            self.check_health(id);
            self.check_seeks(id);
        }
    }

    /// Gives the machine a call or a read. The receiver fails if the process ends first.
    pub fn submit<'a>(
        &mut self,
        id: ProcessId,
        input: impl FnOnce(CallId) -> Input<'a>,
    ) -> (CallId, oneshot::Receiver<Result<Option<Answer>, Refusal>>) {
        let (now_ms, process, (reply, receiver)) = (self.now_ms(), &mut self.processes[id.0], oneshot::channel());
        (process.calls_made, process.asked_ms) = (process.calls_made + 1, now_ms);
        let call = CallId(process.calls_made);
        if process.is_alive() {
            let input = input(call);
            let (since, is_read) = (process.time(now_ms), matches!(input, Input::Read { .. }));
            process.waiters.insert(call, Waiter { since, is_read, reply });
            self.step(id, input);
        }
        (call, receiver)
    }

    pub fn cancel(&mut self, id: ProcessId, call: CallId) {
        self.processes[id.0].waiters.remove(&call);
        self.step(id, Input::Cancel(call));
    }

    fn route(&mut self, id: ProcessId, output: Output) {
        let (now_ms, process) = (self.now_ms(), &mut self.processes[id.0]);
        let (replica, asked_ms) = (process.replica, process.asked_ms);
        if let Some(request) = request_made_by(&output) {
            if process.open.contains(&request) {
                return self
                    .violate(Promise::OneAtATime, format!("{} opened a second {request:?}", replica_name(replica)));
            }
            process.open.push(request);
        }
        match output {
            Output::Reply(call, reply) => self.reply(id, call, reply.map(Some)),
            Output::Ready(call, result) => self.reply(id, call, result.map(|()| None)),
            Output::Health(status) => {
                self.note(format_args!("{} is {status:?}", replica_name(replica)));
                if !matches!(status, Status::Serving | Status::Stopping) {
                    self.require_fault(replica, format_args!("became {status:?}"));
                }
            }
            Output::Reconnect => {
                process.reconnect();
                self.note(format_args!("{} connects to Kafka anew", replica_name(replica)));
                self.require_fault(replica, format_args!("connected anew"));
                self.changed.notify_waiters();
            }
            Output::Exit(result) => self.exit(id, result.err().map(|error| *error)),
            output => {
                if let Output::FlushAt(at) = output {
                    process.flush_at = Some(at);
                }
                let is_unasked = matches!(output, Output::Append(_)) && asked_ms + 4000 < now_ms;
                process.outputs.iter().zip([(output, process.era)]).for_each(|(to, output)| _ = to.send(output));
                if is_unasked {
                    self.require_fault(replica, format_args!("wrote to the log though it was idle"));
                }
            }
        }
    }

    fn reply(&mut self, id: ProcessId, call: CallId, reply: Result<Option<Answer>, Refusal>) {
        let process = &mut self.processes[id.0];
        let waiter = process.waiters.remove(&call).expect("a reply has a waiting call");
        let replica = process.replica;
        if let Err(refusal @ (Refusal::Unanswered(Status::Serving) | Refusal::Unproven | Refusal::Rewound { .. })) =
            reply
            && (self.era() == 0 || !matches!(refusal, Refusal::Rewound { .. }))
        {
            self.require_fault(replica, format_args!("said that {refusal}"));
        }
        _ = waiter.reply.send(reply);
    }

    fn require_fault(&mut self, replica: usize, what: std::fmt::Arguments<'_>) {
        if self.is_calm(replica) {
            self.violate(Promise::NoNeedlessTrouble, format!("{} {what}", replica_name(replica)));
        }
    }

    fn exit(&mut self, id: ProcessId, error: Option<Error>) {
        let (era, process) = (self.era(), &self.processes[id.0]);
        let (replica, name) = (process.replica, replica_name(process.replica));
        if let Some(call) = process.waiters.keys().next() {
            self.violate(Promise::TimelyReply, format!("{name} ended without a reply to {call:?}"));
        }
        let is_log_lost = self.damaged.is_some() || self.processes[id.0].loaded_in_era != Some(era);
        match error {
            None => self.note(format_args!("{name} has stopped")),
            Some(error) => {
                self.note(format_args!("{name} exits: {error}"));
                // A pause can make two denials seem to lie over a second apart.
                let is_explained = match error {
                    Error::Kafka(_) => !self.is_calm(replica),
                    Error::Deleted(_) => is_log_lost || self.processes[id.0].machine.stats()[Stat::Pause] > 0,
                    _ => is_log_lost,
                };
                if !is_explained {
                    self.violate(Promise::NoNeedlessExit, format!("{name} exited: {error}"));
                }
            }
        }
        self.end_process(id);
    }

    fn check_waiters(&mut self, id: ProcessId) {
        let process = &self.processes[id.0];
        let (replica, now) = (process.replica, process.time(self.now_ms()));
        let longest = |is_read| {
            let waiters = process.waiters.values().filter(|waiter| waiter.is_read == is_read);
            waiters.map(|waiter| now - waiter.since).max().unwrap_or_default()
        };
        let (call, read) = (longest(false), longest(true));
        // A watcher's second wait begins only when a pause has ended.
        let was_excused =
            process.excused_ms + READ_MAX.as_millis() as u64 > self.now_ms() || process.clock_ahead_ms > 0;
        if call > CALL_MAX || (read > READ_MAX + Duration::from_secs(1) && !was_excused) {
            let detail = format!("{} has kept a client waiting for {:?}", replica_name(replica), call.max(read));
            self.violate(Promise::TimelyReply, detail);
        } else if call > CALM_CALL_MAX {
            self.require_fault(replica, format_args!("has kept a call waiting for {call:?}"));
        }
    }

    fn check_seeks(&mut self, id: ProcessId) {
        let process = &mut self.processes[id.0];
        let (replica, seeks) = (process.replica, std::mem::take(&mut process.seeks_since_tick));
        if seeks > SEEKS_PER_TICK_MAX {
            self.violate(Promise::NoBusyLoop, format!("{} made {seeks} seeks within {TICK:?}", replica_name(replica)));
        }
    }

    fn check_health(&mut self, id: ProcessId) {
        let (now_ms, process) = (self.now_ms(), &self.processes[id.0]);
        if process.excused_ms + BEHIND_MAX_MS > now_ms || process.machine.status() != Status::Serving {
            return;
        }
        let (next, name) = (process.machine.table().next_offset(), || replica_name(process.replica));
        let log = self.operations(self.setup.shard_of(process.replica));
        let problem = match log.filter(|log| log.chain_before(next) == Some(process.chain)) {
            // Only the reader can tell that a log of the same length is another one.
            None if process.slow_until_ms + 1000 > now_ms && log.is_some_and(|log| log.end() >= next) => return,
            None => format!("{} still serves a log that is gone", name()),
            Some(log) => match log.slots.get(next as usize).filter(|slot| slot.written_ms + BEHIND_MAX_MS < now_ms) {
                Some(slot) => {
                    format!("{} serves, though it lacks offset {next} after {} ms", name(), now_ms - slot.written_ms)
                }
                None => return,
            },
        };
        self.violate(Promise::HonestHealth, problem);
    }
}

fn request_made_by(output: &Output) -> Option<Request> {
    match output {
        Output::Load(_) => Some(Request::Load),
        Output::AskSpan => Some(Request::Span),
        Output::Append(_) => Some(Request::Append),
        Output::FindEntries(_) | Output::AppendEntries { .. } => Some(Request::Entries),
        Output::Publish(_) => Some(Request::Publish),
        _ => None,
    }
}

fn request_answered_by(input: &Input<'_>) -> Option<Request> {
    match input {
        Input::Loaded(_) => Some(Request::Load),
        Input::Span(_) => Some(Request::Span),
        Input::Appended { .. } => Some(Request::Append),
        Input::Entries(_) => Some(Request::Entries),
        Input::Published { .. } => Some(Request::Publish),
        _ => None,
    }
}

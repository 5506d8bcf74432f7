//! A module per rule. `window` is the half of `wrong-answer` that needs the whole replay, and `state` serves both
//! `snapshot-state` and `replica-state`.

pub mod exactly_once;
pub mod liveness;
pub mod log_hygiene;
pub mod lost_write;
pub mod negative_value;
pub mod real_time_order;
pub mod rejected_write;
pub mod saved_answer;
pub mod snapshot_turn;
pub mod state;
pub mod unrequested_record;
pub mod watch_state;
pub mod window;
pub mod wrong_answer;
pub mod wrong_shard;

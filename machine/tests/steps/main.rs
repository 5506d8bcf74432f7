//! The machine's decisions, as sequences of inputs with the outputs that each must have.

mod calls;
mod following;
mod health;
mod reads;
mod recovery;
mod replica;
mod turns;

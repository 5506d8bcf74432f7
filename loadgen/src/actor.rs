//! A logical client, and its ordinary operations.

use kafkatable::{Op, Xid};

use crate::{
    Load,
    edge_state::EdgeState,
    session::{Session, To},
    workload::Workload,
};

pub struct Actor<'a> {
    pub session: Session<'a>,
    pub workload: Workload,
    pub xid: Xid,
    /// The key that was drawn last.
    pub key: String,
    pub edges: EdgeState,
}

impl<'a> Actor<'a> {
    /// `run` is unique to the run, so that its ids are fresh in any table.
    pub fn new(session: Session<'a>, load: &Load, run: &str, number: u32) -> Self {
        let (workload, xid) = (Workload::new(load, number), Xid { client: format!("{run}-{number}"), counter: 0 });
        Self { session, workload, xid, key: String::new(), edges: EdgeState::new(load, number) }
    }

    /// One ordinary operation.
    pub async fn work(&mut self) -> Option<()> {
        self.workload.draw_key(&mut self.key);
        let op = self.workload.draw_op();
        self.xid.advance();
        self.session.perform(self.xid.request(&self.key, op), To::Usual).await
    }

    /// One operation of each kind.
    pub async fn read_and_write(&mut self) -> Option<()> {
        self.workload.draw_key(&mut self.key);
        for op in [Op::Inc(1), Op::Get] {
            self.xid.advance();
            self.session.perform(self.xid.request(&self.key, op), To::Usual).await?;
        }
        Some(())
    }
}

//! What all connections of a broker share.

use std::{net::SocketAddr, path::Path};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Error, store::Store};

/// A broker without its listener.
pub struct Node {
    pub(crate) address: SocketAddr,
    pub(crate) store: Mutex<Store>,
    /// Wakes the fetches that wait for records.
    pub(crate) changed: Notify,
}

impl Node {
    /// Opens the topics in `data`. Clients are told that the node is at `address`.
    pub fn open(address: SocketAddr, data: &Path) -> Result<Self, Error> {
        Ok(Self { address, store: Mutex::new(Store::open(data)?), changed: Notify::new() })
    }
}

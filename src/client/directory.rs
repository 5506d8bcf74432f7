//! The replicas that a client was given, and the table that they must all belong to.

use std::sync::{Arc, OnceLock};

use super::{Connection, Error, Options};
use crate::{Description, Shape};

/// A replica's index, and what it said that it holds.
type Entry = (usize, Arc<Description>);

pub struct Directory {
    pub replicas: Vec<Connection>,
    pub options: Options,
    /// The first replica that said what it holds. All others must be of its table.
    first: OnceLock<Entry>,
}

impl Directory {
    pub fn new(replicas: Vec<Connection>, options: Options) -> Arc<Self> {
        Arc::new(Self { replicas, options, first: OnceLock::new() })
    }

    /// The same replicas and the same table, over connections of its own.
    pub fn separate(&self) -> Arc<Self> {
        let replicas = self.replicas.iter().map(Connection::separate).collect();
        Arc::new(Self { replicas, options: self.options.clone(), first: self.first.clone() })
    }

    /// `None` until a replica has been admitted.
    pub fn shape(&self) -> Option<Shape> {
        self.first.get().map(|(_, description)| description.shape())
    }

    /// Fails if `replica` is of another table than the replicas that were admitted before.
    pub fn admit(&self, replica: usize, description: &Arc<Description>) -> Result<(), Error> {
        self.compare(self.first.get_or_init(|| (replica, Arc::clone(description))), replica, description)
    }

    /// Admits all of these replicas, or none if they disagree among themselves.
    pub fn admit_all(&self, entries: &[Entry]) -> Result<(), Error> {
        entries.iter().try_for_each(|(replica, description)| self.compare(&entries[0], *replica, description))?;
        entries.iter().try_for_each(|(replica, description)| self.admit(*replica, description))
    }

    fn compare(&self, (first, known): &Entry, replica: usize, description: &Description) -> Result<(), Error> {
        let named = |replica: usize, description: &Description| {
            Box::new((self.replicas[replica].address().clone(), description.clone()))
        };
        match known.fits_with(description) {
            true => Ok(()),
            false => Err(Error::Mixed { first: named(*first, known), second: named(replica, description) }),
        }
    }
}

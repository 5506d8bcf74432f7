//! `watched.pb`: what watchers and scans saw, as `Delivery` messages that each follow their length.

use std::{
    fs::{self, File},
    io::{BufReader, Read, Write},
    path::{Path, PathBuf},
};

use kafkatable_protocol::Value;
use prost::Message;

use crate::{Error, history::Ending};

/// One update of a watcher, or one scan.
#[derive(Clone, PartialEq, Message)]
pub struct Delivery {
    /// `None` for a scan.
    #[prost(uint32, optional, tag = "1")]
    pub watcher: Option<u32>,
    #[prost(string, tag = "2")]
    pub replica: String,
    #[prost(string, tag = "3")]
    pub key_prefix: String,
    /// When the scan was asked for, or when the watcher began to wait.
    #[prost(int64, tag = "4")]
    pub start_ns: i64,
    #[prost(int64, tag = "5")]
    pub arrival_ns: i64,
    #[prost(int64, tag = "6")]
    pub offset: i64,
    #[prost(bool, tag = "7")]
    pub whole: bool,
    #[prost(string, repeated, tag = "8")]
    pub keys: Vec<String>,
    #[prost(int32, repeated, tag = "9")]
    pub values: Vec<i32>,
    /// In a string table, in place of `values`.
    #[prost(string, repeated, tag = "10")]
    pub texts: Vec<String>,
    #[prost(string, repeated, tag = "11")]
    pub removed: Vec<String>,
}

impl Delivery {
    pub fn push(&mut self, key: String, value: Value) {
        match value {
            Value::Count(count) => self.values.push(count),
            Value::Text(text) => self.texts.push(text),
            Value::Missing => return self.removed.push(key),
        }
        self.keys.push(key);
    }

    /// Each key that it tells of, the removed ones first.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Value<&str>)> {
        let counts = self.values.iter().map(|&count| Value::Count(count));
        let values = counts.chain(self.texts.iter().map(|text| Value::Text(text.as_str())));
        let removed = self.removed.iter().map(|key| (key.as_str(), Value::Missing));
        removed.chain(self.keys.iter().map(String::as_str).zip(values))
    }
}

pub struct Writer {
    path: PathBuf,
    file: File,
}

impl Writer {
    pub fn create(path: &Path) -> Result<Self, Error> {
        let file = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| File::create(path));
        Ok(Self { path: path.to_owned(), file: file.map_err(Error::at(path))? })
    }

    /// Nothing is buffered, so a run that is killed loses one delivery at most.
    pub fn append(&mut self, delivery: &Delivery) -> Result<(), Error> {
        self.append_all(std::slice::from_ref(delivery))
    }

    pub fn append_all(&mut self, deliveries: &[Delivery]) -> Result<(), Error> {
        let mut bytes = Vec::new();
        for delivery in deliveries {
            let length = u32::try_from(delivery.encoded_len()).map_err(Error::at(&self.path))?;
            bytes.extend(length.to_be_bytes());
            delivery.encode(&mut bytes).map_err(Error::at(&self.path))?;
        }
        self.file.write_all(&bytes).map_err(Error::at(&self.path))
    }
}

/// Hands each whole delivery to `visit`, in the order of arrival.
pub fn read(path: &Path, mut visit: impl FnMut(Delivery)) -> Result<Ending, Error> {
    let mut file = BufReader::new(File::open(path).map_err(Error::at(path))?);
    // The buffer grows with what is there, so a damaged length cannot claim memory.
    let mut next = |length: u32| {
        let mut bytes = Vec::new();
        file.by_ref().take(length.into()).read_to_end(&mut bytes).map(|_| bytes).map_err(Error::at(path))
    };
    loop {
        let length = match <[u8; 4]>::try_from(next(4)?) {
            Ok(header) => u32::from_be_bytes(header),
            Err(rest) if rest.is_empty() => return Ok(Ending::Whole),
            Err(_) => return Ok(Ending::CutShort),
        };
        let bytes = next(length)?;
        if bytes.len() < length as usize {
            return Ok(Ending::CutShort);
        }
        let delivery = Delivery::decode(&bytes[..]).map_err(Error::at(path))?;
        if delivery.keys.len() != delivery.values.len() + delivery.texts.len() {
            return Err(Error::at(path)("a delivery has unequal numbers of keys and values"));
        }
        visit(delivery);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_cut_at_any_byte_gives_the_deliveries_before_the_cut() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let delivery = Delivery { offset: -1, keys: vec!["k".into()], values: vec![5], ..Delivery::default() };
        let mut writer = Writer::create(file.path()).unwrap();
        (0..2).for_each(|_| writer.append(&delivery).unwrap());
        let each = 4 + delivery.encoded_len();
        for length in (0..=2 * each).rev() {
            file.as_file().set_len(length as u64).unwrap();
            let mut seen = Vec::new();
            let ending = read(file.path(), |delivery| seen.push(delivery)).unwrap();
            assert_eq!(seen, vec![delivery.clone(); length / each]);
            assert_eq!(ending == Ending::CutShort, length % each > 0);
        }
    }
}

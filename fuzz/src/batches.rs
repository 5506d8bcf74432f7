//! Makes mutated record batches whole again, so that the fuzzer gets past their lengths and checksums.

use std::ops::Range;

use kafkatable_log::segment::HEADER_BYTES;

const LENGTH: Range<usize> = 8..12;
const MAGIC_AT: usize = 16;
const CHECKSUM: Range<usize> = 17..21;
/// A length that stands for "to the end", so that a batch's body can grow and shrink.
const OPEN_ENDED: &[u8] = b"REST";

/// Repairs all that looks like a batch. A checksum of 0 is left wrong.
pub fn repair(mut bytes: &mut [u8]) {
    while bytes.len() >= HEADER_BYTES {
        let step = repair_first(bytes).unwrap_or(1);
        bytes = &mut bytes[step..];
    }
}

fn repair_first(bytes: &mut [u8]) -> Option<usize> {
    if bytes[MAGIC_AT] != 2 {
        return None;
    }
    if bytes[LENGTH] == *OPEN_ENDED {
        let length = (bytes.len() - LENGTH.end) as u32;
        bytes[LENGTH].copy_from_slice(&length.to_be_bytes());
    }
    let size = size_of_first(bytes)?;
    if bytes[CHECKSUM] != [0; 4] {
        let checksum = crc_fast::crc32_iscsi(&bytes[CHECKSUM.end..size]);
        bytes[CHECKSUM].copy_from_slice(&checksum.to_be_bytes());
    }
    Some(size)
}

fn size_of_first(bytes: &[u8]) -> Option<usize> {
    let size = LENGTH.end + u32::from_be_bytes(bytes.get(LENGTH)?.try_into().ok()?) as usize;
    (HEADER_BYTES..=bytes.len()).contains(&size).then_some(size)
}

/// The batches of a sound segment file.
pub fn split(mut file: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || file.split_off(..size_of_first(file)?))
}

pub fn open_ended(batch: &[u8]) -> Vec<u8> {
    [&batch[..LENGTH.start], OPEN_ENDED, &batch[LENGTH.end..]].concat()
}

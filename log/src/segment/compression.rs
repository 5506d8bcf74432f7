//! Decompresses a batch's records, up to a limit.

use std::io::{self, Read};

use bytes::Buf;

use super::{BATCH_MAX_BYTES, Defect};

/// The Java producer frames snappy in its own way: this mark, two version numbers, then blocks with their lengths.
const JAVA_SNAPPY_MARK: &[u8] = b"\x82SNAPPY\0";
/// Snappy's densest element is a copy of 64 bytes, written in 3.
const SNAPPY_RATIO_MAX: usize = 22;

pub fn decompress<'a>(codec: i16, compressed: &[u8], out: &'a mut Vec<u8>) -> Result<&'a [u8], Defect> {
    out.clear();
    let result = match codec {
        1 => read_capped(flate2::bufread::MultiGzDecoder::new(compressed), out),
        2 => snappy(compressed, out),
        3 => read_capped(lz4_flex::frame::FrameDecoder::new(compressed), out),
        4 => zstd::Decoder::with_buffer(compressed).and_then(|decoder| read_capped(decoder, out)),
        _ => return Err("the batch uses an unknown compression"),
    };
    match result {
        Ok(()) => Ok(out),
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err("the batch decompresses to over 128 MiB"),
        Err(_) => Err("the batch does not decompress"),
    }
}

fn within_cap(bytes: usize) -> io::Result<()> {
    if bytes <= BATCH_MAX_BYTES { Ok(()) } else { Err(io::ErrorKind::FileTooLarge.into()) }
}

fn read_capped(decoder: impl Read, out: &mut Vec<u8>) -> io::Result<()> {
    within_cap(decoder.take(BATCH_MAX_BYTES as u64 + 1).read_to_end(out)?)
}

fn snappy(compressed: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let Some(mut rest) = compressed.strip_prefix(JAVA_SNAPPY_MARK) else { return snappy_block(compressed, out) };
    let _versions = rest.try_get_u64()?;
    while !rest.is_empty() {
        let length = rest.try_get_u32()? as usize;
        snappy_block(rest.split_off(..length).ok_or(io::ErrorKind::UnexpectedEof)?, out)?;
    }
    Ok(())
}

fn snappy_block(block: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let (start, length) = (out.len(), snap::raw::decompress_len(block)?);
    if length > block.len() * SNAPPY_RATIO_MAX {
        return Err(io::ErrorKind::InvalidData.into());
    }
    within_cap(start + length)?;
    out.resize(start + length, 0);
    snap::raw::Decoder::new().decompress(block, &mut out[start..])?;
    Ok(())
}

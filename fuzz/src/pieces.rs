//! One input as several files, requests or records. A separator survives insertions, which a length would not.

const SEPARATOR: &[u8] = b"<|>";

pub fn split(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(input);
    std::iter::from_fn(move || {
        let bytes = rest?;
        let end = memchr::memmem::find(bytes, SEPARATOR);
        rest = end.map(|end| &bytes[end + SEPARATOR.len()..]);
        Some(&bytes[..end.unwrap_or(bytes.len())])
    })
}

pub fn join(pieces: &[Vec<u8>]) -> Vec<u8> {
    pieces.join(SEPARATOR)
}

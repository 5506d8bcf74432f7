//! The bugs that change a request on its way from the log into the table.

use crate::{
    bug::Bug,
    request::{Op, Request},
};

/// The most that a length of 16 bits can tell.
const SHORT_TEXT_MAX_BYTES: usize = 65_535;

/// The request as a replica with this bug sees it.
pub fn misread(request: &Request, bug: Option<Bug>) -> Request {
    let Request { mut xid, mut key, mut op } = request.clone();
    match (bug, &request.op) {
        (Some(Bug::FoldsKeyCase), _) => key = key.to_lowercase(),
        (Some(Bug::TrimsKeys), _) => key = key.trim().to_owned(),
        (Some(Bug::KeysEndAtNul), _) => key.truncate(key.find('\0').unwrap_or(key.len())),
        (Some(Bug::KeysInAscii), _) => key = key.replace(|character: char| !character.is_ascii(), "?"),
        (Some(Bug::KeysByHashCode), _) => key = java_hash_code(&key).to_string(),
        (Some(Bug::CutsLongKeys), _) => key = cut(&key).to_owned(),
        (Some(Bug::FoldsClientCase), _) => xid.clientid = xid.clientid.to_lowercase(),
        (Some(Bug::CutsLongClientIds), _) => xid.clientid = cut(&xid.clientid).to_owned(),
        (Some(Bug::CountersIn16Bits), _) => xid.counter = (xid.counter as i16).into(),
        (Some(Bug::AmountsIn16Bits), &Op::Inc(amount)) => op = Op::Inc((amount as i16).into()),
        (Some(Bug::IgnoresEmptyKey), Op::Inc(_)) if key.is_empty() => op = Op::Get,
        (Some(Bug::CutsLargeValues), Op::Set(text)) => op = Op::Set(cut(text).into()),
        (Some(Bug::TrimsValues), Op::Set(text)) => op = Op::Set(text.trim().into()),
        (Some(Bug::JoinsLineBreaks), Op::Set(text)) => op = Op::Set(text.replace("\r\n", "\n").into()),
        (Some(Bug::IgnoresEmptyValue), Op::Set(text)) if text.is_empty() => op = Op::Lookup,
        (Some(Bug::RemoveLeavesEmpty), Op::Remove) => op = Op::Set("".into()),
        _ => {}
    }
    Request { xid, key, op }
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(SHORT_TEXT_MAX_BYTES)]
}

fn java_hash_code(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

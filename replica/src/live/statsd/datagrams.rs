//! Packs totals into datagrams of gauges.

use std::fmt::Write;

use super::names::Names;

/// Fits an MTU of 1,500 with IPv6's headers, and with room to spare for a tunnel's.
const DATAGRAM_MAX_BYTES: usize = 1432;

pub struct Datagram {
    pub text: String,
    pub totals: usize,
}

/// Each datagram begins with the offset, since any of them may be the only one to arrive.
pub fn datagrams<'a>(
    names: &Names,
    offset: i64,
    totals: impl Iterator<Item = (&'a str, &'a i32)>,
) -> impl Iterator<Item = Datagram> {
    let (mut totals, mut head, mut name) = (totals.peekable(), String::new(), String::new());
    put_gauge(&mut head, &names.offset(), offset);
    std::iter::from_fn(move || {
        totals.peek()?;
        let mut datagram = Datagram { text: head.clone(), totals: 0 };
        while let Some(&(key, &value)) = totals.peek() {
            let length = datagram.text.len();
            names.key(key, &mut name);
            put_gauge(&mut datagram.text, &name, value.into());
            // Names are short, so the first total always fits.
            if datagram.text.len() > DATAGRAM_MAX_BYTES {
                datagram.text.truncate(length);
                break;
            }
            datagram.totals += 1;
            totals.next();
        }
        Some(datagram)
    })
}

fn put_gauge(out: &mut String, name: &str, value: i64) {
    // statsd takes a sign for a difference. Only another implementation's snapshot can bring a negative total.
    if value < 0 {
        put_gauge(out, name, 0);
    }
    _ = writeln!(out, "{name}:{value}|g");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn datagrams_fit_and_hold_each_total_once() {
        let keys: Vec<_> = (1..300).map(|length| "k".repeat(length * length / 9)).collect();
        let names = Names::new(&"t".repeat(200), kafkatable::Shard::WHOLE);
        let all: Vec<_> = datagrams(&names, i64::MAX, keys.iter().map(|key| (&**key, &i32::MAX))).collect();
        assert!(
            all.iter().all(|one| one.text.len() <= DATAGRAM_MAX_BYTES && one.text.lines().count() == one.totals + 1)
        );
        assert_eq!(all.iter().map(|one| one.totals).sum::<usize>(), keys.len());
    }

    #[test]
    fn a_negative_total_is_set_and_not_subtracted() {
        let text =
            datagrams(&Names::new("t.", kafkatable::Shard::WHOLE), 4, [("a", &-3)].into_iter()).next().unwrap().text;
        assert_eq!(text, "kafkatable.t.__offset:4|g\nkafkatable.t.a:0|g\nkafkatable.t.a:-3|g\n");
    }
}

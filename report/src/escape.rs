//! Users' text, kept exact for a shell or a JSON parser, and harmless on a terminal.

use std::io::{self, Write};

use kafkatable_protocol::text::Printable;

/// One printable line that a shell splits into exactly these words.
pub fn command(words: impl IntoIterator<Item: AsRef<str>>) -> String {
    let quote = |word: &str| match shlex::try_quote(word) {
        Ok(quoted) if Printable(word).to_string() == word => quoted.into_owned(),
        _ => format!("$'{}'", word.as_bytes().escape_ascii()),
    };
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Writes JSON, or a piece of one of its strings, with an escape for each further character that is not printable.
pub fn write_json(out: &mut (impl Write + ?Sized), json: &str) -> io::Result<()> {
    let mut written = 0;
    for (place, character) in json.char_indices().filter(|&(_, character)| character > '~') {
        if character.escape_debug().len() > 1 {
            out.write_all(&json.as_bytes()[written..place])?;
            character.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
            written = place + character.len_utf8();
        }
    }
    out.write_all(&json.as_bytes()[written..])
}

pub(crate) fn json(value: &serde_json::Value) -> String {
    let mut out = Vec::new();
    write_json(&mut out, &format!("{value:#}\n")).expect("writing to memory cannot fail");
    String::from_utf8(out).expect("text and escapes")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_quoted_for_a_shell_and_stays_on_one_line() {
        let words = ["run", "--threshold", "p99<5ms", "a\n'b\x1b"];
        assert_eq!(command(words), r"run --threshold 'p99<5ms' $'a\n\'b\x1b'");
    }
}

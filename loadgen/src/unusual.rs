//! Names and numbers that the protocol allows and a careless replica gets wrong.

/// Two texts that differ, though something takes them for one.
#[derive(Clone, Copy)]
pub struct Twins {
    /// For the names of edge cases.
    pub name: &'static str,
    pub first: &'static str,
    pub second: &'static str,
}

const fn twins(name: &'static str, first: &'static str, second: &'static str) -> Twins {
    Twins { name, first, second }
}

/// They are confused by case folding, trimming, Unicode normalisation, C strings, Java's hash code, an ASCII encoder,
/// or a number parser. Some are also markup or formulas.
pub const TWINS: [Twins; 12] = [
    twins("letter-case", "case", "CASE"),
    twins("padding", "pad", "pad "),
    twins("accents", "caf\u{e9}", "cafe\u{301}"),
    twins("nul", "nul\0a", "nul\0b"),
    twins("hash-code", "Aa", "BB"),
    twins("ascii", "größe", "gr??e"),
    twins("emoji", "\u{1f34e}", "\u{1f350}"),
    twins("digits", "007", "7"),
    twins("quotes", "a,b \"quoted\"", "a;b\t'quoted'"),
    twins("line-breaks", "line\nbreak", "line\r\nbreak"),
    twins("markup", "<script>alert(1)</script>", "=1+1"),
    twins("separators", "x:1", "x=1|%s\\"),
];

/// Around the widths of bytes, shorts, varints and floats.
pub const AMOUNTS: [i32; 10] = [0, 1, 127, 128, 255, 32_768, 65_536, (1 << 24) + 1, 1 << 30, i32::MAX];
pub const FIRST_COUNTERS: [i32; 8] = [0, -1, i32::MIN, -1000, 1 << 16, (1 << 24) + 1, i32::MAX - 1, i32::MAX];

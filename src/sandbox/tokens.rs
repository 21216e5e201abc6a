//! Splits Lua source into tokens, as far as telling code from strings and comments needs.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Name,
    Number,
    /// A string in quotes, which can hold escapes.
    Quoted,
    LongString,
    Symbol,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct LuaToken<'a> {
    pub kind: Kind,
    pub text: &'a [u8],
    pub start: usize,
}

/// They take as much memory as a script may.
pub(crate) const MOST_TOKENS: usize = 2_000_000;

/// Bad source gives tokens too: it is for Lua to refuse it. They stop one past [`MOST_TOKENS`].
pub(crate) fn tokens(source: &[u8]) -> Vec<LuaToken<'_>> {
    let mut found = Vec::new();
    let mut start = 0;
    while start < source.len() && found.len() <= MOST_TOKENS {
        let rest = &source[start..];
        let (kind, length) = next(rest);
        let length = length.min(rest.len());
        found.extend(kind.map(|kind| LuaToken { kind, text: &rest[..length], start }));
        start += length;
    }
    found
}

/// Empty beyond either end.
pub(crate) fn text_at<'a>(tokens: &[LuaToken<'a>], at: usize) -> &'a [u8] {
    tokens.get(at).map_or(b"", |token| token.text)
}

/// The kind, which blanks and comments lack, and the length of what `rest` starts with.
fn next(rest: &[u8]) -> (Option<Kind>, usize) {
    match rest {
        [b'-', b'-', comment @ ..] => {
            let line = || run(rest, |byte| !matches!(byte, b'\n' | b'\r'));
            (None, long_bracket(comment).map_or_else(line, |length| length + 2))
        }
        [b' ' | b'\t'..=b'\r', ..] => (None, run(rest, |byte| matches!(byte, b' ' | b'\t'..=b'\r'))),
        [b'[', ..] => {
            long_bracket(rest).map_or((Some(Kind::Symbol), 1), |length| (Some(Kind::LongString), length))
        }
        [b'"' | b'\'', ..] => (Some(Kind::Quoted), quoted(rest)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            (Some(Kind::Number), run(rest, |byte| byte.is_ascii_alphanumeric() || byte == b'.'))
        }
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            (Some(Kind::Name), run(rest, |byte| byte.is_ascii_alphanumeric() || byte == b'_'))
        }
        [b'.', b'.', b'.', ..] => (Some(Kind::Symbol), 3),
        [b'.', b'.', ..] | [b'/', b'/', ..] | [b':', b':', ..] | [b'<', b'<', ..] | [b'>', b'>', ..] => {
            (Some(Kind::Symbol), 2)
        }
        [b'~' | b'=' | b'<' | b'>', b'=', ..] => (Some(Kind::Symbol), 2),
        _ => (Some(Kind::Symbol), 1),
    }
}

fn run(rest: &[u8], keep: impl Fn(u8) -> bool) -> usize {
    rest.iter().position(|byte| !keep(*byte)).unwrap_or(rest.len())
}

fn long_bracket(rest: &[u8]) -> Option<usize> {
    let level = run(rest.strip_prefix(b"[")?, |byte| byte == b'=');
    let body = rest[1 + level..].strip_prefix(b"[")?;
    let close = [b"]", &rest[1..=level], b"]"].concat();
    Some(memchr::memmem::find(body, &close).map_or(rest.len(), |end| end + 2 * close.len()))
}

fn quoted(rest: &[u8]) -> usize {
    let mut end = 1;
    while let Some(byte) = rest.get(end).filter(|byte| Some(*byte) != rest.first()) {
        end += if *byte == b'\\' { 2 } else { 1 };
    }
    end + 1
}

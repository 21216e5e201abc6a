//! Lists of trackable resources, such as `cpu=2,gres/gpu:a100:4`.

use thiserror::Error;

use super::list::{self, cut};

/// One entry. `gres/gpu:a100:4` has the class `gres`, the name `gpu` and the kind `a100`; `cpu=2` has no name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TresEntry<'a> {
    pub class: &'a str,
    pub name: &'a str,
    pub kind: Option<&'a str>,
    pub count: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Error)]
#[error("`{0}` is not of the form name[:type][:count]")]
pub struct Malformed<'a>(pub &'a str);

/// The entries of a list. The class ends at `/`, or at `:` as older releases write it.
pub fn parse(text: &str) -> impl Iterator<Item = Result<TresEntry<'_>, Malformed<'_>>> {
    list::items(text).map(|entry| read(entry).ok_or(Malformed(entry)))
}

fn read(entry: &str) -> Option<TresEntry<'_>> {
    let last = |separator| entry.bytes().rposition(|byte| byte == separator);
    let counted = |at: usize| Some((&entry[..at], count(&entry[at + 1..])?));
    let (path, count) = match last(b'=') {
        Some(at) => counted(at)?,
        None => last(b':').and_then(counted).unwrap_or((entry, 1)),
    };
    let (class, rest) = cut(path, |byte| matches!(byte, b'/' | b':')).unwrap_or((path, ""));
    let (name, kind) = cut(rest, |byte| byte == b':').map_or((rest, None), |(name, kind)| (name, Some(kind)));
    kind.is_none_or(|kind| !kind.is_empty() && !kind.contains(':')).then_some(TresEntry {
        class,
        name,
        kind,
        count,
    })
}

/// Whether a GRES of this name is a share of a GPU.
pub fn is_shared(name: &str) -> bool {
    matches!(name, "shard" | "mps")
}

/// A count with an optional unit: `K` and `KiB` are 1024, `KB` is 1000, and so on up to `P`.
pub fn count(text: &str) -> Option<u64> {
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let number: u64 = digits.parse().ok()?;
    let Some((prefix, rest)) = unit.split_at_checked(1) else { return unit.is_empty().then_some(number) };
    let power = ["k", "m", "g", "t", "p"].iter().position(|known| prefix.eq_ignore_ascii_case(known))?;
    let base: u64 = match rest.to_ascii_lowercase().as_str() {
        "" | "ib" => 1024,
        "b" => 1000,
        _ => return None,
    };
    number.checked_mul(base.pow(power as u32 + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_spelling() {
        for (text, class, name, kind, count) in [
            ("gres/gpu", "gres", "gpu", None, 1),
            ("gres:gpu:2", "gres", "gpu", None, 2),
            ("gres/gpu:a100", "gres", "gpu", Some("a100"), 1),
            ("gres/gpu:1g.10gb=3", "gres", "gpu", Some("1g.10gb"), 3),
            ("gres/tmpfs:2G", "gres", "tmpfs", None, 2 << 30),
            ("gres/tmpfs:2kB", "gres", "tmpfs", None, 2000),
            ("cpu=4", "cpu", "", None, 4),
        ] {
            assert_eq!(parse(text).collect::<Vec<_>>(), [Ok(TresEntry { class, name, kind, count })]);
        }
    }

    #[test]
    fn names_the_bad_entry() {
        for bad in ["gres/gpu:", "gres/gpu=x", "gres/gpu:a:b", "gres/gpu:a:99999999P"] {
            assert_eq!(parse(&format!("cpu=1,{bad}")).last(), Some(Err(Malformed(bad))));
        }
    }
}

//! The text of the cache: a line with the digest of the rest, a line with the time, then each file after
//! its name and length.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::site::Snapshot;

const LIFETIME_SECONDS: u64 = 600;

pub(super) fn digest(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

pub(super) fn encode(snapshot: &Snapshot, time: u64) -> String {
    let files: String =
        snapshot.files.iter().map(|(name, text)| format!("{name} {}\n{text}", text.len())).collect();
    let body = format!("{time}\n{files}");
    format!("{}\n{body}", digest(&body))
}

/// `None` if it is old or damaged.
pub(super) fn decode(text: &str, now: u64) -> Option<Snapshot> {
    let (_, body) = text.split_once('\n').filter(|(sum, body)| sum.parse() == Ok(digest(body)))?;
    decode_body(body, now)
}

pub(super) fn decode_body(body: &str, now: u64) -> Option<Snapshot> {
    let (time, mut rest) = body.split_once('\n')?;
    now.checked_sub(time.parse().ok()?).filter(|&age| age < LIFETIME_SECONDS)?;
    let mut snapshot = Snapshot::default();
    while let Some((heading, after)) = rest.split_once('\n') {
        let (name, length) = heading.split_once(' ')?;
        let (text, after) = after.split_at_checked(length.parse().ok()?)?;
        snapshot.files.insert(Snapshot::names().find(|&known| known == name)?, text.to_owned());
        rest = after;
    }
    Some(snapshot)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved() -> Snapshot {
        Snapshot {
            files: [(Snapshot::CONFIG, "a = 1\n".into()), (Snapshot::NODES, "no final newline".into())]
                .into(),
        }
    }

    #[test]
    fn lasts_ten_minutes_and_is_not_from_the_future() {
        let text = encode(&saved(), 1000);
        assert_eq!(
            [999, 1000, 1599, 1600].map(|now| decode(&text, now)),
            [None, Some(saved()), Some(saved()), None]
        );
    }

    #[test]
    fn any_damage_is_noticed() {
        let text = encode(&saved(), 1000);
        for at in 0..text.len() {
            assert_eq!(decode(&text[..at], 1000), None);
            assert_eq!(decode(&format!("{}~{}", &text[..at], &text[at + 1..]), 1000), None);
        }
    }
}

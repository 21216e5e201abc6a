//! `test`, `[[ … ]]` and patterns. `None` is an outcome that is not known.

use super::Shell;
use super::variables::{Content, ShellText, WORDS, is_empty, is_known};

/// Whether the text fits a pattern of `*` and `?`.
pub fn matches(text: &str, pattern: &str) -> Option<bool> {
    if pattern == "*" {
        return Some(true);
    }
    let is_simple = text.is_ascii()
        && !pattern.contains(['[', '\\'])
        && text.len().saturating_mul(pattern.len()) <= 1 << 14;
    if !(is_simple && is_known(text) && is_known(pattern)) {
        return None;
    }
    // Whether the pattern so far can end at each place in the text.
    let mut ends = vec![false; text.len() + 1];
    ends[0] = true;
    for sign in pattern.bytes() {
        if sign == b'*' {
            (1..ends.len()).for_each(|at| ends[at] |= ends[at - 1]);
        } else {
            for (at, byte) in text.bytes().enumerate().rev() {
                ends[at + 1] = ends[at] && (sign == b'?' || sign == byte);
            }
            ends[0] = false;
        }
    }
    ends.last().copied()
}

/// True if any is, and false if all are.
pub fn any(outcomes: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut so_far = Some(false);
    for outcome in outcomes {
        if outcome == Some(true) {
            return outcome;
        }
        so_far = so_far.and(outcome);
    }
    so_far
}

/// Terms joined by the words for "or" and "and", each perhaps after a `!`.
fn combined(
    words: &[ShellText],
    [or, and]: [&str; 2],
    mut term: impl FnMut(&[ShellText]) -> Option<bool>,
) -> Option<bool> {
    let mut fails = |words: &[ShellText]| match words {
        [not, rest @ ..] if not == "!" && !rest.is_empty() => term(rest),
        _ => term(words).map(|holds| !holds),
    };
    let mut holds =
        |words: &[ShellText]| any(words.split(|word| word == and).map(&mut fails)).map(|fails| !fails);
    any(words.split(|word| word == or).map(&mut holds))
}

fn compare(left: i64, operator: &str, right: i64) -> Option<bool> {
    Some(match operator {
        "-eq" => left == right,
        "-ne" => left != right,
        "-lt" => left < right,
        "-le" => left <= right,
        "-gt" => left > right,
        "-ge" => left >= right,
        _ => return None,
    })
}

/// `test` or `[`, with its words expanded.
pub fn test(words: &[ShellText]) -> Option<bool> {
    if words.iter().any(|word| word.contains(WORDS) || word == "(") {
        return None;
    }
    combined(words, ["-o", "-a"], |words| match words {
        [text] => is_empty(text).map(|empty| !empty),
        [sign, text] if sign == "-z" || sign == "-n" => Some(is_empty(text)? == (sign == "-z")),
        [left, sign, right] if is_known(left) && is_known(right) => match sign.as_str() {
            "=" | "==" | "!=" => Some((left == right) == (sign != "!=")),
            _ => compare(left.trim().parse().ok()?, sign, right.trim().parse().ok()?),
        },
        _ => None,
    })
}

impl Shell<'_> {
    /// `[[ … ]]`, with its words as they were written.
    pub fn extended_test(&mut self, words: &[ShellText]) -> Option<bool> {
        if words.iter().any(|word| word == "(") {
            return None;
        }
        combined(words, ["||", "&&"], |words| match words {
            [text] => is_empty(&self.text(text)).map(|empty| !empty),
            [sign, text] if sign == "-z" || sign == "-n" => {
                Some(is_empty(&self.text(text))? == (sign == "-z"))
            }
            [sign, name] if sign == "-v" => match self.get(name) {
                Content::Unset => Some(false),
                Content::Text(text) => is_empty(&text).map(|_| true),
                _ => None,
            },
            [left, sign, right] => match sign.as_str() {
                "=" | "==" | "!=" => Some(matches(&self.text(left), &self.pattern(right))? == (sign != "!=")),
                _ => compare(0, sign, 0)
                    .and_then(|_| compare(self.calculate(left)?, sign, self.calculate(right)?)),
            },
            _ => None,
        })
    }
}

//! Users' text stays text: on a terminal, and in a shell.

use std::borrow::Cow;
use std::fmt::Write;

/// Whether a terminal would act on it, or reorder the line for it.
pub(super) fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with its control characters spelt out, as `\r` or `\u{1b}`.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_control(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    Cow::Owned(shown)
}

/// One word as a shell reads it back. Unlike `shlex`, it leaves `--mem=4G` bare and no control character raw.
pub fn quote(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_=+.,:/@%".contains(c);
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(plain) {
        return Cow::Borrowed(word);
    }
    if !word.contains(is_control) {
        return Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")));
    }
    let mut quoted = String::from("$'");
    for c in word.chars() {
        match c {
            '\'' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str(r"\n"),
            c if is_control(c) => {
                for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                    let _ = write!(quoted, "\\{byte:03o}");
                }
            }
            c => quoted.push(c),
        }
    }
    Cow::Owned(quoted + "'")
}

/// Words as one line for a shell.
pub fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| quote(word.as_ref()).into_owned()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_only_what_a_shell_would_change() {
        let words = ["--mem=4G", "a b", "it's", "", "n[1-2]", "$(id)", "a\n\x1b['\\", "\u{9b}"];
        let line = r"--mem=4G 'a b' 'it'\''s' '' 'n[1-2]' '$(id)' $'a\n\033[\'\\' $'\302\233'";
        assert_eq!(command_line(words), line);
    }

    #[test]
    fn spells_out_control_characters() {
        assert_eq!(visible("é\r\x1b[2J\u{202e}"), r"é\r\u{1b}[2J\u{202e}");
    }
}

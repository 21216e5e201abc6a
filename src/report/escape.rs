//! Users' text stays text: on a terminal, and in a shell.

use std::borrow::Cow;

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
    Cow::Owned(spell_out(word.as_bytes()))
}

/// The same for a word that may not be text.
pub fn quote_bytes(word: &[u8]) -> Cow<'_, str> {
    str::from_utf8(word).map_or_else(|_| spell_out(word).into(), quote)
}

/// As `$'...'`.
fn spell_out(word: &[u8]) -> String {
    let octal = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:03o}")).collect::<String>();
    let mut quoted = String::from("$'");
    for chunk in word.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '\'' | '\\' => quoted.extend(['\\', c]),
                '\n' => quoted.push_str(r"\n"),
                c if is_control(c) => quoted += &octal(c.encode_utf8(&mut [0; 4]).as_bytes()),
                c => quoted.push(c),
            }
        }
        quoted += &octal(chunk.invalid());
    }
    quoted + "'"
}

/// Words as one line for a shell.
pub fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted = words.into_iter().map(|word| quote(word.as_ref()).into_owned());
    quoted.reduce(|line, word| line + " " + &word).unwrap_or_default()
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

//! What word processors and web pages put in place of plain characters.

pub const FALSE_DASHES: [char; 6] = ['\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}', '\u{2014}', '\u{2212}'];
pub const FALSE_BLANKS: [char; 5] = ['\u{a0}', '\u{2002}', '\u{2003}', '\u{2009}', '\u{202f}'];
pub const FALSE_QUOTES: [char; 4] = ['\u{2018}', '\u{2019}', '\u{201c}', '\u{201d}'];
pub const OPENING_QUOTES: [char; 2] = ['\u{2018}', '\u{201c}'];
pub const INVISIBLE: [char; 3] = ['\u{ad}', '\u{200b}', '\u{feff}'];

/// The name of such a character, if the text holds one.
pub fn odd_character(text: &str) -> Option<&'static str> {
    if text.is_ascii() {
        return None;
    }
    let kinds: [(&[char], _); 4] = [
        (&FALSE_DASHES, "a typographic dash"),
        (&FALSE_BLANKS, "a no-break or typographic space"),
        (&FALSE_QUOTES, "a typographic quote"),
        (&INVISIBLE, "an invisible character"),
    ];
    kinds.into_iter().find(|(characters, _)| text.contains(*characters)).map(|(_, name)| name)
}

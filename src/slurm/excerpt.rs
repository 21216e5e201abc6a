//! As much of a long text as a message has room for.

use std::borrow::Cow;

/// The first `most` characters, then `...`. It is borrowed only if that is all of the text.
pub fn beginning(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

//! Lists with commas between their items.

/// Those that are not empty.
pub fn items(mut text: &str) -> impl Iterator<Item = &str> {
    let next = move || {
        let item;
        (item, text) = (!text.is_empty()).then(|| cut(text, |byte| byte == b',').unwrap_or((text, "")))?;
        Some(item)
    };
    std::iter::from_fn(next).filter(|item| !item.is_empty())
}

/// `split_once` for an ASCII separator. On words this short it is several times as fast.
pub fn cut(text: &str, is_separator: impl Fn(u8) -> bool) -> Option<(&str, &str)> {
    let at = text.bytes().position(is_separator)?;
    Some((&text[..at], &text[at + 1..]))
}

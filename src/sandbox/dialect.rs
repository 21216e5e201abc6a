//! Which Lua a script was written for.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use thiserror::Error;

use super::tokens::{Kind, LuaToken, text_at, tokens};

/// The Lua that a controller is linked to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LuaVersion {
    V51,
    V53,
    V54,
}

#[derive(Debug, Clone, PartialEq, Eq, Error)]
#[error("`{0}` is not one of the Lua versions 5.1, 5.3 and 5.4")]
pub struct BadLuaVersion(String);

impl FromStr for LuaVersion {
    type Err = BadLuaVersion;

    fn from_str(text: &str) -> Result<Self, BadLuaVersion> {
        let mut known = [Self::V51, Self::V53, Self::V54].into_iter();
        known.find(|version| version.to_string() == text).ok_or_else(|| BadLuaVersion(text.to_owned()))
    }
}

impl fmt::Display for LuaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V51 => "5.1",
            Self::V53 => "5.3",
            Self::V54 => "5.4",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LuaDialect {
    /// The site has this version: what it lacks is an error.
    Certain(LuaVersion),
    /// Numbers become text as in this version, and the idioms of every version work.
    Assumed(LuaVersion),
}

impl LuaDialect {
    pub fn version(self) -> LuaVersion {
        match self {
            Self::Certain(version) | Self::Assumed(version) => version,
        }
    }
}

impl LuaVersion {
    /// The version that a script must be meant for, if it could not run on the others.
    pub fn needed_by(source: &[u8]) -> Option<Self> {
        let tokens = tokens(super::files::code(source));
        if newer_syntax(&tokens).is_some() {
            return Some(Self::V54);
        }
        let has_old_escape = |token: &LuaToken| token.kind == Kind::Quoted && unescaped(token.text).is_some();
        (tokens.iter().any(has_old_escape) || calls_old_function(&tokens)).then_some(Self::V51)
    }
}

/// Whether it calls a function that only Lua 5.1 has. One that is also named without being called is being tested
/// for, or defined.
fn calls_old_function(tokens: &[LuaToken]) -> bool {
    let mut only_called = BTreeMap::new();
    for (at, token) in tokens.iter().enumerate() {
        let library: &[u8] = match token.text {
            b"unpack" | b"loadstring" | b"setfenv" => b"",
            b"getn" => b"table",
            b"gfind" => b"string",
            _ => continue,
        };
        let before = |back| text_at(tokens, at.wrapping_sub(back));
        let owner = if before(1) == b"." { before(2) } else { b"" };
        let is_call = owner == library && before(1) != b"function" && text_at(tokens, at + 1) == b"(";
        *only_called.entry(token.text).or_insert(true) &= is_call;
    }
    only_called.into_values().any(|called| called)
}

/// The first token that Lua 5.1 would not accept.
pub(super) fn newer_syntax<'a>(tokens: &[LuaToken<'a>]) -> Option<LuaToken<'a>> {
    let newer = |token: &LuaToken| matches!(token.text, b"//" | b"::" | b"&" | b"|" | b"~" | b"<<" | b">>");
    let attribute = tokens.windows(4).find(|words| {
        words[0].text == b"local" && words[2].text == b"<" && matches!(words[3].text, b"const" | b"close")
    });
    tokens.iter().copied().find(newer).or(attribute.map(|words| words[2]))
}

/// A quoted string without the needless backslashes that only Lua 5.1 allows, as in `"\."`, if it has any.
pub(super) fn unescaped(quoted: &[u8]) -> Option<Vec<u8>> {
    memchr::memchr(b'\\', quoted)?;
    let mut plain = Vec::with_capacity(quoted.len());
    let mut bytes = quoted.iter().copied();
    while let Some(byte) = bytes.next() {
        let escaped = if byte == b'\\' { bytes.next() } else { None };
        if escaped.is_none_or(|letter| letter.is_ascii_digit() || b"abfnrtvxzu\\\"'\n\r".contains(&letter)) {
            plain.push(byte);
        }
        plain.extend(escaped);
    }
    (plain != quoted).then_some(plain)
}

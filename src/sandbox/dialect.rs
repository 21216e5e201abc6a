//! Which Lua a script was written for, and the rewriting that lets Lua 5.4 run it as that version would.
//!
//! The run-time half is `lua/sandbox/dialect.lua`.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use mlua::{Lua, Table, Variadic};
use thiserror::Error;

use super::tokens::{Kind, Token, tokens};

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
pub enum Dialect {
    /// The site has this version: what it lacks is an error.
    Certain(LuaVersion),
    /// Numbers become text as in this version, and the idioms of every version work.
    Assumed(LuaVersion),
}

impl Dialect {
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
        // A name that is also used without being called is being tested for, or defined.
        let only_called = |name: &str, owner: &str| {
            let mut uses = (0..tokens.len()).filter(|&at| tokens[at].text == name.as_bytes()).peekable();
            let before = |at: usize, back| text_at(&tokens, at.wrapping_sub(back));
            uses.peek().is_some()
                && uses.all(|at| {
                    let found = if before(at, 1) == b"." { before(at, 2) } else { b"" };
                    found == owner.as_bytes()
                        && before(at, 1) != b"function"
                        && text_at(&tokens, at + 1) == b"("
                })
        };
        let idioms =
            [("unpack", ""), ("loadstring", ""), ("setfenv", ""), ("getn", "table"), ("gfind", "string")];
        let old_escapes =
            tokens.iter().any(|token| token.kind == Kind::Quoted && unescaped(token.text) != token.text);
        (old_escapes || idioms.iter().any(|(name, owner)| only_called(name, owner))).then_some(Self::V51)
    }
}

fn text_at<'a>(tokens: &[Token<'a>], at: usize) -> &'a [u8] {
    tokens.get(at).map_or(b"", |token| token.text)
}

fn newer_syntax<'a>(tokens: &[Token<'a>]) -> Option<Token<'a>> {
    let newer = |token: &Token| matches!(token.text, b"//" | b"::" | b"&" | b"|" | b"~" | b"<<" | b">>");
    let attribute = |words: &&[Token]| {
        matches!([0, 2, 3].map(|at| words[at].text), [b"local", b"<", b"const" | b"close"])
    };
    tokens.iter().copied().find(newer).or_else(|| tokens.windows(4).find(attribute).map(|words| words[2]))
}

/// A quoted string without the needless backslashes that only Lua 5.1 allows, as in `"\."`.
fn unescaped(quoted: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(quoted.len());
    let mut bytes = quoted.iter().copied();
    while let Some(byte) = bytes.next() {
        let escaped = if byte == b'\\' { bytes.next() } else { None };
        if escaped.is_none_or(|letter| letter.is_ascii_digit() || b"abfnrtvxzu\\\"'\n\r".contains(&letter)) {
            plain.push(byte);
        }
        plain.extend(escaped);
    }
    plain
}

/// A chunk that takes the joints and returns the script, with a joint in each `..` and its lines unmoved.
///
/// The error is the line and the text of syntax that Lua 5.1 lacks.
pub(super) fn rewrite(source: &[u8], dialect: Dialect) -> Result<Vec<u8>, (usize, String)> {
    let tokens = tokens(source);
    if let (Dialect::Certain(LuaVersion::V51), Some(token)) = (dialect, newer_syntax(&tokens)) {
        let line = memchr::memchr_iter(b'\n', &source[..token.start]).count() + 1;
        return Err((line, String::from_utf8_lossy(token.text).into_owned()));
    }
    let locals = locals(&tokens);
    let old_idioms = !matches!(dialect, Dialect::Certain(LuaVersion::V53 | LuaVersion::V54));
    let reads_arg = tokens.iter().any(|token| token.text == b"arg") && !locals.contains(&b"arg"[..]);
    let mut out = b"local __sfit = ...; return function(...) ".to_vec();
    let mut copied = 0;
    for (at, token) in tokens.iter().enumerate() {
        let replacement = match token.kind {
            Kind::Quoted if old_idioms => unescaped(token.text),
            Kind::Symbol if old_idioms && reads_arg && ends_open_parameters(&tokens, at) => {
                b") local arg = { n = select('#', ...), ... };".to_vec()
            }
            Kind::Symbol if token.text == b".." => {
                let [left, right] = [at.checked_sub(1), last_name(&tokens, at + 1)]
                    .map(|name| name.and_then(|name| describe(&tokens, name, &locals)).unwrap_or_default());
                format!(".. __sfit[\"{left}|{right}\"] ..").into_bytes()
            }
            _ => continue,
        };
        out.extend_from_slice(&source[copied..token.start]);
        out.extend(replacement);
        copied = token.start + token.text.len();
    }
    out.extend_from_slice(&source[copied..]);
    out.extend_from_slice(b"\nend");
    Ok(out)
}

/// Whether this is the `)` of `function name(a, ...)`, where Lua 5.1 gives the function a table `arg`.
fn ends_open_parameters(tokens: &[Token], at: usize) -> bool {
    if tokens[at].text != b")" || text_at(tokens, at.wrapping_sub(1)) != b"..." {
        return false;
    }
    let mut before = tokens[..at].iter().rev().take(64).skip_while(|token| token.text != b"(").skip(1);
    let mut next = before.next();
    while next.is_some_and(|token| token.kind == Kind::Name && token.text != b"function") {
        next = before.next();
        if !next.is_some_and(|token| matches!(token.text, b"." | b":")) {
            break;
        }
        next = before.next();
    }
    next.is_some_and(|token| token.text == b"function")
}

/// Every name that is anywhere a local, a parameter or a loop variable.
fn locals<'a>(tokens: &[Token<'a>]) -> HashSet<&'a [u8]> {
    let mut names = HashSet::new();
    for (at, token) in tokens.iter().enumerate() {
        let rest = tokens[at + 1..].iter();
        let declared = match token.text {
            b"local" | b"for" => at + 1,
            b"function" => at + 2 + rest.take_while(|token| token.text != b"(").take(16).count(),
            _ => continue,
        };
        for pair in tokens.get(declared..).unwrap_or_default().chunks(2) {
            names.insert(pair[0].text);
            if text_at(pair, 1) != b"," {
                break;
            }
        }
    }
    names
}

/// The end of `a.b.c`, unless that is then called or indexed.
fn last_name(tokens: &[Token], mut at: usize) -> Option<usize> {
    while text_at(tokens, at + 1) == b"." {
        at += 2;
    }
    (!matches!(text_at(tokens, at + 1), b"(" | b"[" | b":")).then_some(at)
}

/// A variable as Lua's messages describe it.
fn describe(tokens: &[Token], at: usize, locals: &HashSet<&[u8]>) -> Option<String> {
    let name = tokens.get(at).filter(|token| token.kind == Kind::Name)?.text;
    let kind = match text_at(tokens, at.wrapping_sub(1)) {
        _ if matches!(name, b"nil" | b"true" | b"false" | b"not" | b"end") => return None,
        b"." => "field",
        _ if locals.contains(name) => "local",
        _ => "global",
    };
    Some(format!("{kind} '{}'", String::from_utf8_lossy(name)))
}

/// The part of Lua 5.3's `bit32` that scripts use on flag fields.
pub(super) fn bit32(lua: &Lua) -> mlua::Result<Table> {
    type Operation = (&'static str, fn(u32, u32) -> u32);
    let operations: [Operation; 5] = [
        ("band", |a, b| a & b),
        ("bor", |a, b| a | b),
        ("bxor", |a, b| a ^ b),
        ("lshift", |a, b| a.checked_shl(b).unwrap_or(0)),
        ("rshift", |a, b| a.checked_shr(b).unwrap_or(0)),
    ];
    let bits = |number: f64| number as i64 as u32;
    let library = lua.create_table()?;
    for (name, operation) in operations {
        let apply =
            move |_: &Lua, numbers: Variadic<f64>| Ok(numbers.into_iter().map(bits).reduce(operation));
        library.set(name, lua.create_function(apply)?)?;
    }
    library.set("bnot", lua.create_function(move |_, number| Ok(!bits(number)))?)?;
    library.set("btest", lua.create_function(move |_, (a, b)| Ok(bits(a) & bits(b) != 0))?)?;
    Ok(library)
}

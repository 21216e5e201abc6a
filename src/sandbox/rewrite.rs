//! Rewrites a script so that Lua 5.4 runs it as another version would.
//!
//! The run-time half, with the joints, is `lua/sandbox/dialect.lua`.

use std::collections::BTreeSet;

use super::dialect::{LuaDialect, LuaVersion, newer_syntax, unescaped};
use super::tokens::{Kind, LuaToken, MOST_TOKENS, text_at, tokens};

#[derive(Debug, thiserror::Error)]
pub(super) enum RewriteError {
    #[error("{line}: Lua 5.1 has no `{symbol}`")]
    NewerSyntax { line: usize, symbol: String },
    #[error("{line}: sfit reads at most {MOST_TOKENS} tokens of Lua")]
    TooLong { line: usize },
}

/// A chunk that takes the joints and returns the script, with a joint in each `..` and its lines unmoved.
pub(super) fn rewrite(source: &[u8], dialect: LuaDialect) -> Result<Vec<u8>, RewriteError> {
    let tokens = tokens(source);
    let line = |token: &LuaToken| memchr::memchr_iter(b'\n', &source[..token.start]).count() + 1;
    if let Some(token) = tokens.get(MOST_TOKENS) {
        return Err(RewriteError::TooLong { line: line(token) });
    }
    if let (LuaDialect::Certain(LuaVersion::V51), Some(token)) = (dialect, newer_syntax(&tokens)) {
        let symbol = String::from_utf8_lossy(token.text).into_owned();
        return Err(RewriteError::NewerSyntax { line: line(&token), symbol });
    }
    let locals = locals(&tokens);
    let old_idioms = !matches!(dialect, LuaDialect::Certain(LuaVersion::V53 | LuaVersion::V54));
    let reads_arg = tokens.iter().any(|token| token.text == b"arg") && !locals.contains(&b"arg"[..]);
    let mut out = b"local __sfit = ...; return function(...) ".to_vec();
    let mut copied = 0;
    for (at, token) in tokens.iter().enumerate() {
        let replacement = match token.kind {
            Kind::Quoted if old_idioms => unescaped(token.text),
            Kind::Symbol if old_idioms && reads_arg && ends_open_parameters(&tokens, at) => {
                Some(b") local arg = { n = select('#', ...), ... };".to_vec())
            }
            Kind::Symbol if token.text == b".." => {
                let [left, right] = [at.checked_sub(1), last_name(&tokens, at + 1)]
                    .map(|name| name.and_then(|name| describe(&tokens, name, &locals)).unwrap_or_default());
                Some(format!(".. __sfit[\"{left}|{right}\"] ..").into_bytes())
            }
            _ => None,
        };
        let Some(replacement) = replacement else { continue };
        out.extend_from_slice(&source[copied..token.start]);
        out.extend(replacement);
        copied = token.start + token.text.len();
    }
    out.extend_from_slice(&source[copied..]);
    out.extend_from_slice(b"\nend");
    Ok(out)
}

/// Whether this is the `)` of `function name(a, ...)`, where Lua 5.1 gives the function a table `arg`.
fn ends_open_parameters(tokens: &[LuaToken], at: usize) -> bool {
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
fn locals<'a>(tokens: &[LuaToken<'a>]) -> BTreeSet<&'a [u8]> {
    let mut names = BTreeSet::new();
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
fn last_name(tokens: &[LuaToken], mut at: usize) -> Option<usize> {
    while text_at(tokens, at + 1) == b"." {
        at += 2;
    }
    (!matches!(text_at(tokens, at + 1), b"(" | b"[" | b":")).then_some(at)
}

/// A variable as Lua's messages describe it.
fn describe(tokens: &[LuaToken], at: usize, locals: &BTreeSet<&[u8]>) -> Option<String> {
    let name = tokens.get(at).filter(|token| token.kind == Kind::Name)?.text;
    let kind = match text_at(tokens, at.wrapping_sub(1)) {
        _ if matches!(name, b"nil" | b"true" | b"false" | b"not" | b"end") => return None,
        b"." => "field",
        _ if locals.contains(name) => "local",
        _ => "global",
    };
    Some(format!("{kind} '{}'", String::from_utf8_lossy(name)))
}

//! Rehearses a pattern match, to see that it ends.
//!
//! Lua matches patterns in C, where no hook runs, and one that backtracks can take years. Nothing can stop that
//! from outside: leaving by a signal would skip Rust's frames, and an abandoned thread would spin on, inside the
//! controller too. So the same search is made here first, where it can be given up. Its result is not used, so that
//! captures, replacements and errors stay those of the real Lua, whichever version that is.

const STEPS_PER_LOOK: u32 = 1 << 14;
/// Lua gives up on a pattern that nests deeper.
const DEEPEST: usize = 200;

/// Whether the search from `start` ends before `is_late` does. With `every`, it goes on after a match.
pub(super) fn ends(
    subject: &[u8],
    pattern: &[u8],
    start: usize,
    every: bool,
    is_late: &dyn Fn() -> bool,
) -> bool {
    let (anchored, pattern) = pattern.strip_prefix(b"^").map_or((false, pattern), |rest| (true, rest));
    let mut search = Search { subject, captures: Vec::new(), steps: 0, is_late };
    let mut at = start;
    while at <= subject.len() {
        at = match search.from(at, pattern, 0) {
            Err(stop) => return stop != Stop::Late,
            Ok(_) if anchored => break,
            Ok(Some(_)) if !every => break,
            Ok(end) => end.unwrap_or(at).max(at + 1),
        };
        search.captures.clear();
    }
    true
}

#[derive(PartialEq)]
enum Stop {
    Late,
    /// Lua raises an error here.
    Malformed,
}

struct Search<'a> {
    subject: &'a [u8],
    /// Where each starts, and where it ends once it is closed.
    captures: Vec<(usize, Option<usize>)>,
    steps: u32,
    is_late: &'a dyn Fn() -> bool,
}

impl Search<'_> {
    fn step(&mut self) -> Result<(), Stop> {
        self.steps = (self.steps + 1) % STEPS_PER_LOOK;
        if self.steps == 0 && (self.is_late)() { Err(Stop::Late) } else { Ok(()) }
    }

    /// Where a match that starts at `at` ends.
    fn from(&mut self, mut at: usize, mut pattern: &[u8], depth: usize) -> Result<Option<usize>, Stop> {
        if depth > DEEPEST {
            return Err(Stop::Malformed);
        }
        loop {
            self.step()?;
            let (end, rest) = match pattern {
                [] => return Ok(Some(at)),
                b"$" => return Ok((at == self.subject.len()).then_some(at)),
                [b'(', rest @ ..] => {
                    self.captures.push((at, None));
                    let end = self.from(at, rest, depth + 1);
                    self.captures.pop();
                    return end;
                }
                [b')', rest @ ..] => {
                    let open = self.captures.iter().rposition(|(_, end)| end.is_none());
                    let open = open.ok_or(Stop::Malformed)?;
                    self.captures[open].1 = Some(at);
                    let end = self.from(at, rest, depth + 1);
                    self.captures[open].1 = None;
                    return end;
                }
                [b'%', b'b', open, close, rest @ ..] => (self.balanced(at, *open, *close)?, rest),
                [b'%', b'f', rest @ ..] => {
                    let (set, rest) = split_class(rest)?;
                    let within = |at| is_in(set, self.subject.get(at).copied().unwrap_or(0));
                    ((within(at) && !within(at.wrapping_sub(1))).then_some(at), rest)
                }
                [b'%', digit @ b'1'..=b'9', rest @ ..] => {
                    let Some(&(start, Some(end))) = self.captures.get(usize::from(digit - b'1')) else {
                        return Err(Stop::Malformed);
                    };
                    (
                        self.subject[at..].starts_with(&self.subject[start..end]).then(|| at + end - start),
                        rest,
                    )
                }
                _ => match split_class(pattern)? {
                    (class, [b'?', rest @ ..]) if self.has(at, class) => {
                        match self.from(at + 1, rest, depth + 1)? {
                            None => (Some(at), rest),
                            end => return Ok(end),
                        }
                    }
                    (class, [b'?' | b'*' | b'-', rest @ ..]) if !self.has(at, class) => (Some(at), rest),
                    (class, [b'-', rest @ ..]) => return self.shortest(at, class, rest, depth + 1),
                    (class, [b'*', rest @ ..]) => return self.longest(at, class, rest, depth + 1),
                    (class, _) if !self.has(at, class) => return Ok(None),
                    (class, [b'+', rest @ ..]) => return self.longest(at + 1, class, rest, depth + 1),
                    (_, rest) => (Some(at + 1), rest),
                },
            };
            let Some(end) = end else { return Ok(None) };
            (at, pattern) = (end, rest);
        }
    }

    fn has(&self, at: usize, class: &[u8]) -> bool {
        self.subject.get(at).is_some_and(|byte| is_in(class, *byte))
    }

    fn shortest(
        &mut self,
        mut at: usize,
        class: &[u8],
        rest: &[u8],
        depth: usize,
    ) -> Result<Option<usize>, Stop> {
        loop {
            match self.from(at, rest, depth)? {
                None if self.has(at, class) => at += 1,
                end => return Ok(end),
            }
        }
    }

    fn longest(&mut self, at: usize, class: &[u8], rest: &[u8], depth: usize) -> Result<Option<usize>, Stop> {
        let mut last = at;
        while self.has(last, class) {
            self.step()?;
            last += 1;
        }
        (at..=last).rev().find_map(|at| self.from(at, rest, depth).transpose()).transpose()
    }

    fn balanced(&mut self, at: usize, open: u8, close: u8) -> Result<Option<usize>, Stop> {
        let mut unclosed = usize::from(self.subject.get(at) == Some(&open));
        for (index, byte) in self.subject.iter().enumerate().skip(at + 1) {
            self.step()?;
            match unclosed {
                0 => break,
                1 if *byte == close => return Ok(Some(index + 1)),
                _ if *byte == close => unclosed -= 1,
                _ => unclosed += usize::from(*byte == open),
            }
        }
        Ok(None)
    }
}

/// The first `x`, `%x` or `[set]`, and what follows it.
fn split_class(pattern: &[u8]) -> Result<(&[u8], &[u8]), Stop> {
    let width = |at: usize| pattern.get(at).map(|byte| 1 + usize::from(*byte == b'%')).ok_or(Stop::Malformed);
    let mut length = width(0)?;
    if pattern.starts_with(b"[") {
        length += usize::from(pattern.starts_with(b"[^"));
        // The first member may be `]`.
        length += width(length)?;
        while pattern.get(length) != Some(&b']') {
            length += width(length)?;
        }
        length += 1;
    }
    pattern.split_at_checked(length).ok_or(Stop::Malformed)
}

fn is_in(class: &[u8], byte: u8) -> bool {
    match class {
        b"." => true,
        [b'%', letter] => is_named(*letter, byte),
        [b'[', b'^', members @ .., b']'] => !is_member(members, byte),
        [b'[', members @ .., b']'] => is_member(members, byte),
        _ => class == [byte],
    }
}

fn is_member(mut members: &[u8], byte: u8) -> bool {
    loop {
        let (found, rest) = match members {
            [] => return false,
            [b'%', letter, rest @ ..] => (is_named(*letter, byte), rest),
            [low, b'-', high, rest @ ..] => ((*low..=*high).contains(&byte), rest),
            [one, rest @ ..] => (*one == byte, rest),
        };
        if found {
            return true;
        }
        members = rest;
    }
}

fn is_named(letter: u8, byte: u8) -> bool {
    let is_so = match letter.to_ascii_lowercase() {
        b'a' => byte.is_ascii_alphabetic(),
        b'c' => byte.is_ascii_control(),
        b'd' => byte.is_ascii_digit(),
        b'g' => byte.is_ascii_graphic(),
        b'l' => byte.is_ascii_lowercase(),
        b'p' => byte.is_ascii_punctuation(),
        b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
        b'u' => byte.is_ascii_uppercase(),
        b'w' => byte.is_ascii_alphanumeric(),
        b'x' => byte.is_ascii_hexdigit(),
        b'z' => byte == 0,
        _ => return letter == byte,
    };
    is_so != letter.is_ascii_uppercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn the_rehearsal_finds_what_lua_finds(
            subject in "[ab1 <>]{0,8}",
            pattern in r"(([ab.]|%[adSW]|\[\^?[]a]?(a-b|%d)\])[-*+?]?|\(a?b\*\)|%b<>|%f\[a\]|%1|[$%(\[]){0,4}",
        ) {
            let lua = mlua::Lua::new();
            // Without the anchor, a pattern with no special character is not treated as one.
            let find = lua.load("local subject, pattern = ... return (select(2, subject:find('^' .. pattern)))");
            let mut search = Search { subject: subject.as_bytes(), captures: Vec::new(), steps: 0, is_late: &|| false };
            let rehearsed = search.from(0, pattern.as_bytes(), 0).ok();
            if let Ok(end) = find.call::<Option<usize>>((&*subject, &*pattern)) {
                assert_eq!(rehearsed, Some(end));
            }
        }
    }
}

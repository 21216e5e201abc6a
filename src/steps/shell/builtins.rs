//! The shell's own commands, as far as they change variables or the way through a script.

use super::conditions::test;
use super::expand::name_length;
use super::flow::Ending;
use super::syntax::{ShellWord, parse};
use super::tokens::{Token, Tokens};
use super::variables::{Content, ShellText, WORDS, is_known};
use super::{Event, Shell};

/// `NAME=…`, `NAME+=…` or `NAME[…]=…`: the name, what follows it, and the value.
pub fn assignment(word: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = word.split_at(name_length(word));
    let (how, value) = rest.split_once('=').filter(|_| !name.is_empty())?;
    (matches!(how, "" | "+") || how.starts_with('[')).then_some((name, how, value))
}

impl Shell<'_> {
    /// The word is as it was written.
    pub fn assignment_of(&mut self, name: &str, how: &str, value: &str) -> Content {
        let content = |shell: &mut Self| {
            let old = if how == "+" { shell.get(name) } else { Content::Unset };
            match (old, value.strip_prefix('(')) {
                _ if how.starts_with('[') => Content::UNKNOWN,
                (old, Some(list)) => shell.list(old, list),
                (Content::Unset, None) => Content::Text(shell.text(value)),
                (Content::Text(old), None) if old.len() < 1 << 16 => Content::Text(old + &shell.text(value)),
                _ => Content::UNKNOWN,
            }
        };
        let mut ways = self.each_way(content);
        if ways.len() == 1 { ways.remove(0) } else { Content::one_of(ways) }
    }

    fn list(&mut self, old: Content, written: &str) -> Content {
        let word = |(token, _)| {
            if let Token::Word(word) = token { Some(ShellWord::from_utf8_lossy(word)) } else { None }
        };
        let words: Vec<_> = Tokens::new(written.as_bytes()).filter_map(word).collect();
        let old = match old {
            _ if words.iter().any(|word| word.starts_with('[')) => return Content::UNKNOWN,
            Content::Unset | Content::Absent => Vec::new(),
            Content::List(items) => items.to_vec(),
            _ => vec![WORDS.into()],
        };
        self.spend((old.len() + words.len()) / 8);
        Content::List(old.into_iter().chain(self.words(&words)).collect())
    }

    /// `export`, `local` and the like, with their words as they were written.
    pub fn declare(&mut self, command: &str, words: &[ShellWord]) {
        let has = |letters: &[char]| words.iter().any(|word| word.starts_with('-') && word.contains(letters));
        if has(&['f', 'F', 'p']) {
            return;
        }
        let is_local = !matches!(command, "export" | "readonly") && !self.locals.is_empty() && !has(&['g']);
        // Such a variable does not hold what is assigned to it.
        let is_odd = command != "export" && has(&['A', 'n', 'l', 'u']);
        let (is_integer, exports) = (has(&['i']), (command == "export" || has(&['x'])).then(|| !has(&['n'])));
        for word in words.iter().filter(|word| !word.starts_with('-')) {
            let expanded;
            let (name, content) = match assignment(word) {
                Some((name, _, _)) if is_odd => (name, Some(Content::UNKNOWN)),
                Some((name, "", sum)) if is_integer => {
                    (name, Some(self.assignment_of(name, "", &format!("$(({sum}))"))))
                }
                Some((name, how, value)) => (name, Some(self.assignment_of(name, how, value))),
                None => {
                    expanded = self.text(word);
                    let (name, value) =
                        expanded.split_once('=').map_or((&*expanded, None), |(a, b)| (a, Some(b)));
                    (
                        name,
                        value.map(|value| Content::Text(value.into())).or(is_local.then_some(Content::Unset)),
                    )
                }
            };
            if !is_known(name) {
                self.has_sourced = true;
                continue;
            }
            if is_local {
                self.make_local(name);
            }
            content.into_iter().for_each(|content| self.set(name, content));
            exports.into_iter().for_each(|exports| self.export(name, exports));
        }
    }

    /// `None` if it is no command of the shell's.
    pub fn builtin(&mut self, name: &str, args: &[ShellText]) -> Option<Ending> {
        let names = || args.iter().filter(|word| !word.starts_with('-'));
        match name {
            ":" | "true" => return Some(Ending::Done(Some(true))),
            "false" => return Some(Ending::Done(Some(false))),
            "exit" => return Some(Ending::Exit),
            "return" => return Some(Ending::Return),
            "break" => return Some(Ending::Break),
            "continue" => return Some(Ending::Continue),
            "test" => return Some(Ending::Done(test(args))),
            "[" => return Some(Ending::Done(test(args.split_last()?.1))),
            "eval" => return Some(self.eval(&args.join(" "))),
            "cd" | "pushd" | "popd" | "module" | "ml" => return Some(Ending::Routine),
            "source" | "." => self.has_sourced = true,
            "wait" => self.events.push(Event::Wait { all: args.is_empty() }),
            "unset" if args.first().is_some_and(|word| word == "-f") => {}
            "unset" => {
                for name in names() {
                    self.has_lost_track |= !is_known(name);
                    let (name, index) = name.split_at(name_length(name));
                    self.set(name, if index.is_empty() { Content::Unset } else { Content::UNKNOWN });
                }
            }
            "read" | "mapfile" | "readarray" | "getopts" => {
                names().for_each(|name| self.set(name, Content::UNKNOWN));
            }
            "printf" if args.first()? == "-v" => self.set(args.get(1)?, Content::UNKNOWN),
            "let" => args.iter().for_each(|sum| _ = self.calculate(sum)),
            "shift" => {
                let count = args.first().map_or(Some(1), |count| count.parse().ok());
                let rest = match (self.get("@"), count) {
                    (Content::List(all), Some(count)) => all
                        .split_at_checked(count)
                        .filter(|(gone, _)| !gone.concat().contains(WORDS))
                        .map(|(_, rest)| rest.into()),
                    _ => None,
                };
                self.set("@", rest.map_or(Content::UNKNOWN, Content::List));
            }
            "set" => match args.split_first()? {
                (first, rest) if first == "--" => self.set("@", Content::List(rest.into())),
                (first, _) if !first.starts_with(['-', '+']) => self.set("@", Content::List(args.into())),
                (first, rest) if first.contains('a') || rest.iter().any(|word| word == "allexport") => {
                    self.exports_all = first.starts_with('-');
                }
                _ => {}
            },
            _ => return None,
        }
        Some(Ending::UNKNOWN)
    }

    pub fn eval(&mut self, script: &str) -> Ending {
        self.has_sourced |= !is_known(script);
        self.spend(script.len() / 8);
        // Read again, even what was one word may fall apart.
        self.run_text(&parse(script.replace('\0', WORDS).as_bytes()))
    }
}

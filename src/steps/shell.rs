//! What a shell script does that bears on its steps, in the order written.

use std::ops::Range;

use super::words::{EXPANSION, Token, Tokens, Word};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Event {
    Run(Run),
    /// A variable is exported or, with `None`, unset.
    Set(String, Option<String>),
    /// `wait`, for all background commands or only for some.
    Wait {
        all: bool,
    },
    Enter(Block),
    Leave,
}

/// Lines that may run any number of times.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Block {
    Branch,
    Loop,
    Function,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Run {
    pub span: Range<usize>,
    /// The words after `srun`; `None` where another command starts it.
    pub args: Option<Vec<String>>,
    /// Variables set for it alone.
    pub env: Vec<(String, String)>,
    pub background: bool,
}

/// A construct that has begun and not ended.
struct Open {
    /// The word that ends it.
    end: &'static str,
    is_block: bool,
    /// The first event of the list of commands that it is part of.
    list_start: usize,
}

#[derive(Default)]
struct Reader {
    events: Vec<Event>,
    open: Vec<Open>,
    list_start: usize,
    /// The next group is a function's body.
    function_follows: bool,
    /// The command follows `&&` or `||`, so may not run.
    joined: bool,
}

pub(super) fn is_shell(script: &[u8]) -> bool {
    let first = script.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let mut names = first.split(|&byte| byte == b'/' || byte.is_ascii_whitespace());
    names.any(|name| ["sh", "bash", "dash", "ksh", "zsh"].iter().any(|shell| shell.as_bytes() == name))
}

/// Stops reading once there are `most` events.
pub(super) fn events(script: &[u8], most: usize) -> Vec<Event> {
    let mut reader = Reader::default();
    let mut command: Vec<(Word<'_>, Range<usize>)> = Vec::new();
    for (token, span) in Tokens::new(script).chain([(Token::End, 0..0)]) {
        if let Token::Word(word) = token {
            if !(command.is_empty() && reader.keyword(&word)) && command.len() < most {
                command.push((word, span));
            }
            continue;
        }
        let named = !command.is_empty();
        reader.command(&command, script);
        command.clear();
        match token {
            Token::Background => reader.background(),
            Token::Open if named => reader.function_follows = true,
            Token::Open => reader.group(")"),
            Token::Close => reader.close(b")"),
            // A line may end in `&&` and go on below.
            Token::End if named || !reader.joined => reader.list_start = reader.events.len(),
            _ => {}
        }
        reader.joined = matches!(token, Token::Join) || (reader.joined && !named);
        if reader.events.len() >= most {
            break;
        }
    }
    reader.events
}

impl Reader {
    fn begin(&mut self, end: &'static str, block: Option<Block>) {
        self.open.push(Open { end, is_block: block.is_some(), list_start: self.list_start });
        self.events.extend(block.map(Event::Enter));
        self.list_start = self.events.len();
    }

    fn group(&mut self, end: &'static str) {
        let block = match std::mem::take(&mut self.function_follows) {
            true => Some(Block::Function),
            false => self.joined.then_some(Block::Branch),
        };
        self.begin(end, block);
    }

    fn close(&mut self, end: &[u8]) {
        if let Some(open) = self.open.pop_if(|open| open.end.as_bytes() == end && !self.function_follows) {
            self.events.extend(open.is_block.then_some(Event::Leave));
            self.list_start = open.list_start;
        } else if self.open.last().is_some_and(|open| open.end == "esac") {
            self.next_branch();
        }
    }

    fn next_branch(&mut self) {
        self.events.extend([Event::Leave, Event::Enter(Block::Branch)]);
    }

    /// Whether the word, at the start of a command, is the shell's own and no part of that command.
    fn keyword(&mut self, word: &[u8]) -> bool {
        match word {
            b"if" => self.begin("fi", Some(Block::Branch)),
            b"while" | b"until" => self.begin("done", Some(Block::Loop)),
            b"for" | b"select" | b"case" => {
                let (end, block) =
                    if word == b"case" { ("esac", Block::Branch) } else { ("done", Block::Loop) };
                self.begin(end, Some(block));
                return false;
            }
            b"else" | b"elif" => self.next_branch(),
            b"{" => self.group("}"),
            b"fi" | b"done" | b"esac" | b"}" => self.close(word),
            b"function" => self.function_follows = true,
            b"then" | b"do" => {}
            // The name in `function name {`.
            _ => return self.function_follows,
        }
        true
    }

    /// `&` sends a whole list to the background. Several steps in it take turns that cannot be foreseen.
    fn background(&mut self) {
        let list = self.events.iter_mut().skip(self.list_start);
        let mut runs: Vec<_> =
            list.filter_map(|event| if let Event::Run(run) = event { Some(run) } else { None }).collect();
        let several = runs.len() > 1;
        for run in &mut runs {
            run.background = true;
            run.args.take_if(|_| several);
        }
        self.list_start = self.events.len();
    }

    fn set(&mut self, name: &[u8], value: Option<&[u8]>) {
        let unsets_any = name.contains(&(EXPANSION as u8)) && value.is_none();
        if name.starts_with(b"SLURM_") || name.starts_with(b"SRUN_") || unsets_any {
            let value = if self.joined { Some(EXPANSION.into()) } else { value.map(text) };
            self.events.push(Event::Set(text(name), value));
        }
    }

    fn command(&mut self, words: &[(Word<'_>, Range<usize>)], script: &[u8]) {
        let (Some((_, first)), Some((_, last))) = (words.first(), words.last()) else { return };
        let span = first.start..last.end;
        let words = words.iter().map(|(word, _)| &**word);
        let before = words.clone().take_while(|word| assignment(word).is_some() || is_wrapper(word)).count();
        let (settings, mut rest) =
            (words.clone().take(before).filter_map(assignment), words.clone().skip(before));
        let name = rest.next();
        match name {
            Some(name) if is_srun(name) => {
                let env = settings.map(|(name, value)| (text(name), text(value))).collect();
                let args = Some(rest.map(text).collect());
                return self.events.push(Event::Run(Run { span, args, env, background: false }));
            }
            Some(b"wait") => self.events.push(Event::Wait { all: rest.next().is_none() && !self.joined }),
            Some(b"unset") => rest.for_each(|name| self.set(name, None)),
            Some(b"export") => {
                rest.filter_map(assignment).for_each(|(name, value)| self.set(name, Some(value)))
            }
            // Whether this reaches srun depends on whether the variable was exported before.
            None => settings.for_each(|(name, _)| self.set(name, Some(&[EXPANSION as u8]))),
            Some(_) => {}
        }
        let mut parts = words.flat_map(|word| word.split(|byte| matches!(byte, b' ' | b'=')));
        if substitutes_srun(&script[span.clone()]) || (!name.is_some_and(only_talks) && parts.any(is_srun)) {
            self.events.push(Event::Run(Run { span, args: None, env: Vec::new(), background: false }));
        }
    }
}

fn text(word: &[u8]) -> String {
    String::from_utf8_lossy(word).into_owned()
}

pub(super) fn is_srun(word: &[u8]) -> bool {
    word == b"srun" || word.ends_with(b"/srun")
}

/// A command that runs the rest of its line as it stands.
pub(super) fn is_wrapper(word: &[u8]) -> bool {
    matches!(word, b"time" | b"exec" | b"command" | b"env" | b"nohup" | b"!")
}

/// A command for which `srun` is only a word; `-v` is what follows `command`.
fn only_talks(word: &[u8]) -> bool {
    matches!(word, b"echo" | b"printf" | b"which" | b"type" | b"man" | b"grep" | b"pgrep" | b"pkill" | b"-v")
}

/// `$(srun ...)`, or the same in backquotes.
fn substitutes_srun(command: &[u8]) -> bool {
    let opens = |at: usize| [&b"$(srun "[..], b"`srun "].iter().any(|start| command[at..].starts_with(start));
    memchr::memchr2_iter(b'$', b'`', command).any(opens)
}

pub(super) fn assignment(word: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = word.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    let (name, rest) = word.split_at(length);
    Some((name, rest.strip_prefix(b"=").filter(|_| length > 0)?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// One mark for each event: `run` and its words, `?` where they are not known, `&` for the background.
    fn outline(script: &str) -> String {
        let mark = |event| match event {
            Event::Run(run) => {
                let args = run.args.map_or("?".to_owned(), |args| args.join(",").replace(EXPANSION, "$"));
                format!("run({args}){}", if run.background { "&" } else { "" })
            }
            Event::Set(name, value) => {
                format!("{name}={}", value.unwrap_or_default().replace(EXPANSION, "$"))
            }
            Event::Wait { all } => if all { "wait" } else { "wait?" }.to_owned(),
            Event::Enter(block) => format!("<{block:?}"),
            Event::Leave => ">".to_owned(),
        };
        events(script.as_bytes(), 100).into_iter().map(mark).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn follows_the_usual_ways_of_writing_steps() {
        let cases = [
            ("srun -n 2 \\\n  'a b' > out 2>&1 # srun", "run(-n,2,a b)"),
            ("time /usr/bin/srun a | tee log &\nwait", "run(a)& wait"),
            ("cd x && srun a &>log & wait $!", "run(a)& wait?"),
            ("(srun a; srun b) &", "run(?)& run(?)&"),
            ("{ cd x; srun a; } &", "run(a)&"),
            ("srun -n \"$N\" ${X:-a b} $(id -u)", "run(-n,$,$,$)"),
            ("for i in 1 2; do srun a & done; wait", "<Loop run(a)& > wait"),
            ("for ((i=0; i<2; i++)); do\nsrun a\ndone", "<Loop run(a) >"),
            ("if x; then srun a; else srun b; fi", "<Branch run(a) > <Branch run(b) >"),
            ("case $x in\na|b) srun a;;\nesac", "<Branch > <Branch run(a) >"),
            ("f() {\nsrun a\n}\nfunction g { srun b; }", "<Function run(a) > <Function run(b) >"),
            ("cat <<'END'\nsrun a\nEND\nsrun b", "run(b)"),
            ("echo srun a; command -v srun; list=(a b)", ""),
            ("parallel srun a ::: 1; x=$(srun b)", "run(?) run(?)"),
            ("export SLURM_A=1 B=2; unset SLURM_C; x && unset SLURM_D", "SLURM_A=1 SLURM_C= SLURM_D=$"),
        ];
        for (script, expected) in cases {
            assert_eq!(outline(script), expected, "{script}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_gives_steps_in_order(script in "(srun |if |fi|done|for |case |function |<<|[ \n;&|(){}<>'\"`$\\\\=#2aé]){0,30}") {
            let starts = events(script.as_bytes(), 100).into_iter().filter_map(|event| match event {
                Event::Run(run) => Some(run.span.start),
                _ => None,
            });
            prop_assert!(starts.chain([script.len()]).is_sorted());
        }
    }
}

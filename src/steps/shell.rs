//! What a shell script does that bears on its steps, in the order written.

use std::ops::Range;

use memchr::memmem;

use super::words::{EXPANSION, Token, Tokens};

/// Commands that run the rest of their line as it stands.
const WRAPPERS: [&str; 6] = ["time", "exec", "command", "env", "nohup", "!"];
/// Commands for which `srun` is only a word; `-v` is what follows `command`.
const TALKERS: [&str; 9] = ["echo", "printf", "which", "type", "man", "grep", "pgrep", "pkill", "-v"];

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
    let mut command: Vec<(String, Range<usize>)> = Vec::new();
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
            Token::Close => reader.close(")"),
            // A line may end in `&&` and go on below.
            Token::End if named || !reader.joined => reader.list_start = reader.events.len(),
            _ => {}
        }
        reader.joined = token == Token::Join || (reader.joined && !named);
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

    fn close(&mut self, end: &str) {
        if let Some(open) = self.open.pop_if(|open| open.end == end && !self.function_follows) {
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
    fn keyword(&mut self, word: &str) -> bool {
        match word {
            "if" => self.begin("fi", Some(Block::Branch)),
            "while" | "until" => self.begin("done", Some(Block::Loop)),
            "for" | "select" | "case" => {
                let (end, block) =
                    if word == "case" { ("esac", Block::Branch) } else { ("done", Block::Loop) };
                self.begin(end, Some(block));
                return false;
            }
            "else" | "elif" => self.next_branch(),
            "{" => self.group("}"),
            "fi" | "done" | "esac" | "}" => self.close(word),
            "function" => self.function_follows = true,
            "then" | "do" => {}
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

    fn set(&mut self, name: &str, value: Option<&str>) {
        if name.starts_with("SLURM_")
            || name.starts_with("SRUN_")
            || (name.contains(EXPANSION) && value.is_none())
        {
            let value = if self.joined { Some(EXPANSION.into()) } else { value.map(str::to_owned) };
            self.events.push(Event::Set(name.to_owned(), value));
        }
    }

    fn command(&mut self, words: &[(String, Range<usize>)], script: &[u8]) {
        let Some(span) = words.first().zip(words.last()).map(|(first, last)| first.1.start..last.1.end)
        else {
            return;
        };
        let texts = || words.iter().map(|(word, _)| word.as_str());
        let before = texts().take_while(|word| assignment(word).is_some() || WRAPPERS.contains(word)).count();
        let (settings, mut rest) = (texts().take(before).filter_map(assignment), texts().skip(before));
        match rest.next() {
            Some(name) if is_srun(name) => {
                let env = settings.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
                let args = Some(rest.map(str::to_owned).collect());
                self.events.push(Event::Run(Run { span, args, env, background: false }));
                return;
            }
            Some("wait") => self.events.push(Event::Wait { all: rest.next().is_none() && !self.joined }),
            Some("unset") => rest.for_each(|name| self.set(name, None)),
            Some("export") => {
                rest.filter_map(assignment).for_each(|(name, value)| self.set(name, Some(value)))
            }
            // Whether this reaches srun depends on whether the variable was exported before.
            None => settings.for_each(|(name, _)| self.set(name, Some("\0"))),
            Some(_) => {}
        }
        let talks = texts().nth(before).is_some_and(|name| TALKERS.contains(&name));
        let substituted = ["$(srun ", "`srun "]
            .iter()
            .any(|start| memmem::find(&script[span.clone()], start.as_bytes()).is_some());
        let held = |word: &str| word.split([' ', '=']).any(is_srun);
        if substituted || (!talks && texts().any(held)) {
            self.events.push(Event::Run(Run { span, args: None, env: Vec::new(), background: false }));
        }
    }
}

fn is_srun(word: &str) -> bool {
    word == "srun" || word.ends_with("/srun")
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    word.split_once('=').filter(|(name, _)| is_name(name))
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

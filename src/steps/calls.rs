//! Whether a script may start steps that sfit cannot see, by calling another script.

use std::ops::Range;

use smallvec::SmallVec;

use super::shell::tokens::{Token, Tokens, without_quotes};
use super::shell::{is_shell, is_srun};

/// Commands that run nothing else. Any other name may be a script's.
#[rustfmt::skip]
const PLAIN: &[&str] = &[
    ":", "[", "[[", "awk", "basename", "cat", "cd", "cp", "cut", "date", "declare", "df", "dirname", "du",
    "echo", "exit", "export", "false", "for", "free", "grep", "head", "hostname", "id", "local", "ls",
    "lscpu", "ml", "mkdir", "module", "mv", "nproc", "nvidia-smi", "printenv", "printf", "pwd", "read", "rm",
    "sed", "seq", "set", "shift", "sleep", "sort", "tail", "tar", "tee", "test", "touch", "tr", "true",
    "ulimit", "umask", "uname", "unset", "wait", "wc", "which", "whoami",
];
/// The command, if any, follows these.
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "if", "then", "else", "elif", "fi", "while", "until", "do", "done", "{", "}", "time", "exec", "command",
    "env", "nohup", "!",
];

fn is_in(list: &[&str], word: &[u8]) -> bool {
    list.iter().any(|known| known.as_bytes() == word)
}

pub(super) fn is_plain(name: &[u8]) -> bool {
    is_in(PLAIN, name)
}

pub fn calls_other_scripts(script: &[u8]) -> bool {
    !is_shell(script)
        || substituted(script).any(|name| !is_plain(name))
        || commands(script).any(|(words, ..)| match words.split_first() {
            Some((name, args)) if is_srun(name) => args.iter().any(|word| may_start_steps(word)),
            other => !other.is_some_and(|(name, _)| is_plain(name)),
        })
}

/// A step's program is judged with the step, unless it is a shell that may start more.
pub(super) fn may_start_steps(word: &[u8]) -> bool {
    // Every shell's name ends in `sh`.
    if !word.contains(&b'h') {
        return false;
    }
    let word: SmallVec<[u8; 64]> = without_quotes(word).collect();
    is_shell(&word) || word.ends_with(b".sh")
}

/// Each command as it is written, from its name on: its words, their place, and whether `&` follows.
pub(super) fn commands(script: &[u8]) -> impl Iterator<Item = (SmallVec<[&[u8]; 8]>, Range<usize>, bool)> {
    let is_assignment = |word: &[u8]| {
        let length = word.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
        length > 0 && word.get(length) == Some(&b'=')
    };
    let mut tokens = Tokens::new(script);
    std::iter::from_fn(move || {
        let (mut words, mut span) = (SmallVec::<[_; 8]>::new(), 0..0);
        for (token, at) in tokens.by_ref() {
            match token {
                Token::Word(word) if words.is_empty() && (is_in(KEYWORDS, word) || is_assignment(word)) => {}
                Token::Word(word) | Token::Arithmetic(word) => {
                    span = if words.is_empty() { at } else { span.start..at.end };
                    words.push(word);
                }
                Token::Redirection(_) => {}
                _ if words.is_empty() => {}
                _ => return Some((words, span, token == Token::Background)),
            }
        }
        (!words.is_empty()).then_some((words, span, false))
    })
}

/// The first word of each `$(…)`, and of each pair of backquotes.
fn substituted(script: &[u8]) -> impl Iterator<Item = &[u8]> {
    let brackets = memchr::memmem::find_iter(script, b"$(").map(|at| &script[at + 2..]);
    let quotes = memchr::memchr_iter(b'`', script).step_by(2).map(|at| &script[at + 1..]);
    let commands = brackets.filter(|rest| !rest.starts_with(b"(")).chain(quotes);
    commands.filter_map(|rest| rest[..rest.len().min(32)].split(|byte| b" )`".contains(byte)).next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_well_known_commands_and_steps_are_taken_to_call_nothing() {
        let calls = |body: &str| calls_other_scripts(format!("#!/bin/bash\n{body}\n").as_bytes());
        for body in [
            "",
            "N=$((2 * 2)); echo $(date)",
            "module load gcc\ntime srun -n 2 ./a.out",
            "if true; then cd x; fi",
        ] {
            assert!(!calls(body), "{body}");
        }
        for body in
            ["./run", ". env.sh", "bash x", "python x.py", "$CMD", "srun x.sh", "x=$(./y)", "true && go"]
        {
            assert!(calls(body), "{body}");
        }
        assert!(calls_other_scripts(b"#!/usr/bin/env python3\n"));
    }
}

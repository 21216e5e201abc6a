//! Whether a script may start steps that sfit cannot see, by calling another script.

use super::shell::{assignment, is_shell, is_srun, is_wrapper};
use super::words::{Token, Tokens};

/// Commands that run nothing else. Any other name may be a script's.
const PLAIN: &str = ": [ [[ awk basename cat cd cp cut date declare df dirname du echo exit export false for free \
    grep head hostname id local ls lscpu ml mkdir module mv nproc nvidia-smi printenv printf pwd read rm sed seq set \
    shift sleep sort tail tar tee test touch tr true ulimit umask uname unset wait wc which whoami";
/// The command, if any, follows these.
const KEYWORDS: &str = "if then else elif fi while until do done { }";

fn is_in(list: &str, word: &[u8]) -> bool {
    list.split(' ').any(|known| known.as_bytes() == word)
}

pub fn calls_other_scripts(script: &[u8]) -> bool {
    if !is_shell(script) || substituted(script).any(|name| !is_in(PLAIN, name)) {
        return true;
    }
    let mut name = None;
    Tokens::new(script).any(|(token, _)| match (token, &name) {
        (Token::Word(word), None) => {
            let is_name = !(is_in(KEYWORDS, &word) || is_wrapper(&word) || assignment(&word).is_some());
            let is_other = is_name && !is_in(PLAIN, &word) && !is_srun(&word);
            name = is_name.then_some(word);
            is_other
        }
        // A step's program is judged with the step, unless it is a shell that may start more.
        (Token::Word(word), Some(name)) => is_srun(name) && (is_shell(&word) || word.ends_with(b".sh")),
        _ => {
            name = None;
            false
        }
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

//! Well-known mistakes in a `job_submit.lua` that show in its text, and that no request would make it fail on.

use std::collections::BTreeMap;

use super::Doctor;
use crate::job::JobDesc;
use crate::job_submit::fields::{self, FieldType, JOB_DESC};
use crate::job_submit::{Host, Value, Width};
use crate::predict::script_line;
use crate::report::{Code, Diagnostic};
use crate::sandbox::LuaPlace;
use crate::sandbox::tokens::{Kind, LuaToken, text_at, tokens};
use crate::slurm::Release;

/// Any user can put any text in these.
const FREE_TEXT: [&str; 17] = [
    "account",
    "comment",
    "dependency",
    "extra",
    "features",
    "licenses",
    "mail_user",
    "name",
    "partition",
    "qos",
    "reservation",
    "script",
    "std_err",
    "std_in",
    "std_out",
    "wckey",
    "work_dir",
];
const NO_VALS: [(&str, &str, Width); 3] =
    [("NO_VAL16", "65534", Width::U16), ("NO_VAL", "4294967294", Width::U32), ("NO_VAL64", "", Width::U64)];

impl Doctor<'_> {
    pub(super) fn misuses(&mut self, host: &Host) {
        let source = host.script();
        for ((line, _), finding) in find(&source.text, host.release()) {
            self.report_of_site(
                finding.at(script_line(host, Some(&LuaPlace { file: source.path.clone(), line }))),
            );
        }
    }
}

/// One for each line and kind.
pub fn find(source: &[u8], release: &Release) -> BTreeMap<(usize, Code), Diagnostic> {
    let text = ScriptText::new(source, release);
    let finding = |at| {
        let found = text.unset_test(at).or_else(|| text.memory_sum(at)).or_else(|| text.unsafe_call(at))?;
        Some(((text.line(at), found.code), found))
    };
    (0..text.tokens.len()).filter_map(finding).collect()
}

struct ScriptText<'a> {
    source: &'a [u8],
    tokens: Vec<LuaToken<'a>>,
    /// What it calls the job that it is given.
    job_names: Vec<&'a [u8]>,
    release: &'a Release,
}

impl<'a> ScriptText<'a> {
    fn new(source: &'a [u8], release: &'a Release) -> Self {
        let tokens = tokens(source);
        let entries =
            tokens.windows(3).filter(|words| words[0].text == b"slurm_job_submit" && words[1].text == b"(");
        let job_names = entries.map(|words| words[2].text).chain([&b"job_desc"[..]]).collect();
        Self { source, tokens, job_names, release }
    }

    fn word(&self, at: usize) -> &'a str {
        str::from_utf8(text_at(&self.tokens, at)).unwrap_or_default()
    }

    fn line(&self, at: usize) -> usize {
        memchr::memchr_iter(b'\n', &self.source[..self.tokens[at].start]).count() + 1
    }

    /// The field of the job, if `job.field` begins here.
    fn field(&self, at: usize) -> Option<&'a str> {
        let is_job =
            self.job_names.contains(&text_at(&self.tokens, at)) && self.word(at.wrapping_sub(1)) != ".";
        (is_job && self.word(at + 1) == ".").then(|| self.word(at + 2))
    }

    /// What a field is compared with for equality here: `nil` for `not`, and a constant without `slurm.`.
    fn compared_with(&self, at: usize) -> Option<&'a str> {
        match [3, 4, 6].map(|ahead| self.word(at + ahead)) {
            ["==" | "~=", "slurm", name] | ["==" | "~=", name, _] => Some(name),
            _ => (self.word(at.wrapping_sub(1)) == "not").then_some("nil"),
        }
    }

    /// A test for "not given" that is never true.
    fn unset_test(&self, at: usize) -> Option<Diagnostic> {
        let name = self.field(at)?;
        let (field, tested) =
            (fields::find(JOB_DESC, name.as_bytes(), self.release)?, self.compared_with(at)?);
        let (FieldType::Number(width), Value::Number(_)) = (field.shape, field.get(&JobDesc::default()))
        else {
            return None;
        };
        let (right, digits, _) = NO_VALS.into_iter().find(|it| it.2 == width)?;
        let is_wrong =
            tested == "nil" || NO_VALS.iter().any(|it| it.2 != width && (it.0 == tested || it.1 == tested));
        // A script that serves several releases tests for both.
        let is_right_test = |near: usize| {
            self.field(near) == Some(name)
                && self
                    .compared_with(near)
                    .is_some_and(|it| it != "nil" && (tested == "nil" || it == right || it == digits))
        };
        if !is_wrong || (at.saturating_sub(16)..at + 16).any(is_right_test) {
            return None;
        }
        let message =
            format!("`{name}` is never {tested}, so this test cannot tell whether the user gave it");
        Some(
            Diagnostic::new(Code::ScriptTestNeverTrue, message)
                .help(format!("compare it with `slurm.{right}`, which is its value when it is not set")),
        )
    }

    fn memory_sum(&self, at: usize) -> Option<Diagnostic> {
        self.field(at).filter(|name| *name == "pn_min_memory")?;
        let is_sum = |word| ["<", ">", "<=", ">=", "+", "-", "*", "/", "//"].contains(&word);
        let knows_flag = || {
            self.tokens.iter().any(|it| {
                it.text == b"MEM_PER_CPU"
                    || it.text.starts_with(b"0x8000000000")
                    || it.text.starts_with(b"922337203685")
            })
        };
        (is_sum(self.word(at + 3)) || is_sum(self.word(at.wrapping_sub(1))))
            .then_some(())
            .filter(|()| !knows_flag())?;
        let message = "`pn_min_memory` is not always MiB: it is about 9e18 with `--mem-per-cpu`, and 2e19 if the job asks for no memory";
        Some(
            Diagnostic::new(Code::ScriptMisreadsMemory, message)
                .help("use `min_mem_per_node` and `min_mem_per_cpu`, which are MiB or nil"),
        )
    }

    /// A user's text in a shell command, or in what a log function takes for its format.
    fn unsafe_call(&self, at: usize) -> Option<Diagnostic> {
        let is_shell = match [0, 1, 2, 3].map(|ahead| self.word(at + ahead)) {
            ["os", ".", "execute", "("] | ["io", ".", "popen", "("] => true,
            ["slurm", ".", name, "("] if name.starts_with("log_") => false,
            _ => return None,
        };
        let name = self.free_text_in(at + 4, is_shell, 2)?;
        Some(match is_shell {
            true => Diagnostic::new(
                Code::ScriptRunsUsersText,
                format!("the job's `{name}` reaches a shell, so any user can run a command as SlurmUser"),
            )
            .help("check it first, as with `:match(\"^[%w_-]+$\")`, and use what that returns"),
            false => Diagnostic::new(
                Code::ScriptFormatsUsersText,
                format!("the job's `{name}` is part of a format, so a `%` in it makes the script crash"),
            )
            .help("pass it as an argument, as in `slurm.log_user(\"%s\", text)`"),
        })
    }

    /// A field of [`FREE_TEXT`] that the expression which begins here is made of, itself or through so many variables.
    fn free_text_in(&self, start: usize, with_formats: bool, variables: u32) -> Option<&'a str> {
        let mut depth = 0;
        for at in start..self.tokens.len() {
            let (word, before) = (self.word(at), self.word(at.wrapping_sub(1)));
            let is_operand = |at: usize| self.tokens[at].kind != Kind::Symbol || self.word(at) == ")";
            let is_next_statement = at > start
                && is_operand(at - 1)
                && self.tokens[at].kind == Kind::Name
                && ![word, before].contains(&"or");
            if depth == 0 && (matches!(word, ")" | "," | ";") || is_next_statement) {
                return None;
            }
            // Any other function may have made it harmless.
            let passes_on =
                matches!(before, "tostring" | "..") || before == "format" && with_formats || at == start;
            depth += match word {
                "(" | "[" if depth >= 0 && (word == "[" || !passes_on) => {
                    return self.after_brackets(at, with_formats, variables);
                }
                "(" => 1,
                ")" => -1,
                _ => 0,
            };
            let is_whole = |last: usize| !matches!(self.word(last + 1), ":" | "." | "(" | "[");
            if let Some(name) = self.field(at).filter(|name| FREE_TEXT.contains(name) && is_whole(at + 2)) {
                return Some(name);
            }
            if self.tokens[at].kind == Kind::Name && before != "." && is_whole(at) && variables > 0 {
                let assigned = (1..start).rev().find(|&it| {
                    self.word(it) == word && self.word(it + 1) == "=" && self.word(it - 1) != "."
                });
                if let Some(name) =
                    assigned.and_then(|it| self.free_text_in(it + 2, with_formats, variables - 1))
                {
                    return Some(name);
                }
            }
        }
        None
    }

    /// The same for what is joined on after the brackets that open here.
    fn after_brackets(&self, open: usize, with_formats: bool, variables: u32) -> Option<&'a str> {
        let mut depth = 0;
        let close = (open..self.tokens.len()).find(|&at| {
            depth +=
                i32::from(matches!(self.word(at), "(" | "[")) - i32::from(matches!(self.word(at), ")" | "]"));
            depth == 0
        })?;
        (self.word(close + 1) == "..").then(|| self.free_text_in(close + 2, with_formats, variables))?
    }
}

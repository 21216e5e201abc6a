//! Finds all that a site's scripts need from outside the sandbox.
//!
//! A script stops at its first need. So each need gets made-up answers at once, and the search goes on behind it.

mod file;

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use self::file::{at, table};
use super::script::run;
use crate::explore::{self, Probe};
use crate::job::User;
use crate::job_submit::{End, Host, Script};
use crate::model::Doubt;
use crate::sandbox::tokens::{Kind, tokens};
use crate::sandbox::{self, Coverage, LuaError, LuaFault, LuaFile, LuaPlace, StubNeed, quoted, spans};
use crate::site::Site;
use crate::slurm::Release;

const MOST_NEEDS: usize = 100;
/// A made-up answer is a failure, a number, or every word that the script knows.
const KINDS_OF_ANSWER: usize = 3;
/// Lua that takes any use of a module.
const ANYTHING: &str = "local any = {}
local function text(value) return value == any and '1' or value end
setmetatable(any, { __call = function() return any end, __concat = function(a, b) return text(a) .. text(b) end,
  __index = function(_, key) return type(key) == 'string' and any or nil end })\n";

#[derive(Debug, Default)]
pub struct MissingStubs {
    /// In the order in which they were met.
    found: Vec<(StubNeed, Option<LuaPlace>)>,
    /// What no entry is written for, each as a sentence.
    remarks: BTreeSet<String>,
}

impl MissingStubs {
    /// Fails if a script does not load, whatever it is told.
    pub fn of(
        site: &Site,
        release: &'static Release,
        scripts: &[Script],
        user: &User,
    ) -> Result<Self, LuaError> {
        let mut needs = Self::default();
        for script in scripts {
            let mut script = script.clone();
            let coverage = script.options.sandbox.coverage.get_or_insert_default().clone();
            script.options.sandbox.trusted = false;
            let mixes = vec![vec![0; needs.found.len()]];
            let mut survey = NeedSurvey {
                site,
                release,
                script,
                coverage,
                user,
                needs: &mut needs,
                mixes,
                hosts: Vec::new(),
            };
            survey.explore()?;
        }
        Ok(needs)
    }

    pub fn count(&self) -> usize {
        self.entries().count()
    }

    /// Without those that a wider one answers too.
    fn entries(&self) -> impl Iterator<Item = &(StubNeed, Option<LuaPlace>)> {
        self.found.iter().filter(|(need, _)| !self.found.iter().any(|(other, _)| is_wider(other, need)))
    }
}

struct NeedSurvey<'a> {
    site: &'a Site,
    release: &'static Release,
    script: Script,
    coverage: Coverage,
    user: &'a User,
    needs: &'a mut MissingStubs,
    /// Each has a kind of answer for each need so far.
    mixes: Vec<Vec<usize>>,
    /// One for each mix.
    hosts: Vec<Host<'a>>,
}

impl NeedSurvey<'_> {
    fn explore(&mut self) -> Result<(), LuaError> {
        let (site, coverage) = (self.site, self.coverage.clone());
        self.answer_needs();
        let ends = self.follow_all(&Probe::default());
        let failures = ends.into_iter().map(|end| match end {
            End::NotLoaded(failure) | End::Stopped(failure @ LuaError { fault: LuaFault::Stubs(_), .. }) => {
                Some(failure)
            }
            _ => None,
        });
        if let Some(failure) = failures.collect::<Option<Vec<_>>>().and_then(|mut all| all.pop()) {
            if self.needs.found.is_empty() {
                return Err(failure);
            }
            self.needs
                .remarks
                .insert(format!("It failed on made-up answers, so it may need more: {failure}"));
            return Ok(());
        }
        let mut turn = 0;
        explore::explore(&[site], &coverage, |probe| {
            let before = (coverage.breadth(), self.mixes.len());
            turn = (turn + 1) % self.mixes.len();
            let mut ends = vec![self.follow(probe, turn)];
            // A request that goes a new way is worth all the mixes.
            if hang(&ends[0]).is_none() && (coverage.breadth(), self.mixes.len()) != before {
                ends = self.follow_all(probe);
            }
            let Some(failure) = ends.last().and_then(hang) else { return ControlFlow::Continue(()) };
            self.needs.remarks.insert(format!("The search ended early, so it may need more: {failure}"));
            ControlFlow::Break(())
        });
        for (file, lines) in coverage.files() {
            let missed = sandbox::missed(&lines);
            let remark = format!(
                "These lines of {} did not run, and may need more: {}",
                file.display(),
                spans(&missed)
            );
            self.needs.remarks.extend((!missed.is_empty()).then_some(remark));
        }
        Ok(())
    }

    /// With each mix, also those that this adds, until the script hangs.
    fn follow_all(&mut self, probe: &Probe) -> Vec<End> {
        let mut ends = Vec::new();
        while ends.len() < self.mixes.len() && ends.last().and_then(hang).is_none() {
            ends.push(self.follow(probe, ends.len()));
        }
        ends
    }

    /// Runs a request again after each new need, until it has none.
    fn follow(&mut self, probe: &Probe, mix: usize) -> End {
        let name = probe.user(self.user).name.unwrap_or_default();
        // The search tries each of the script's strings as a user's name, a path as well.
        if name.contains('/') {
            return End::Admitted;
        }
        loop {
            let Some(run) = run(&self.hosts[mix], probe, self.user) else { return End::Admitted };
            let assumed = run.unchecked.iter().filter(|it| matches!(it, Doubt::ScriptWasTold(_)));
            let assumed = assumed.filter(|_| *probe == Probe::default());
            self.needs.remarks.extend(assumed.map(|doubt| format!("sfit had to assume {doubt}")));
            let End::Stopped(LuaError { fault: LuaFault::Outside { call, stub }, place }) = &run.end else {
                return run.end;
            };
            let Some(need) = stub.as_deref().map(|need| self.widened(need, &name)) else {
                let name = call.split('(').next().unwrap_or_default();
                self.needs.remarks.insert(format!("No stub can stand in for `{name}`{}", at(place.as_ref())));
                return run.end;
            };
            if self.needs.found.len() >= MOST_NEEDS
                || self.needs.found.iter().any(|(known, _)| *known == need)
            {
                return run.end;
            }
            self.needs.found.push((need, place.clone()));
            // This mix leads to the need, so it goes on with every kind of answer.
            let own = self.mixes[mix].clone();
            self.mixes.iter_mut().enumerate().for_each(|(at, kinds)| kinds.push(at % KINDS_OF_ANSWER));
            let others = (0..KINDS_OF_ANSWER).filter(|kind| *kind != mix % KINDS_OF_ANSWER);
            self.mixes.extend(others.map(|kind| [&own[..], &[kind]].concat()));
            self.answer_needs();
        }
    }

    /// Those in the strings of the Lua that has been loaded.
    fn words(&self) -> BTreeSet<String> {
        let mut words = BTreeSet::new();
        for source in self.coverage.sources() {
            for token in
                tokens(&source.text).iter().filter(|it| matches!(it.kind, Kind::Quoted | Kind::LongString))
            {
                words.extend(
                    pieces(&String::from_utf8_lossy(token.text)).filter(|it| is_word(it)).map(str::to_owned),
                );
            }
        }
        words
    }

    /// With a `*` for each word that came from the request and not from the script, as in `id -Gn *`.
    fn widened(&self, need: &StubNeed, user: &str) -> StubNeed {
        if !matches!(need.section.as_str(), "commands" | "files") {
            return need.clone();
        }
        let (words, mut key) = (self.words(), String::new());
        for piece in pieces(&need.key) {
            if !is_word(piece) || words.contains(piece) && !pieces(user).any(|own| own == piece) {
                key += piece;
            } else if let Some(star) = key.rfind('*').filter(|&star| !key[star..].contains(is_in_word)) {
                key.truncate(star + 1);
            } else {
                key.push('*');
            }
        }
        // A bare `*` would answer everything.
        if key.contains(is_in_word) { StubNeed { key, ..need.clone() } } else { need.clone() }
    }

    fn answer_needs(&mut self) {
        let words = Vec::from_iter(self.words());
        let (line, lines) = (quoted(&(words.join(" ") + "\n")), quoted(&(words.join("\n") + "\n")));
        let host = |mix: &Vec<usize>| {
            let entries = self.needs.found.iter().zip(mix).map(|((need, _), kind)| {
                let kinds: [&str; KINDS_OF_ANSWER] = match need.section.as_str() {
                    "commands" => ["{ status = 1 }", "'1\\n'", &line],
                    "files" => ["false", "'1\\n'", &lines],
                    "modules" => ["function() end", "function() return '1' end", "any"],
                    _ => ["false", "'1'", "'normal'"],
                };
                (need, kinds[*kind], String::new())
            });
            let mut options = self.script.options.clone();
            options.sandbox.stubs.push(LuaFile::new("stubs", &(ANYTHING.to_owned() + &table(entries))));
            Host::new(self.site, self.release, self.script.source.clone(), options)
        };
        self.hosts = self.mixes.iter().map(host).collect();
    }
}

fn hang(end: &End) -> Option<&LuaError> {
    let End::Stopped(failure) = end else { return None };
    matches!(failure.fault, LuaFault::Time { .. } | LuaFault::Memory { .. }).then_some(failure)
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric()
}

fn is_word(piece: &str) -> bool {
    piece.starts_with(is_in_word)
}

/// Its words, and what stands between them.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let kind = is_in_word(rest.chars().next()?);
        let piece;
        (piece, rest) = rest.split_at(rest.find(|letter| is_in_word(letter) != kind).unwrap_or(rest.len()));
        Some(piece)
    })
}

/// Whether a stub for the first would answer the second.
fn is_wider(wide: &StubNeed, need: &StubNeed) -> bool {
    let fits = || {
        let (start, others) = wide.key.split_once('*')?;
        let (middle, end) = others.rsplit_once('*').unwrap_or(("", others));
        let rest = need.key.strip_prefix(start)?.strip_suffix(end)?;
        middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
    };
    let has_member = wide.key == need.key && wide.member.is_some() && need.member.is_none();
    wide.section == need.section && (has_member || wide.key != need.key && fits().is_some())
}

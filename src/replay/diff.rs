//! What a change does, with no history: the requests are made up.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};
use std::ops::ControlFlow;

use serde::Serialize;
use similar::{Algorithm, DiffTag};

use super::blindness::Blindness;
use super::compare::Comparison;
use super::differences::JobDifference;
use super::summary::Effect;
use super::text::BOLD;
use crate::explore::{self, Probe, Sent};
use crate::job::User;
use crate::job_submit::{End, Run};
use crate::model::Doubt;
use crate::report::escape::visible;
use crate::report::words::{count, names};
use crate::request::Request;
use crate::sandbox::{self, Coverage, LuaError, LuaFault, LuaFile, spans};

/// Each costs a second.
const MOST_HANGS: u32 = 2;

#[derive(Debug, Default, Serialize)]
pub struct Diff {
    pub requests: u64,
    /// The worst first.
    pub changes: Vec<ShownDifference>,
    /// For each file, the lines that are new and that no request reached.
    pub unreached: BTreeMap<String, Vec<usize>>,
    #[serde(flatten)]
    pub blindness: Blindness,
}

/// One kind of difference, with the smallest request that shows it.
#[derive(Debug, Serialize)]
pub struct ShownDifference {
    effect: Effect,
    cause: String,
    requests: u64,
    request: String,
    outcome: String,
    /// Those in which jobs that start today would no longer start, for this cause.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    partitions: BTreeSet<String>,
}

/// What the requests so far have shown of one kind of difference.
struct Seen {
    requests: u64,
    smallest: Probe,
    outcome: String,
    partitions: BTreeSet<String>,
}

/// What came of one request.
struct Tried {
    difference: Option<JobDifference>,
    /// The partition in which it starts today, if it no longer starts.
    stopped_in: Option<String>,
    /// Whether a script hung on it.
    hung: bool,
}

impl Comparison<'_> {
    /// `coverage` tallies the Lua of both sides. `old_policies` are those of today's side.
    pub fn diff(&self, user: &User, coverage: &Coverage, old_policies: &[LuaFile], only_first: bool) -> Diff {
        // Whatever today's side has loaded by now is old.
        let loaded = coverage.sources().len();
        _ = self.today.settle(
            Request::read(Probe::default().submission(), self.today.predictor.cluster().dialect.clone()),
            user,
        );
        let old_files = [&coverage.sources()[loaded..], old_policies].concat();
        let (mut diff, mut hangs) = (Diff::default(), 0);
        let mut found: BTreeMap<(Effect, String), Seen> = BTreeMap::new();
        let sites = [self.today.predictor.site(), self.changed.predictor.site()];
        let mut is_done = false;
        let mut try_it = |probe: &Probe| {
            if is_done {
                return ControlFlow::Break(());
            }
            let Some(Tried { difference, stopped_in, hung }) =
                self.try_probe(probe, user, &mut diff.blindness)
            else {
                return ControlFlow::Continue(());
            };
            diff.requests += 1;
            if let Some(JobDifference { effect, cause, outcome }) = difference {
                let first = || Seen {
                    requests: 0,
                    smallest: probe.clone(),
                    outcome: outcome.clone(),
                    partitions: BTreeSet::new(),
                };
                let seen = found.entry((effect, cause)).or_insert_with(first);
                seen.requests += 1;
                seen.partitions.extend(stopped_in);
                if probe.size() < seen.smallest.size() {
                    (seen.smallest, seen.outcome) = (probe.clone(), outcome);
                }
            }
            hangs += u32::from(hung);
            is_done = hangs >= MOST_HANGS || only_first && !found.is_empty();
            ControlFlow::Continue(())
        };
        explore::explore(&sites, coverage, &mut try_it);
        if !self.is_one_release() {
            _ = explore::layouts(sites[0]).iter().try_for_each(try_it);
        }
        diff.blindness.gave_up = hangs >= MOST_HANGS;
        for ((effect, cause), Seen { requests, smallest, mut outcome, partitions }) in found {
            let probe = smallest.shrunk(|smaller| {
                let found = (!diff.blindness.gave_up)
                    .then(|| self.try_probe(smaller, user, &mut Blindness::default()));
                let same = found
                    .flatten()
                    .and_then(|it| it.difference)
                    .filter(|it| (it.effect, &it.cause) == (effect, &cause));
                same.map(|same| outcome = same.outcome).is_some()
            });
            diff.changes.push(ShownDifference {
                effect,
                cause,
                requests,
                request: probe.to_string(),
                outcome,
                partitions,
            });
        }
        if !only_first || diff.changes.is_empty() {
            let is_any_reached;
            (diff.unreached, is_any_reached) = unreached(coverage, |source| old_files.contains(source));
            diff.blindness.change_unreached =
                diff.changes.is_empty() && !diff.unreached.is_empty() && !is_any_reached;
        }
        diff
    }

    /// `None` for a request that is never sent.
    fn try_probe(&self, probe: &Probe, owner: &User, blindness: &mut Blindness) -> Option<Tried> {
        let (user, hangs) = (probe.user(owner), |run: &Run| {
            matches!(run.end, End::Stopped(LuaError { fault: LuaFault::Time { .. }, .. }))
        });
        Some(match probe.send(&self.today.predictor.cluster().dialect, owner)? {
            Sent::Job(request) => match self.fates(request, &user) {
                Ok(fates) => {
                    // That a made-up user has no account is no news.
                    blindness.note(self, &fates, user == *owner);
                    // Other requests come from users in and outside the groups.
                    blindness.note_unjudged(self.unjudged(&fates).filter(|it| **it != Doubt::Groups));
                    let hung = fates.predictions().iter().any(|it| it.hangs());
                    let difference = self.difference(&fates, &user, None);
                    // A list may be refused for another of its partitions.
                    let is_stopped =
                        fates.after.allocation.is_none() && !fates.predictions()[0].lists_several();
                    let stopped = fates.before.allocation.filter(|_| is_stopped);
                    Tried { difference, stopped_in: stopped.map(|held| held.partition), hung }
                }
                Err(error) => {
                    let difference = JobDifference {
                        effect: Effect::Crashes,
                        cause: "in a policy".into(),
                        outcome: error.to_string(),
                    };
                    blindness.compared += 1;
                    Tried { difference: Some(difference), stopped_in: None, hung: true }
                }
            },
            Sent::Update(change, job) => {
                let (runs, difference) = self.of_update(&change, &user, &job);
                Tried { difference, stopped_in: None, hung: runs.iter().any(hangs) }
            }
        })
    }
}

/// The changed lines that never ran, and whether any other did.
fn unreached(coverage: &Coverage, is_old: impl Fn(&LuaFile) -> bool) -> (BTreeMap<String, Vec<usize>>, bool) {
    let (sources, tally) = (coverage.sources(), coverage.files());
    let lines = |source: &LuaFile| -> Vec<Vec<u8>> {
        source.text.split(|byte| *byte == b'\n').map(|line| line.trim_ascii().to_vec()).collect()
    };
    let (mut unreached, mut is_any_reached) = (BTreeMap::new(), false);
    for new in sources.iter().filter(|source| !is_old(source)) {
        // Of today's files, the one that it is most like is the one that it was made from.
        let added = |old: Vec<Vec<u8>>| -> BTreeSet<usize> {
            let steps = similar::capture_diff_slices(Algorithm::Patience, &old, &lines(new));
            steps
                .iter()
                .filter(|step| step.tag() != DiffTag::Equal)
                .flat_map(|step| step.new_range())
                .collect()
        };
        let olds = sources.iter().filter(|source| is_old(source)).map(lines).chain([Vec::new()]);
        let added = olds.map(added).min_by_key(BTreeSet::len).unwrap_or_default();
        let mut code = tally.get(&new.path).into_iter().flatten();
        is_any_reached |= code.any(|(line, ran)| *ran && added.contains(&(line - 1)));
        let mut missed = tally.get(&new.path).map(sandbox::missed).unwrap_or_default();
        missed.retain(|line| added.contains(&(line - 1)));
        unreached.extend((!missed.is_empty()).then(|| (new.path.display().to_string(), missed)));
    }
    (unreached, is_any_reached)
}

impl Display for Diff {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.blindness.write_first(f, "request")?;
        let differences = match self.changes.len() {
            0 => "no difference".to_owned(),
            found => count(found as u64, "difference"),
        };
        writeln!(f, "{BOLD}{differences} in {}{BOLD:#}", count(self.requests, "request"))?;
        for ShownDifference { effect, cause, request, outcome, partitions, .. } in &self.changes {
            writeln!(f, "\n{BOLD}{} {}{BOLD:#}", effect.heading(cause), visible(cause))?;
            writeln!(f, "  {}\n      {}", visible(request), visible(outcome))?;
            if partitions.len() > 1 {
                writeln!(f, "  it stops jobs in {}", visible(&names(partitions.iter().map(String::as_str))))?;
            }
        }
        for (file, lines) in &self.unreached {
            writeln!(f, "\nno request reached the change to {} at line {}", visible(file), spans(lines))?;
        }
        self.blindness.write_last(f)
    }
}

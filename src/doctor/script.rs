//! Faults of a site's `job_submit.lua` and `cli_filter.lua`, as made-up requests show them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use super::{Doctor, Reached, as_severe};
use crate::explore::{self, Probe, Sent};
use crate::job::User;
use crate::job_submit::fields::in_words;
use crate::job_submit::{End, Host, Run, Script, ScriptKind, Value};
use crate::model::Doubt;
use crate::predict::script_line;
use crate::report::{Code, Diagnostic, Severity};
use crate::sandbox::{self, Coverage, LuaError, LuaFault, LuaPlace};
use crate::site::Site;
use crate::slurm::release::RELEASES;
use crate::slurm::{NodeSet, Release};

pub(super) const REFUSES: &str = "refuses the job";

/// One finding is made of each: a code, a line, and what tells two on one line apart.
type FaultKey = (Code, Option<LuaPlace>, String);

/// What all the requests have shown of one script.
#[derive(Default)]
struct Tally {
    /// Each with the smallest request that shows it.
    faults: BTreeMap<FaultKey, Probe>,
    unchecked: BTreeSet<String>,
    requests: u64,
    /// Those on which the sandbox stopped the script.
    stopped: u64,
    /// The partitions that an admitted job was for.
    entered: BTreeSet<String>,
    /// Those that only refused jobs were for, with a refusal's line.
    turned_away: BTreeMap<String, Option<LuaPlace>>,
}

impl Doctor<'_> {
    pub(super) fn scripts(&mut self, scripts: &[Script], user: &User) {
        let has_own = scripts.iter().any(|script| script.options.kind == ScriptKind::JobSubmit);
        if !has_own && self.site.origin.job_submit_file.is_some() {
            let message = "job_submit.lua is never run, since JobSubmitPlugins does not list `lua`";
            self.report_of_site(
                Diagnostic::new(Code::ScriptUnused, message).help("set JobSubmitPlugins=lua"),
            );
        }
        scripts.iter().for_each(|script| self.script(script, user));
    }

    fn script(&mut self, script: &Script, user: &User) {
        let (site, coverage) = (self.site, script.options.sandbox.coverage.clone().unwrap_or_default());
        let host_for = |release| {
            let mut options = script.options.clone();
            options.sandbox.coverage = Some(coverage.clone());
            Host::new(site, release, script.source.clone(), options)
        };
        let (host, mut tally, mut is_hopeless) = (host_for(self.model.release), Tally::default(), false);
        let kept = explore::explore(&[site], &coverage, |probe| {
            if let Some(run) = run(&host, probe, user) {
                self.add(&mut tally, &host, probe, &run, *user == probe.user(user));
                is_hopeless = matches!(
                    run.end,
                    End::NotLoaded(_)
                        | End::Stopped(LuaError {
                            fault: LuaFault::Time { .. } | LuaFault::Memory { .. },
                            ..
                        })
                );
            }
            if is_hopeless { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        // A request that the script leaves as it is has no line to show.
        if tally.faults.keys().any(|(code, place, _)| *code == Code::ScriptDependsOnOrder && place.is_some())
        {
            tally.faults.remove(&(Code::ScriptDependsOnOrder, None, String::new()));
        }
        for (key, probe) in std::mem::take(&mut tally.faults) {
            let shown = |probe: &Probe| {
                let found =
                    self.faults(&host, probe, &run(&host, probe, user)?).into_iter().find(|it| it.0 == key);
                found.map(|(_, finding)| finding)
            };
            let smallest = if is_hopeless { probe } else { probe.shrunk(|smaller| shown(smaller).is_some()) };
            let finding = shown(&smallest).map(|finding| finding.at(script_line(&host, key.1.as_ref())));
            finding.into_iter().for_each(|finding| self.report_of_site(finding));
        }
        self.found.unchecked.extend(std::mem::take(&mut tally.unchecked));
        if is_hopeless {
            return;
        }
        self.note_reach(&coverage, &tally, host.kind());
        if host.kind() == ScriptKind::JobSubmit {
            self.misuses(&host);
            self.closed_partitions(&host, &tally);
            self.refused_rename(&host, user);
            self.gpu_spellings(&host, user);
            // Of the later releases, the first that differs is the one to know of.
            let mut later =
                RELEASES.iter().filter(|each| each.version.series() > host.release().version.series());
            later.any(|release| self.other_release(&host, &host_for(release), &kept, user));
        }
    }

    fn add(&self, tally: &mut Tally, host: &Host, probe: &Probe, run: &Run, is_usual_user: bool) {
        tally.requests += 1;
        for (key, _) in self.faults(host, probe, run) {
            let smallest = tally.faults.entry(key).or_insert_with(|| probe.clone());
            if probe.size() < smallest.size() {
                smallest.clone_from(probe);
            }
        }
        // What a made-up user or value leads the script to ask for differs with each, so one a line will do.
        if let End::Stopped(failure @ LuaError { fault: LuaFault::Outside { .. }, place }) = &run.end {
            tally.stopped += 1;
            let line = format!(
                "the rest of the script after {}",
                place.as_ref().map(|at| format!("{at}: ")).unwrap_or_default()
            );
            if !tally.unchecked.iter().any(|known| known.starts_with(&line)) {
                let advice = failure.fault.advice().unwrap_or_default();
                tally.unchecked.insert(format!("the rest of the script after {failure}; {advice}"));
            }
        }
        let doubts = run.unchecked.iter().filter(|doubt| is_usual_user && **doubt != Doubt::OrderOfPairs);
        tally.unchecked.extend(doubts.map(ToString::to_string));
        if probe.is_update() {
            return;
        }
        let default = self.site.default_partition().map(|partition| partition.name.as_str());
        let typed = probe.partition().or(default).unwrap_or_default();
        match &run.end {
            End::Refused { place, .. } => {
                _ = tally.turned_away.entry(typed.to_owned()).or_insert(place.clone())
            }
            // A job that gets in only by a crash shows no way in.
            End::Crashed { .. } => {}
            // To send a job elsewhere is a policy, and no fault.
            _ if !probe.user(&User::default()).is_root() => {
                let sent_to = routes(run).flat_map(|(names, _)| names.split(','));
                tally.entered.extend(
                    Some(typed).filter(|it| !it.contains(',')).into_iter().chain(sent_to).map(str::to_owned),
                );
            }
            _ => {}
        }
    }

    fn faults(&self, host: &Host, probe: &Probe, run: &Run) -> Vec<(FaultKey, Diagnostic)> {
        let (name, mut found) = (host.kind().file_name(), Vec::new());
        for slip in &run.slips {
            let advice = || {
                slip.advice(self.model.release)
                    .unwrap_or_else(|| "remove it, or name a field that exists".into())
            };
            let finding = Diagnostic::new(Code::ScriptUnknownName, slip.to_string()).help(advice());
            found.push((
                (finding.code, slip.place.clone(), slip.name.clone()),
                as_severe(Severity::Warning, finding),
            ));
        }
        // A name that the user had a hand in is the user's mistake.
        let is_own = |part: &&str| probe.to_string().split(['=', ' ', ',']).all(|word| word != *part);
        let is_typed_well = probe
            .partition()
            .is_none_or(|names| names.split(',').all(|it| self.site.partition(it).is_some()));
        if let Some((names, place)) = routes(run).last().filter(|_| run.end.admits() && is_typed_well)
            && let Some(missing) =
                names.split(',').filter(is_own).find(|it| !it.is_empty() && self.site.partition(it).is_none())
        {
            let message =
                format!("{name} sends `{probe}` to the partition `{missing}`, which does not exist");
            let finding = Diagnostic::new(Code::ScriptRoutesNowhere, message)
                .help("Slurm refuses such a job; correct the name, or add the partition");
            found.push(((finding.code, place.cloned(), String::new()), finding));
        }
        for failure in &run.module_failures {
            let finding =
                Diagnostic::new(Code::ScriptFailed, format!("sfit's module fails on `{probe}`: {failure}"));
            let help =
                "the controller only logs this, and lets the job through with no rule or policy applied";
            found.push(((finding.code, None, failure.clone()), finding.help(help)));
        }
        if run.unchecked.contains(&Doubt::OrderOfPairs) {
            let message = format!(
                "what {name} does with `{probe}` depends on the order of `pairs`, which is arbitrary"
            );
            let finding = Diagnostic::new(Code::ScriptDependsOnOrder, message)
                .help("put the names in a list, and loop over it with `ipairs`");
            found.push((
                (finding.code, run.edits.last().and_then(|edit| edit.place.clone()), String::new()),
                finding,
            ));
        }
        found.extend(
            ending(name, run, probe)
                .map(|(finding, place)| ((finding.code, place.cloned(), String::new()), finding)),
        );
        found
    }

    fn note_reach(&mut self, coverage: &Coverage, tally: &Tally, kind: ScriptKind) {
        if tally.stopped * 2 > tally.requests {
            self.found.unexamined.push(kind.file_name());
        }
        for (file, lines) in coverage.files() {
            let (file, missed) = (file.display().to_string(), sandbox::missed(&lines));
            if !lines.is_empty() && self.found.reached.iter().all(|known| known.file != file) {
                self.found.reached.push(Reached { file, lines: lines.len(), missed });
            }
        }
    }

    fn closed_partitions(&mut self, host: &Host, tally: &Tally) {
        // If it admits nothing anywhere, it wants something that sfit did not think of.
        for partition in self.open_partitions().filter(|it| !it.root_only && !tally.entered.is_empty()) {
            if let Some(place) =
                tally.turned_away.get(&partition.name).filter(|_| !tally.entered.contains(&partition.name))
            {
                let message =
                    format!("job_submit.lua refuses every request for `{}` that sfit tried", partition.name);
                let help = "run `sfit check` with a request that should get in, to see which line refuses it";
                let finding = Diagnostic::new(Code::PartitionUnreachable, message).help(help);
                self.report(finding.at(script_line(host, place.as_ref())), &NodeSet::default(), &[partition]);
            }
        }
    }

    /// To refuse every update is a policy. To refuse one for want of a number is to take NO_VAL for one.
    fn refused_rename(&mut self, host: &Host, user: &User) {
        let (rename, with_amounts) = Probe::renames();
        let end = |probe: &Probe| run(host, probe, user).map(|run| run.end);
        if let Some(End::Refused { place, .. }) = end(&rename)
            && let Some(allowed) =
                with_amounts.iter().find(|it| matches!(end(it), Some(End::Admitted | End::NoCode)))
        {
            let message = format!("job_submit.lua refuses `{rename}`, but allows `{allowed}`");
            let help = "a number that an update leaves alone is NO_VAL, which is huge; test for that before you compare it";
            let finding = Diagnostic::new(Code::ScriptRefusesUpdates, message).help(help);
            self.report_of_site(finding.at(script_line(host, place.as_ref())));
        }
    }

    /// Whether the script does something else there.
    fn other_release(&mut self, own: &Host, other: &Host, probes: &[Probe], user: &User) -> bool {
        let differs = |probe: &Probe| {
            let runs = [run(own, probe, user)?, run(other, probe, user)?];
            let is_known = runs.iter().all(|run| !matches!(run.end, End::Stopped(_)));
            let [here, there] = runs.each_ref().map(assignments);
            let common = Vec::from_iter(here.into_iter().filter(|it| there.contains(it)));
            let [here, there] = runs.each_ref().map(|run| effect_beyond(run, &common));
            (is_known && here != there).then(|| (probe.clone(), here, there))
        };
        let differences: Vec<_> =
            probes.iter().chain(&super::gpu_spellings::samples()).filter_map(differs).collect();
        let Some((request, here, there)) = differences.iter().min_by_key(|it| it.0.size()) else {
            return false;
        };
        let (version, other) = (self.model.release.version.series(), other.release().version.series());
        let message =
            format!("for `{request}`, job_submit.lua {here} on Slurm {version}, but {there} on {other}");
        let finding = Diagnostic::new(Code::ScriptDependsOnRelease, message)
            .number("differing", differences.len() as u64)
            .number("requests", probes.len() as u64)
            .help(format!("`sfit diff --new-slurm {other}` shows all the differences"));
        self.report_of_site(finding);
        true
    }
}

/// The finding for a job_submit.lua that does not load.
pub fn load_failure(site: &Site, release: &'static Release, script: Script) -> Option<Diagnostic> {
    let (host, probe) = (Host::new(site, release, script.source, script.options), Probe::default());
    let run = run(&host, &probe, &User::default()).filter(|run| matches!(run.end, End::NotLoaded(_)))?;
    let (finding, place) = ending("job_submit.lua", &run, &probe)?;
    Some(finding.at(script_line(&host, place)))
}

/// `None` for a request that the command would not send, or that is not for this script.
pub(super) fn run(host: &Host, probe: &Probe, owner: &User) -> Option<Run> {
    let user = probe.user(owner);
    match (probe.send(&host.release().into(), owner)?, host.kind()) {
        (Sent::Job(request), ScriptKind::JobSubmit) => {
            Some(host.submit(&mut *request.job(0).ok()?, &user, &request, 0))
        }
        (Sent::Job(request), ScriptKind::CliFilter) => Some(host.filter(&request, 0, &user).1),
        (Sent::Update(mut change, job), ScriptKind::JobSubmit) => Some(host.modify(&mut change, &user, &job)),
        (Sent::Update(..), ScriptKind::CliFilter) => None,
    }
}

/// Each list of partitions that the script gave the job, and where.
fn routes(run: &Run) -> impl Iterator<Item = (&str, Option<&LuaPlace>)> {
    run.edits.iter().filter_map(|edit| match (edit.field.trim_start_matches('-'), &edit.to) {
        ("partition", Value::Text(names)) => Some((names.as_str(), edit.place.as_ref())),
        _ => None,
    })
}

/// Lists of TRES are spelled by release, so their values are left out.
fn assignments(run: &Run) -> Vec<String> {
    let edits = run.edits.iter().map(|edit| match edit.field.contains("tres") || edit.field == "gres" {
        true => format!("`{}`", edit.field),
        false => format!("`{}` to {}", edit.field, in_words(&edit.field, &edit.to)),
    });
    edits.collect()
}

/// What the script did, as a verb phrase.
pub(super) fn effect(run: &Run) -> String {
    effect_beyond(run, &[])
}

/// The same, without these of its assignments.
fn effect_beyond(run: &Run, left_out: &[String]) -> String {
    let edits = Vec::from_iter(assignments(run).into_iter().filter(|edit| !left_out.contains(edit)));
    match &run.end {
        End::Refused { error, .. } => format!("{REFUSES} ({error})"),
        End::Crashed { .. } => "crashes".into(),
        End::Stopped(_) => "does not finish".into(),
        End::NotLoaded(_) => "does not load".into(),
        End::Admitted | End::NoCode if run.edits.is_empty() => "admits the job unchanged".into(),
        End::Admitted | End::NoCode if edits.is_empty() => "admits the job without that".into(),
        End::Admitted | End::NoCode => format!("sets {}", edits.join(", ")),
    }
}

/// The fault in how a run ended, if there is one.
fn ending<'r>(name: &str, run: &'r Run, probe: &Probe) -> Option<(Diagnostic, Option<&'r LuaPlace>)> {
    let (code, message, help, failure) = match &run.end {
        End::Admitted
        | End::Refused { .. }
        | End::Stopped(LuaError { fault: LuaFault::Outside { .. }, .. }) => {
            return None;
        }
        End::NoCode => {
            let message = format!("{name} returns no code for `{probe}`");
            let help = "end every path with `return slurm.SUCCESS` or an error";
            return Some((Diagnostic::new(Code::ScriptReturnsNothing, message).help(help), None));
        }
        End::Crashed { failure, error } => {
            let then = match (error.is_some(), probe.is_update()) {
                (true, false) => REFUSES,
                (true, true) => "refuses the update",
                (false, false) => "admits the job with the edits made so far",
                (false, true) => "allows the update",
            };
            let hint = match failure.fault.to_string().contains("to 'format'") {
                true => "in a message, each `%` needs a value that is not nil, and `%%` is a percent sign",
                false => {
                    "if the user leaves an option out, a text field is nil and most number fields are NO_VAL"
                }
            };
            let help = format!("Slurm then {then}; {hint}");
            (Code::ScriptFailed, format!("{name} crashes on `{probe}`: {}", failure.fault), help, failure)
        }
        End::Stopped(failure) => {
            let help =
                failure.fault.advice().unwrap_or_else(|| "correct that, and run `sfit doctor` again".into());
            (Code::ScriptStopped, format!("on `{probe}`, {}", failure.fault), help, failure)
        }
        End::NotLoaded(failure) => {
            let help = "correct it now: a broken job_submit.lua keeps slurmctld from starting, and a broken cli_filter.lua stops every sbatch".to_owned();
            (Code::ScriptNotLoaded, format!("{name} does not load: {}", failure.fault), help, failure)
        }
    };
    // It may have crashed only on something that sfit could not tell it.
    let is_doubtful = code == Code::ScriptFailed && !run.unchecked.is_empty();
    let severity = if is_doubtful { Severity::Warning } else { Severity::Error };
    Some((as_severe(severity, Diagnostic::new(code, message).help(help)), failure.place.as_ref()))
}

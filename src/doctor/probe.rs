//! Runs a spread of ordinary requests through a site's `job_submit.lua`.

use std::collections::BTreeSet;

use super::{Doctor, as_severe};
use crate::job::User;
use crate::job_submit::{End, Host, Run, Script};
use crate::predict::script_line;
use crate::report::words::{count, names};
use crate::report::{Code, Diagnostic, Severity};
use crate::request::{Command, Request, Submission};
use crate::sandbox::{self, Failure, Fault};
use crate::site::Partition;
use crate::slurm::Release;
use crate::slurm::release::RELEASES;

const ORDINARY: [&str; 15] = [
    "",
    "--time=1:00:00",
    "--time=7-0",
    "--mem=4G",
    "--mem=0",
    "--mem-per-cpu=1G",
    "--ntasks=4",
    "--cpus-per-task=4",
    "--nodes=2 --ntasks-per-node=2",
    "--nodes=1-2",
    "--exclusive",
    "--array=1-3",
    "--qos=normal",
    "--comment=note",
    "--mail-type=END",
];

/// The ways to ask for one GPU. Scripts were written for the first.
const GPU_SPELLINGS: [&str; 8] = [
    "--gres=gpu:1",
    "--gres=gpu",
    "--gpus=1",
    "--gpus-per-node=1",
    "--gpus-per-task=1",
    "--gpus-per-socket=1",
    "--ntasks-per-gpu=1",
    "--tres-per-task=gres/gpu=1",
];
/// What some of those spellings need beside them.
const ONE_TASK: &str = "--nodes=1 --ntasks=1 --sockets-per-node=1";
const MOST_PARTITIONS: usize = 50;
const REFUSES: &str = "refuses the job";

/// A command and its options, which have no blanks in them.
#[derive(Clone, PartialEq, Eq)]
struct Probe(Command, String);

impl Doctor<'_> {
    pub(super) fn script(&mut self, script: Option<&Script>, user: &User) {
        let Some(script) = script else {
            if self.site.origin.job_submit_file.is_some() {
                let message = "job_submit.lua is never run, since JobSubmitPlugins does not list `lua`";
                self.report_of_site(
                    Diagnostic::new(Code::ScriptUnused, message).help("set JobSubmitPlugins=lua"),
                );
            }
            return;
        };
        let site = self.site;
        let prober = |release| Prober {
            host: Host::new(site, release, script.source.clone(), script.options.clone()),
            release,
            user,
        };
        let own = prober(self.model.release);
        let contexts = self.contexts(user);
        let runs = own.run_all(self.spread(&contexts));
        self.faults(&runs, &own.host);
        if runs.last().is_some_and(|(_, run)| is_hopeless(run)) {
            return;
        }
        self.gpu_spellings(&own, &contexts);
        for release in RELEASES.iter().filter(|&release| release != own.release) {
            self.other_release(&prober(release), &runs);
        }
    }

    /// What the other options are tried beside: nothing, and all that a strict script may insist on.
    fn contexts(&self, user: &User) -> [String; 2] {
        let account = user.name.as_deref().and_then(|name| self.site.accounting.default_account(name));
        [String::new(), format!("--job-name=work --account={} --time=10", account.unwrap_or("research"))]
    }

    fn has_gpus(&self, partition: &Partition) -> bool {
        partition.members.iter().any(|member| self.site.nodes.classes[member.class].gres("gpu").is_some())
    }

    /// No partition, one with GPUs and one without, as options. Empty on a cluster with no GPUs.
    fn gpu_places(&self) -> Vec<String> {
        let first = |gpus| self.site.partitions.iter().find(|partition| self.has_gpus(partition) == gpus);
        let named = [first(true), first(false)]
            .into_iter()
            .flatten()
            .map(|partition| format!("--partition={}", partition.name));
        if first(true).is_some() { [String::new()].into_iter().chain(named).collect() } else { Vec::new() }
    }

    fn spread(&self, contexts: &[String]) -> Vec<Probe> {
        let partitions: Vec<_> = self
            .site
            .partitions
            .iter()
            .take(MOST_PARTITIONS)
            .map(|partition| partition.name.as_str())
            .collect();
        let mut options: Vec<String> = ORDINARY.map(String::from).into();
        for name in &partitions {
            options.extend(ORDINARY[..7].iter().map(|more| format!("--partition={name} {more}")));
        }
        options.extend(partitions.get(..2).map(|two| format!("--partition={}", two.join(","))));
        let feature = self.site.nodes.classes.iter().find_map(|class| class.features.first());
        options.extend(feature.map(|feature| format!("--constraint={feature}")));
        let gpus = self
            .site
            .nodes
            .classes
            .iter()
            .filter_map(|class| class.gres("gpu"))
            .flat_map(|gpus| &gpus.devices);
        let typed = gpus
            .filter_map(|devices| devices.kind.as_ref())
            .take(1)
            .map(|kind| format!("--gres=gpu:{kind}:1"));
        let spellings: Vec<_> = GPU_SPELLINGS.map(String::from).into_iter().chain(typed).collect();
        for place in self.gpu_places() {
            options.extend(spellings.iter().map(|spelling| format!("{place} {ONE_TASK} {spelling}")));
        }
        let within = |context: &String| {
            let batch = options.iter().map(|options| Probe(Command::Sbatch, format!("{context} {options}")));
            batch
                .chain([Command::Salloc, Command::Srun].map(|command| Probe(command, context.clone())))
                .collect::<Vec<_>>()
        };
        contexts.iter().flat_map(within).collect()
    }

    /// Each distinct fault, with the first request that shows it.
    fn faults(&mut self, runs: &[(Probe, Run)], host: &Host) {
        let (mut seen, mut unchecked) = (BTreeSet::new(), BTreeSet::new());
        for (probe, run) in runs {
            let slips = run.slips.iter().map(|slip| {
                let advice = slip
                    .advice(self.model.release)
                    .unwrap_or_else(|| "remove it, or name a field that exists".into());
                (
                    as_severe(
                        Severity::Warning,
                        Diagnostic::new(Code::ScriptUnknownName, slip.to_string()).help(advice),
                    ),
                    slip.place.as_ref(),
                )
            });
            for (finding, place) in slips.chain(ending(run, probe)) {
                let line = place.map(|place| (place.file.clone(), place.line));
                let detail = if finding.code == Code::ScriptUnknownName {
                    finding.message.clone()
                } else {
                    String::new()
                };
                if seen.insert((finding.code, line, detail)) {
                    self.report_of_site(finding.at(script_line(host, place)));
                }
            }
            if let End::Stopped(failure @ Failure { fault: Fault::Outside { .. }, .. }) = &run.end {
                unchecked.insert(format!(
                    "what follows {failure}; {}",
                    failure.fault.advice().unwrap_or_default()
                ));
            }
            unchecked.extend(run.unchecked.iter().cloned());
        }
        self.found.unchecked.extend(unchecked);
    }

    /// Spellings that the script treats as no GPU at all, where it acts on another.
    fn gpu_spellings(&mut self, prober: &Prober, contexts: &[String]) {
        let mut missed: Vec<&str> = Vec::new();
        let mut example = None;
        for (context, place) in contexts
            .iter()
            .flat_map(|context| self.gpu_places().into_iter().map(move |place| (context, place)))
        {
            let effect = |spelling: &str| {
                let run = prober
                    .run(&Probe(Command::Sbatch, format!("{context} {place} {ONE_TASK} {spelling}")))?;
                (!run.end.is_unknown()).then(|| (effect(&run), run.messages))
            };
            let Some(without) = effect("") else { continue };
            let effects: Vec<_> = GPU_SPELLINGS
                .into_iter()
                .filter_map(|spelling| Some((spelling, effect(spelling)?)))
                .collect();
            // Refusing a newer spelling, to send users to the first, is a policy and not an oversight.
            let acts = |(spelling, with): &&(&str, (String, _))| {
                *with != without && (*spelling == GPU_SPELLINGS[0] || !with.0.starts_with(REFUSES))
            };
            let Some((seen, with)) = effects.iter().find(acts) else { continue };
            for (spelling, _) in effects.iter().filter(|(_, effect)| *effect == without) {
                missed.extend(Some(spelling).filter(|spelling| !missed.contains(spelling)));
                example.get_or_insert((*seen, with.0.clone(), without.0.clone()));
            }
        }
        if let Some((seen, with, without)) = example {
            let message = format!(
                "job_submit.lua acts on `{seen}`, but sees no GPU in {}",
                names(missed.iter().copied())
            );
            let contrast = if with == without {
                String::new()
            } else {
                format!("it {with} with the one, and {without} with the others; ")
            };
            let help = format!(
                "{contrast}look in tres_per_job, tres_per_node, tres_per_socket and tres_per_task, and allow for no count"
            );
            self.report_of_site(
                Diagnostic::new(Code::GpuSpellingMissed, message)
                    .number("missed", missed.len() as u64)
                    .help(help),
            );
        }
    }

    fn other_release(&mut self, other: &Prober, runs: &[(Probe, Run)]) {
        let theirs = other.run_all(runs.iter().map(|(probe, _)| probe.clone()).collect());
        let differs = |(probe, run): &(Probe, Run)| {
            let (_, own) = runs.iter().find(|(own, _)| own == probe)?;
            let outside =
                |run: &Run| matches!(run.end, End::Stopped(Failure { fault: Fault::Outside { .. }, .. }));
            let both = (probe.shown(), effect(own), effect(run));
            (both.1 != both.2 && !outside(own) && !outside(run)).then_some(both)
        };
        let differences: Vec<_> = theirs.iter().filter_map(differs).collect();
        let Some((request, own, there)) = differences.first() else { return };
        let (version, other) = (self.model.release.version, other.release.version);
        let message =
            format!("for {request}, job_submit.lua {own} on Slurm {version}, but {there} on {other}");
        let finding = Diagnostic::new(Code::ScriptDependsOnRelease, message)
            .number("differing", differences.len() as u64)
            .number("requests", runs.len() as u64)
            .help(format!(
                "{} of {} differ; `sfit check --slurm {other}` shows each",
                differences.len(),
                count(runs.len() as u64, "request")
            ));
        self.report_of_site(finding);
    }
}

struct Prober<'a> {
    host: Host<'a>,
    release: &'static Release,
    user: &'a User,
}

impl Prober<'_> {
    /// `None` for a request that this release's command would not send.
    fn run(&self, Probe(command, options): &Probe) -> Option<Run> {
        let program = (*command == Command::Srun).then_some("hostname");
        let args = options.split_whitespace().chain(program).map(String::from).collect();
        let request =
            Request::read(Submission { command: *command, args, ..Submission::default() }, self.release);
        let mut job = request.job(0).ok()?;
        Some(self.host.submit(&mut job, self.user, &request, 0))
    }

    fn run_all(&self, probes: Vec<Probe>) -> Vec<(Probe, Run)> {
        let mut runs: Vec<(Probe, Run)> = Vec::new();
        for probe in probes {
            if runs.last().is_some_and(|(_, run)| is_hopeless(run)) {
                break;
            }
            runs.extend(self.run(&probe).map(|run| (probe, run)));
        }
        runs
    }
}

impl Probe {
    fn shown(&self) -> String {
        format!(
            "`{}`",
            [self.0.name()].into_iter().chain(self.1.split_whitespace()).collect::<Vec<_>>().join(" ")
        )
    }
}

/// Whether more requests would only show the same, or take a long time each.
fn is_hopeless(run: &Run) -> bool {
    matches!(
        run.end,
        End::NotLoaded(_) | End::Stopped(Failure { fault: Fault::Time { .. } | Fault::Memory { .. }, .. })
    )
}

/// What the script did, as a verb phrase. Lists of TRES are spelled by release, so their values are left out.
fn effect(run: &Run) -> String {
    let edits = run.edits.iter().map(|edit| match edit.field.contains("tres") || edit.field == "gres" {
        true => format!("`{}`", edit.field),
        false => format!("`{}` to `{}`", edit.field, edit.to),
    });
    match &run.end {
        End::Refused { error, .. } => format!("{REFUSES} ({error})"),
        End::Crashed { .. } => "crashes".into(),
        End::Stopped(_) => "does not finish".into(),
        End::NotLoaded(_) => "does not load".into(),
        End::Admitted | End::NoCode if run.edits.is_empty() => "admits the job unchanged".into(),
        End::Admitted | End::NoCode => format!("sets {}", edits.collect::<Vec<_>>().join(", ")),
    }
}

/// The fault in how a run ended, if there is one.
fn ending<'r>(run: &'r Run, probe: &Probe) -> Option<(Diagnostic, Option<&'r sandbox::Place>)> {
    let request = probe.shown();
    let (finding, failure) = match &run.end {
        End::Admitted | End::Refused { .. } | End::Stopped(Failure { fault: Fault::Outside { .. }, .. }) => {
            return None;
        }
        End::NoCode => {
            let finding = Diagnostic::new(
                Code::ScriptReturnsNothing,
                format!("job_submit.lua returns no code for {request}"),
            );
            return Some((finding.help("end every path with `return slurm.SUCCESS` or an error"), None));
        }
        End::Crashed { failure, error } => {
            let then =
                if error.is_some() { "refuses the job" } else { "admits the job with the edits made so far" };
            let finding = Diagnostic::new(
                Code::ScriptFailed,
                format!("job_submit.lua crashes on {request}: {}", failure.fault),
            )
            .help(format!("the controller then {then}; a field that the user left out is nil"));
            // It may have crashed only on something that sfit could not tell it.
            (
                as_severe(
                    if run.unchecked.is_empty() { Severity::Error } else { Severity::Warning },
                    finding,
                ),
                failure,
            )
        }
        End::Stopped(failure) => {
            let finding = Diagnostic::new(Code::ScriptStopped, format!("on {request}, {}", failure.fault));
            (
                as_severe(
                    Severity::Error,
                    finding.help(failure.fault.advice().unwrap_or_else(|| "return an error instead".into())),
                ),
                failure,
            )
        }
        End::NotLoaded(failure) => {
            let finding = Diagnostic::new(
                Code::ScriptNotLoaded,
                format!("job_submit.lua does not load: {}", failure.fault),
            );
            (
                as_severe(
                    Severity::Error,
                    finding.help("correct it before the next restart: slurmctld does not start with it"),
                ),
                failure,
            )
        }
    };
    Some((finding, failure.place.as_ref()))
}

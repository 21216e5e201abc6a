//! The options as a cli_filter plugin reads and sets them: each as text, and many with a text for "not given".

use super::edit::{OptionChange, To};
use super::options::{Takes, values};
use super::read::OptionSource;
use super::send::choices::Choice;
use super::send::draft::DescDraft;
use super::{Command, Opt, Request, Submission};
use crate::job::{Sharing, TimeLimit};
use crate::slurm::memory::{self, Mib};
use crate::slurm::time;

/// The number that means "not set", shown as a time.
const NO_TIME: &str = "2982616-04:14:00";

impl Request {
    /// The same command with no options, which is what a filter sees as it sets the defaults.
    pub(crate) fn bare(&self) -> Self {
        let submission = Submission { command: self.submission().command, ..Submission::default() };
        Self::read(submission, self.dialect().clone())
    }

    /// On [`Self::bare`]: what is left of `typed`'s command line when a filter sets the defaults a second time.
    pub(crate) fn keep_shared_options(&mut self, typed: &Self) {
        let kept = typed
            .options()
            .filter(|it| it.source == OptionSource::Argument && it.option.is_shared_by_components());
        for given in kept {
            self.changes.retain(|change| change.option != given.option);
            self.changes.push(OptionChange {
                component: 0,
                option: given.option,
                to: To::Value(given.value.as_deref().map(Into::into)),
            });
        }
    }

    /// Whether it is this very request, and not one that edits have made of it.
    pub(crate) fn is(&self, other: &Self) -> bool {
        std::sync::Arc::ptr_eq(&self.typed, &other.typed) && self.changes == other.changes
    }

    /// Sets an option and displaces no other, so `--mem` beside `--mem-per-cpu` is then a conflict.
    /// Any text turns on an option that takes no value, even `unset`.
    pub(crate) fn set_by_filter(&mut self, component: usize, option: Opt, text: &str) {
        let value = (option.takes(self.release()) != Takes::Nothing).then_some(text);
        let mut draft = DescDraft::new(self.submission(), self.release());
        // sbatch complains of these and goes on.
        let is_passed_over = match option {
            Opt::Exclusive => text.is_empty() || draft.set(&Choice::typed(option, value)).is_err(),
            Opt::Time | Opt::TimeMin | Opt::Mem => draft.set(&Choice::typed(option, value)).is_err(),
            _ => !option.is_offered(self.submission().command, self.release()),
        };
        if !is_passed_over {
            self.changes.retain(|change| (change.component, change.option) != (component, option));
            self.changes.push(OptionChange { component, option, to: To::Value(value.map(Into::into)) });
        }
    }

    /// Takes the options that a filter has set on [`Self::bare`], but for those that the user gave this very component.
    pub(crate) fn take_defaults(&mut self, component: usize, defaults: Self) {
        for change in defaults.changes {
            let rival = match change.option {
                option if self.release().exclusive_excludes_oversubscribe => option,
                Opt::Exclusive => Opt::Oversubscribe,
                Opt::Oversubscribe => Opt::Exclusive,
                option => option,
            };
            if [change.option, rival].iter().all(|option| self.own_choice(component, *option).is_none()) {
                self.changes.push(OptionChange { component, ..change });
            }
        }
    }

    /// Those that have been given or set.
    pub(crate) fn options_set(&self, component: usize) -> impl Iterator<Item = Opt> {
        Opt::all().filter(move |option| self.value(component, *option).is_some())
    }

    /// `None` is nil.
    pub(crate) fn shown_to_filter(&self, component: usize, option: Opt) -> Option<String> {
        let (release, command) = (self.release(), self.submission().command);
        let value = |option| self.value(component, option);
        if !option.is_offered(command, release) {
            return of_another_command(option, self).map(Into::into);
        }
        let layout = || {
            let listed = value(Opt::ExtraNodeInfo).and_then(values::layout).unwrap_or_default();
            let options = [Opt::SocketsPerNode, Opt::CoresPerSocket, Opt::ThreadsPerCore];
            [0, 1, 2].map(|at| value(options[at]).and_then(values::count).or(listed[at]))
        };
        let part = |at: usize| layout()[at].map_or("-2".into(), |count| count.to_string());
        Some(match (option, value(option)) {
            (Opt::Exclusive | Opt::Oversubscribe, _) => self.sharing_shown(component).into(),
            (Opt::Requeue | Opt::NoRequeue, _) => [Opt::NoRequeue, Opt::Requeue]
                .into_iter()
                .find(|it| value(*it).is_some())
                .map_or("unset", Opt::name)
                .into(),
            (Opt::MailType, Some(_)) if release.mail_types_add_up => {
                let given = self.choices(component).filter(|choice| choice.option == option);
                let lists = given.filter_map(|choice| choice.value);
                let events: Vec<_> = lists.filter(|list| values::mail_type(list) > Some(0)).collect();
                self.reworded(option, &events.join(","))?
            }
            (Opt::SocketsPerNode, _) => part(0),
            (Opt::CoresPerSocket, _) => part(1),
            (Opt::ThreadsPerCore, _) => part(2),
            (Opt::ExtraNodeInfo, _) if layout() != [None; 3] => {
                layout().iter().flatten().map(u32::to_string).collect::<Vec<_>>().join(":")
            }
            (Opt::Chdir, None) if command != Command::Salloc => self.submission().work_dir.clone()?,
            (Opt::Time | Opt::TimeMin, None) if !release.cli_filter_unset_time_is_nil => NO_TIME.into(),
            (Opt::Pty, given) if !release.pty_takes_a_program => on_or_off(given.is_some()).into(),
            (_, None) => when_not_given(option, self)?.into(),
            (_, Some(text)) => self.reworded(option, text).unwrap_or_else(|| text.into()),
        })
    }

    fn sharing_shown(&self, component: usize) -> &'static str {
        let sharing = |choice: Choice| match choice.option {
            Opt::Exclusive => values::sharing(choice.value.unwrap_or_default(), self.release()),
            Opt::Oversubscribe => Some(Sharing::Oversubscribe),
            _ => None,
        };
        match self.choices(component).filter_map(sharing).last() {
            Some(Sharing::Exclusive) => "exclusive",
            Some(Sharing::Oversubscribe) => "oversubscribe",
            Some(Sharing::User) => "user",
            Some(Sharing::Mcs) => "mcs",
            Some(Sharing::Topology) => "topo",
            None => "unset",
        }
    }

    /// `None` if the filter sees the value as it was typed.
    fn reworded(&self, option: Opt, text: &str) -> Option<String> {
        let release = self.release();
        Some(match option {
            Opt::Time | Opt::TimeMin => values::time_limit(text)?.to_string(),
            Opt::Mem | Opt::MemPerCpu | Opt::MemPerGpu | Opt::Tmp => match memory::parse(text)? {
                0 => "0?".into(),
                mib => Mib(mib).to_string().trim_end_matches('M').into(),
            },
            Opt::Nodes => match values::nodes(text, release)?.ok()? {
                values::NodeCounts { least, most, .. } if most == Some(least) => least.to_string(),
                values::NodeCounts { least, most, .. } => format!("{least}-{}", most.unwrap_or(0)),
            },
            Opt::Gres if !text.eq_ignore_ascii_case("none") => {
                let prefix = release.gres_prefix();
                let entry = |entry: &str| [prefix, entry.strip_prefix(prefix).unwrap_or(entry)].concat();
                text.split(',').map(entry).collect::<Vec<_>>().join(",")
            }
            Opt::MailType => {
                let bits = values::mail_type(text).filter(|&bits| bits > 0);
                let events = values::MAIL_EVENTS.iter().filter(|(_, bit)| bit.is_power_of_two());
                let set = |bits: u64| events.filter(move |(_, bit)| bits & bit > 0).map(|(name, _)| *name);
                bits.map_or("NONE".into(), |bits| set(bits).collect::<Vec<_>>().join(","))
            }
            Opt::Signal => values::signal(text)?,
            Opt::Switches => {
                let (count, wait) = text.split_once('@')?;
                let seconds = time::seconds(wait)?;
                let minutes = TimeLimit::Minutes(seconds / 60).to_string();
                format!("{count}@{}{:02}", minutes.strip_suffix("00")?, seconds % 60)
            }
            Opt::Begin | Opt::Deadline if text.get(4..5) == Some("-") => {
                [text, "0000-00-00T00:00:00".get(text.len()..)?].concat()
            }
            Opt::OpenMode => text.get(..1)?.to_ascii_lowercase(),
            Opt::Nice if text.is_empty() => "100".into(),
            Opt::Quiet | Opt::Verbose | Opt::Immediate if text.is_empty() => "1".into(),
            Opt::NoKill => on_or_off(matches!(text, "" | "set")).into(),
            _ if option.takes(release) == Takes::Nothing => "set".into(),
            _ => return None,
        })
    }
}

fn on_or_off(on: bool) -> &'static str {
    if on { "set" } else { "unset" }
}

fn when_not_given(option: Opt, request: &Request) -> Option<&'static str> {
    use Opt::*;
    Some(match option {
        Ntasks => "1",
        Nodes => "1-0",
        CpusPerTask | CpusPerGpu | Priority | Quiet | Verbose | Immediate | KillCommand => "0",
        Mincpus => "-1",
        NtasksPerNode | NtasksPerCore | NtasksPerSocket | NtasksPerGpu | NtasksPerTres => "-2",
        Nice | Relative | KillOnBadExit => "-2",
        Begin | Deadline => "Unknown",
        MailType => "NONE",
        Profile => "NotSet",
        Signal => "0@0",
        WaitAllNodes => "65534",
        Bell | NoBell => "bell-after-delay",
        CoreSpec | ThreadSpec | ExtraNodeInfo | GresFlags | KillOnInvalidDep | MemBind | NoKill => "unset",
        OomKillStep | Overlap | Power | ResvPorts | Segment | Switches | Jobid | X11 => "unset",
        Help | Usage | Version => return None,
        _ if option.takes(request.release()) == Takes::Nothing => "unset",
        _ => return None,
    })
}

fn of_another_command(option: Opt, request: &Request) -> Option<&'static str> {
    use Opt::*;
    let commands = [Command::Sbatch, Command::Salloc, Command::Srun];
    match option {
        Immediate | X11 => when_not_given(option, request),
        Input | Output | Error | OpenMode | Jobid | KillCommand | KillOnBadExit | DebuggerTest => None,
        _ => commands
            .iter()
            .any(|command| option.is_offered(*command, request.release()))
            .then_some("invalid-context"),
    }
}

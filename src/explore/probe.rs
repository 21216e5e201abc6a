//! A request that is made up to try a site with.

use std::fmt;

use super::knob::{Goes, KNOBS, KnobSetting};
use crate::job::{JobDesc, User};
use crate::job_submit;
use crate::report::escape::command_line;
use crate::request::{Command, Dialect, Request, Submission};
use crate::site::{JobState, QueuedJob};

/// The value of the knob for the command that makes a probe an update, and values of that for the job which it changes.
pub(super) const UPDATE: &str = "scontrol";
pub(super) const RUNNING: &str = "running";
pub(super) const INTERACTIVE: &str = "interactive";

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Probe(pub(super) Vec<KnobSetting>);

/// What a probe puts before the site.
pub enum Sent {
    Job(Request),
    /// A change, and the job that it is for.
    Update(Box<JobDesc>, Box<QueuedJob>),
}

impl Probe {
    /// With one more option, such as `--time=`.
    pub fn and(&self, option: &str, value: impl ToString) -> Self {
        self.with(&KnobSetting::option(option, value))
    }

    /// Each takes the place of any in its slot.
    pub(super) fn with<'a>(&self, settings: impl IntoIterator<Item = &'a KnobSetting>) -> Self {
        let mut own = self.0.clone();
        for setting in settings {
            own.retain(|old| old.knob().slot != setting.knob().slot);
            own.push(setting.clone());
        }
        own.sort();
        Self(own)
    }

    /// The smaller, the easier it is to read.
    pub fn size(&self) -> (usize, usize) {
        (self.0.len(), self.0.iter().map(|setting| setting.1.len()).sum())
    }

    /// Without every setting that it can do without, and with small numbers.
    pub fn shrunk(mut self, mut still_shows: impl FnMut(&Self) -> bool) -> Self {
        for at in (0..self.0.len()).rev() {
            let mut smaller = self.clone();
            smaller.0.remove(at);
            if still_shows(&smaller) {
                self = smaller;
            }
        }
        for KnobSetting(knob, value) in self.0.clone() {
            // As in `matlab:4`.
            let (name, count) = value.split_at(value.rfind(':').map_or(0, |colon| colon + 1));
            let is_amount = match name {
                "" => KNOBS[knob].is_amount(),
                _ => matches!(KNOBS[knob].slot, "gpus" | "licenses"),
            };
            let Some(mut most) = count.parse::<u64>().ok().filter(|_| is_amount) else { continue };
            // What shows at 5 need not show at 6, so the first few are all tried. After that, halve.
            let mut least = 1;
            while least < most {
                let number = if least <= 8 { least } else { least.midpoint(most) };
                let smaller = self.with([&KnobSetting(knob, format!("{name}{number}"))]);
                match still_shows(&smaller) {
                    true => (self, most) = (smaller, number),
                    false => least = number + 1,
                }
            }
        }
        self
    }

    /// An update that only renames the job; then the same with 1 for each amount in turn, and for all at once.
    pub fn renames() -> (Self, Vec<Self>) {
        let rename = Self::default().with(&KnobSetting::of(Goes::Command, UPDATE)).and("--job-name=", "new");
        let is_updated =
            |at: &usize| KNOBS[*at].is_amount() && !matches!(KNOBS[*at].goes, Goes::Words(_, ""));
        let ones = Vec::from_iter((0..KNOBS.len()).filter(is_updated).map(|at| KnobSetting(at, "1".into())));
        let with_amounts = ones.iter().map(|one| rename.with([one])).chain([rename.with(&ones)]).collect();
        (rename, with_amounts)
    }

    fn value(&self, goes: Goes) -> Option<&str> {
        self.0.iter().find(|setting| setting.knob().goes == goes).map(|setting| setting.1.as_str())
    }

    pub fn is_update(&self) -> bool {
        self.value(Goes::Command) == Some(UPDATE)
    }

    /// As it was typed.
    pub fn partition(&self) -> Option<&str> {
        self.0.iter().find(|setting| setting.knob().slot == "partition").map(|setting| setting.1.as_str())
    }

    /// Who sends it, if that is not `usual`.
    pub fn user(&self, usual: &User) -> User {
        let uid = self.value(Goes::Uid).and_then(|uid| uid.parse().ok());
        let name = self.value(Goes::UserName).or((uid == Some(0)).then_some("root"));
        User {
            name: name.map(str::to_owned).or_else(|| usual.name.clone()),
            uid: uid.or((name == Some("root")).then_some(0)).or(usual.uid),
            groups: self
                .value(Goes::Group)
                .map(|group| vec![group.to_owned()])
                .or_else(|| usual.groups.clone()),
        }
    }

    fn words(&self) -> Vec<String> {
        let mut words = Vec::new();
        for KnobSetting(at, value) in &self.0 {
            let Goes::Words(option, update) = KNOBS[*at].goes else { continue };
            let mut before: Vec<_> =
                if self.is_update() { update } else { option }.split_whitespace().collect();
            let last = before.pop().map(|last| [last, value].concat());
            words.extend(before.into_iter().map(str::to_owned).chain(last));
        }
        words
    }

    pub fn submission(&self) -> Submission {
        let command = [Command::Salloc, Command::Srun]
            .into_iter()
            .find(|it| Some(it.name()) == self.value(Goes::Command));
        let mut args = self.words();
        args.extend((command == Some(Command::Srun)).then(|| "hostname".to_owned()));
        let variables = ["HOME"].into_iter().chain(self.value(Goes::Variable));
        Submission {
            command: command.unwrap_or_default(),
            args,
            script: self.value(Goes::Script).map(|line| format!("#!/bin/sh\n{line}\n").into_bytes()),
            env: variables
                .map(|name| (name.to_owned(), if name == "HOME" { "/home" } else { "1" }.to_owned()))
                .collect(),
            work_dir: Some("/scratch".into()),
        }
    }

    /// `None` if the command would send nothing. `owner` has the job that an update is for.
    pub fn send(&self, dialect: &Dialect, owner: &User) -> Option<Sent> {
        if !self.is_update() {
            let request = Request::read(self.submission(), dialect.clone());
            return request.job(0).is_ok().then_some(Sent::Job(request));
        }
        let change = job_submit::update(&self.words(), dialect.release).ok()?;
        let queued = self.value(Goes::Queued);
        let option = queued.filter(|it| it.starts_with('-'));
        let args = ["--nodes=1", "--time=60"].into_iter().chain(option).map(str::to_owned).collect();
        let command = if queued == Some(INTERACTIVE) { Command::Salloc } else { Command::Sbatch };
        let request = Request::read(Submission { command, args, ..Submission::default() }, dialect.clone());
        let mut desc = *request.job(0).ok()?;
        job_submit::keep_script(&mut desc, &request);
        let job = QueuedJob {
            id: "1".into(),
            number: 1,
            user: owner.clone(),
            priority: 1,
            state: if queued == Some(RUNNING) { JobState::Running } else { JobState::Pending },
            desc,
            ..QueuedJob::default()
        };
        Some(Sent::Update(Box::new(change), Box::new(job)))
    }
}

/// As a command line, with what that cannot say after it.
impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Submission { command, args, .. } = self.submission();
        let command: &[&str] =
            if self.is_update() { &["scontrol", "update", "JobId=1"] } else { &[command.name()] };
        f.write_str(&command_line(command.iter().copied().chain(args.iter().map(String::as_str))))?;
        let mut separator = " #";
        for KnobSetting(at, value) in &self.0 {
            let what = match KNOBS[*at].goes {
                Goes::UserName => "as",
                Goes::Uid => "as uid",
                Goes::Group => "in the group",
                Goes::Script => "with the line",
                Goes::Variable => "with the variable",
                Goes::Queued if self.is_update() && value.starts_with('-') => "for a job with",
                Goes::Queued if self.is_update() => "for a job that is",
                _ => continue,
            };
            write!(f, "{} {what} {value}", std::mem::replace(&mut separator, ","))?;
        }
        Ok(())
    }
}

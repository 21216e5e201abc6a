//! What a script learns from the user, the submission and the site, and what it is told where sfit does
//! not know.

use mlua::Table;

use super::fields::{self, DescAccess, FieldType, JOB_DESC, LuaField, Recorded};
use super::value::{NO_VAL, Value};
use crate::job::{JobDesc, User};
use crate::request::{Command, Request};
use crate::sandbox::{LuaFault, Sandbox, StubNeed};
use crate::site::accounting::Association;
use crate::site::{Partition, QueuedJob, Site};
use crate::slurm::Release;

/// Stands for the number of a user who has none that sfit knows: an ordinary user's, and no sentinel.
const SOME_UID: u32 = 60_000;

/// Who sends a job, and how.
#[derive(Debug, Clone, Copy)]
pub struct Sender<'a> {
    pub user: &'a User,
    /// With the component that the job is. `None` for an update, which has no script or environment.
    pub request: Option<(&'a Request, usize)>,
}

#[derive(Debug, Clone, Copy)]
pub struct View<'a> {
    pub job: &'a JobDesc,
    pub(super) sender: Sender<'a>,
    pub(super) site: &'a Site,
    pub(super) release: &'a Release,
    pub(super) sandbox: &'a Sandbox,
}

impl<'a> View<'a> {
    /// Of the request that a queued job came of.
    pub(super) fn of_queued(self, job: &'a QueuedJob) -> Self {
        Self { job: &job.desc, sender: Sender { user: &job.user, request: None }, ..self }
    }

    pub(super) fn get(&self, field: &LuaField<DescAccess>) -> Value {
        match (field.access, field.get(self.job)) {
            (DescAccess::Known(get) | DescAccess::Preset(get), Value::Nil) => {
                self.stubbed(field.name).unwrap_or_else(|| get(self))
            }
            (DescAccess::Preset(_), Value::Text(text)) if text.is_empty() => Value::Nil,
            (_, Value::Number(0.0)) if field.name == "begin_time" => self.begin_time(),
            (_, value) => value,
        }
    }

    /// `self` is [`Self::of_queued`].
    pub(super) fn recorded(&self, field: &LuaField<Recorded>, job: &QueuedJob) -> Value {
        let same = |name: &str| JOB_DESC.iter().find(|field| field.name == name);
        match field.access {
            Recorded::As(name) => same(name).map_or(Value::Nil, |field| self.get(field)),
            Recorded::OrElse(name, unset) => match same(name).map(|field| field.shown(self.job)) {
                Some(Value::Nil) | None => Value::number(unset),
                Some(value) => value,
            },
            Recorded::Own(get) => get(job),
            Recorded::Unknown => {
                self.sandbox.assume(&format!("`{}` of a queued job, which job_submit.lua reads", field.name));
                if matches!(field.shape, FieldType::Number(_)) { Value::Number(0.0) } else { Value::Nil }
            }
        }
    }

    /// What the stubs file says of a field. A function there is given the user's name.
    fn stubbed(&self, name: &str) -> Option<Value> {
        let stubs: Table = self.sandbox.stubs().ok()?.raw_get("job_desc").ok()?;
        let value = match stubs.raw_get(name).ok()? {
            mlua::Value::Function(stub) => {
                let called = self.sandbox.call(&stub, self.sender.user.name.as_deref());
                called.map_err(|failure| self.sandbox.halt(failure.of_stubs().fault)).ok()?
            }
            other => self.sandbox.lua().unpack(other).ok()?,
        };
        if value == Value::Nil {
            return None;
        }
        self.sandbox.note_stub();
        match value {
            Value::Flag(false) if name != "cron_job" => Some(Value::Nil),
            other => Some(other),
        }
    }

    /// For a field that scripts seldom decide by: a likely value, with a note.
    pub(super) fn guess(&self, name: &str, likely: Value) -> Value {
        self.sandbox
            .assume(&format!("`job_desc.{name}`, which job_submit.lua reads and was given as `{likely}`"));
        likely
    }

    /// For a field that scripts do decide by: the script is stopped.
    fn unknown(&self, name: &str) -> Value {
        let (section, example) = ("job_desc".into(), "\"its value\"".into());
        let stub = Some(Box::new(StubNeed { section, key: name.into(), member: None, example }));
        self.sandbox.halt(LuaFault::Outside { call: format!("job_desc.{name}"), stub });
        Value::Nil
    }

    pub(super) fn uid(&self) -> u32 {
        let user = self.sender.user;
        let stubbed = || self.stubbed("user_id")?.as_number().map(|uid| uid as u32);
        let root = || (user.name.as_deref() == Some("root")).then_some(0);
        user.uid.or_else(stubbed).or_else(root).unwrap_or_else(|| {
            self.sandbox.assume("the user's uid, which job_submit.lua is given");
            SOME_UID
        })
    }

    pub(super) fn user_name(&self) -> Value {
        match &self.sender.user.name {
            Some(name) => Value::text(Some(name)),
            None => self.guess("user_name", Value::text(Some("nobody"))),
        }
    }

    /// For each partition, whether `part_list` lacks it. `None` if it has all.
    pub(super) fn hidden_partitions(&self) -> Option<Vec<bool>> {
        let uid = Some(self.uid());
        let is_hidden = |partition: &Partition| {
            let is_let_in = partition.lets_in(uid, self.sender.user.groups.as_deref());
            if is_let_in.is_none() {
                self.sandbox
                    .assume("the user's groups, which decide what job_submit.lua finds in `part_list`");
            }
            is_let_in == Some(false)
        };
        let hidden: Vec<_> = self.site.partitions.iter().map(is_hidden).collect();
        hidden.contains(&true).then_some(hidden)
    }

    pub(super) fn is_batch(&self) -> bool {
        self.sender.request.is_some_and(|(request, _)| request.submission().command == Command::Sbatch)
    }

    pub(super) fn script(&self) -> Value {
        Value::text(self.sender.request.and_then(|(request, _)| batch_script(request)))
    }

    pub(super) fn work_dir(&self) -> Value {
        self.sender.request.map_or(Value::Nil, |_| self.guess("work_dir", Value::text(Some("/scratch"))))
    }

    pub(super) fn argv(&self) -> &[String] {
        let Some((request, _)) = self.sender.request else { return &[] };
        let submission = request.submission();
        let words = request.operand().and_then(|first| submission.args.get(first..)).unwrap_or_default();
        match submission.command {
            _ if self.is_batch() || self.release.lua_sees_whole_command => words,
            Command::Srun => words.get(..1).unwrap_or_default(),
            _ => &[],
        }
    }

    pub(super) fn words(&self) -> Value {
        match self.argv() {
            [] => Value::Nil,
            words => Value::Words(words.to_vec()),
        }
    }

    pub(super) fn variable(&self, name: &str) -> Value {
        let Some((request, _)) = self.sender.request.filter(|_| self.is_batch()) else { return Value::Nil };
        let variables = &request.submission().env;
        if variables.is_empty() {
            self.sandbox.assume(&format!("the variable `{name}`, which job_submit.lua reads"));
        }
        Value::text(variables.iter().rfind(|(known, _)| known == name).map(|(_, value)| value))
    }

    pub(super) fn het_job_offset(&self) -> Value {
        Value::number(match self.sender.request {
            Some((request, component)) if request.components() > 1 => component as u64,
            Some(_) => NO_VAL,
            None => 0,
        })
    }

    fn begin_time(&self) -> Value {
        match &self.job.begin {
            Some(typed) if !typed.starts_with(fields::UNIX_TIME) => {
                self.guess("begin_time", Value::number(self.sandbox.now().unwrap_or(1)))
            }
            _ => Value::Number(0.0),
        }
    }

    pub(super) fn default_account(&self) -> Value {
        let accounting = &self.site.accounting;
        let name = self.sender.user.name.as_deref();
        match name.and_then(|name| accounting.default_account(name)) {
            Some(account) => Value::text(Some(account)),
            None if !self.has_database() || self.has_no_association() => Value::Nil,
            None => self.guess("default_account", Value::text(Some("unknown"))),
        }
    }

    /// Whether the controller has accounts at all.
    pub(super) fn has_database(&self) -> bool {
        let Site { config, accounting, .. } = self.site;
        config.accounting_storage || config.enforce.associations || accounting.associations.is_some()
    }

    fn has_no_association(&self) -> bool {
        let (all, name) = (self.site.accounting.associations.as_ref(), self.sender.user.name.as_deref());
        all.zip(name).is_some_and(|(all, name)| all.lists_everyone() && all.of_user(name).next().is_none())
    }

    /// A field of the association that the job would have as it now stands. `read` gives `None` if it cannot tell.
    fn of_association(&self, name: &str, read: fn(&Association) -> Option<Value>) -> Value {
        if !self.has_database() || self.has_no_association() {
            return Value::Nil;
        }
        let known = || {
            let (user, accounting) = (self.sender.user.name.as_deref()?, &self.site.accounting);
            let all = accounting.associations.as_ref().filter(|all| all.of_user(user).next().is_some())?;
            let account = self.job.account.as_deref().or_else(|| accounting.default_account(user))?;
            all.find(user, account, self.job.partition.as_deref().unwrap_or_default())
                .map_or(Some(Value::Nil), read)
        };
        known().unwrap_or_else(|| self.unknown(name))
    }

    pub(super) fn default_qos(&self) -> Value {
        self.of_association("default_qos", |own| Some(Value::text(own.default_qos.as_ref())))
    }

    pub(super) fn assoc_qos(&self) -> Value {
        self.of_association("assoc_qos", |own| own.qos.as_ref().map(|names| Value::Text(names.join(","))))
    }

    pub(super) fn assoc_comment(&self) -> Value {
        self.of_association("assoc_comment", |_| None)
    }
}

pub(super) fn batch_script(request: &Request) -> Option<String> {
    (request.submission().command == Command::Sbatch).then(|| match request.script() {
        Some(script) => String::from_utf8_lossy(&script).into_owned(),
        None => "#!/bin/sh\n".to_owned(),
    })
}

//! A script, loaded into a sandbox of its own as the controller loads it.

use mlua::{Function, IntoLuaMulti, Table};

use super::call::ScriptCall;
use super::client::ClientOptions;
use super::run::Run;
use super::view::Sender;
use super::{Guest, Host, ScriptKind};
use crate::job::{JobDesc, User};
use crate::model::Doubt;
use crate::sandbox::{Guess, LuaDialect, LuaError, LuaFault, LuaFile, Notes, OwnWork, Sandbox, own_lua};
use crate::site::QueuedJob;

#[derive(Debug)]
pub(super) struct LoadedScript {
    /// Of `host.lua`, the function that calls any other.
    enter: Function,
    /// What leads to each of the script's first two functions: submit and modify, or defaults and filter.
    entries: [Function; 2],
    dialect: LuaDialect,
    /// What the script did while it loaded bears on every call.
    loading: Run,
    sandbox: Sandbox,
}

impl LoadedScript {
    pub fn new(host: &Host) -> Result<Self, LuaError> {
        let sandbox = Sandbox::new(&host.options.sandbox)?;
        let dialect = host.dialect(&sandbox)?;
        sandbox.emulate(dialect)?;
        let partitions = host.site.partitions.iter().map(|partition| partition.name.as_str());
        let partitions = sandbox.lua().create_sequence_from(partitions)?;
        let mut calls: Table = sandbox
            .call(&sandbox.load_own(own_lua!("job_submit/host.lua"))?, (partitions, sandbox.seal()?))?;
        let (enter, mut entries) = (calls.raw_get("enter")?, ["submit", "modify"]);
        if host.kind() == ScriptKind::CliFilter {
            calls = sandbox
                .call(&calls.raw_get("client")?, sandbox.load_own(own_lua!("job_submit/client.lua"))?)?;
            entries = ["defaults", "filter"];
        }
        // A script believes itself to be where Slurm keeps it.
        let name = format!("/etc/slurm/{}", host.kind().file_name());
        let script = sandbox.load(&LuaFile { name, ..host.script.clone() })?;
        let entries = [calls.raw_get(entries[0])?, calls.raw_get(entries[1])?];
        let mut loaded = Self { enter, entries, dialect, loading: Run::default(), sandbox };

        let (mut no_job, nobody) = (JobDesc::default(), User::default());
        let mut call = loaded.start(host, &mut no_job, Sender { user: &nobody, request: None }, None);
        let code = loaded.enter(&mut call, &loaded.enter, script)?;
        if let Some(problem) = loaded.load_problem(host.kind(), code)? {
            return Err(LuaError::in_file(&host.script.path, problem));
        }
        let unchecked = doubts(host, &mut loaded.sandbox.take_notes()).collect();
        loaded.loading = Run { unchecked, module_failures: loaded.take_module_failures(), ..call.run };
        loaded.loading.messages.clear();
        loaded.take_guesses()?;
        let stubs = (!host.options.sandbox.stubs.is_empty()).then(|| loaded.sandbox.stubs()).transpose()?;
        loaded.sandbox.keep_state((calls.raw_get::<Table>("shared")?, stubs))?;
        Ok(loaded)
    }

    /// Why Slurm would not take a script that has run, and returned `code`.
    fn load_problem(&self, kind: ScriptKind, code: Option<i32>) -> mlua::Result<Option<String>> {
        if let Some(code) = code.filter(|code| *code != 0) {
            return Ok(Some(format!("the script returns {code} as it loads")));
        }
        for name in kind.functions() {
            if !self.sandbox.lua().globals().raw_get::<mlua::Value>(*name)?.is_function() {
                return Ok(Some(format!("the script must define `{name}`")));
            }
        }
        Ok(None)
    }

    /// Calls `slurm_job_modify` if there is a queued job, and else `slurm_job_submit`.
    pub fn run(
        &self,
        host: &Host,
        job: &mut JobDesc,
        sender: Sender,
        queued: Option<&QueuedJob>,
    ) -> Result<Run, LuaError> {
        let is_same =
            |other: JobDesc, job: &JobDesc| JobDesc { carried: job.carried.clone(), ..other } == *job;
        self.with_guesses(host, job, |job| self.once(host, job, sender, queued), is_same)
    }

    /// Calls `slurm_cli_setup_defaults`, and then `slurm_cli_pre_submit`.
    pub fn filter(&self, host: &Host, options: &mut ClientOptions, sender: Sender) -> Result<Run, LuaError> {
        let once = |options: &mut ClientOptions| {
            let (mut no_job, component) = (JobDesc::default(), options.component as f64);
            let mut call =
                ScriptCall { options: Some(options), ..self.start(host, &mut no_job, sender, None) };
            let mut result = self.enter(&mut call, &self.enter, &self.entries[0]);
            if matches!(result, Ok(None | Some(0)) | Err(LuaError { fault: LuaFault::Error(_), .. })) {
                let second = self.enter(&mut call, &self.enter, (&self.entries[1], component));
                result = if matches!(second, Ok(None | Some(0))) { result.and(second) } else { second };
            }
            Ok(self.tidy_up(host, call.finish(result)?))
        };
        let is_same = |other: ClientOptions, options: &ClientOptions| other.request.is(&options.request);
        self.with_guesses(host, options, once, is_same)
    }

    /// Runs the script on its subject. Wherever a guess mattered it is run again, to see whether that changes anything.
    fn with_guesses<T: Clone>(
        &self,
        host: &Host,
        subject: &mut T,
        once: impl Fn(&mut T) -> Result<Run, LuaError>,
        is_same: impl Fn(T, &T) -> bool,
    ) -> Result<Run, LuaError> {
        let sent = subject.clone();
        let mut run = once(subject)?;
        // A trusted script's commands must not run twice.
        if self.is_spent() || host.options.sandbox.trusted {
            return Ok(run);
        }
        for (guess, mattered) in self.take_guesses()? {
            let doubt = match (guess, self.dialect) {
                _ if !mattered || self.is_spent() => continue,
                (Guess::Version, LuaDialect::Certain(_)) => continue,
                (Guess::Version, LuaDialect::Assumed(version)) => Doubt::LuaVersion(version.to_string()),
                (Guess::Order, _) => Doubt::OrderOfPairs,
            };
            let mut other_subject = sent.clone();
            self.sandbox.flip(guess)?;
            let other = once(&mut other_subject);
            self.sandbox.flip(guess)?;
            self.take_guesses()?;
            if !other
                .is_ok_and(|other| other.end.error() == run.end.error() && is_same(other_subject, subject))
            {
                run.unchecked.push(doubt);
            }
        }
        Ok(run)
    }

    fn take_module_failures(&self) -> Vec<String> {
        self.sandbox
            .lua()
            .app_data_mut::<Guest>()
            .map(|mut guest| std::mem::take(&mut guest.failures))
            .unwrap_or_default()
    }

    pub fn is_spent(&self) -> bool {
        self.sandbox.is_spent()
    }

    /// Each guess, and whether it has mattered since this was last asked.
    fn take_guesses(&self) -> mlua::Result<[(Guess, bool); 2]> {
        let taken = |guess| mlua::Result::Ok((guess, self.sandbox.take_mattered(guess)?));
        Ok([taken(Guess::Version)?, taken(Guess::Order)?])
    }

    fn once(
        &self,
        host: &Host,
        job: &mut JobDesc,
        sender: Sender,
        queued: Option<&QueuedJob>,
    ) -> Result<Run, LuaError> {
        let mut call = self.start(host, job, sender, queued);
        if let Some(mut guest) = self.sandbox.lua().app_data_mut::<Guest>() {
            guest.groups.clone_from(&sender.user.groups);
        }
        let view = call.view();
        let uid = f64::from(view.uid());
        // `part_list` is that of the job's owner, who need not be the one who asks for a change.
        let (function, owner) =
            queued.map_or((&self.entries[0], view), |job| (&self.entries[1], view.of_queued(job)));
        let hidden = owner.hidden_partitions();
        let result = self.enter(&mut call, function, (hidden, uid));
        let mut run = call.finish(result)?;
        if queued.is_some() && !host.release.lua_modify_tells_user {
            run.messages.clear();
        }
        Ok(self.tidy_up(host, run))
    }

    /// Adds the sandbox's notes to a run, and puts the script back as it was.
    fn tidy_up(&self, host: &Host, mut run: Run) -> Run {
        let mut notes = self.sandbox.take_notes();
        run.unchecked
            .extend(doubts(host, &mut notes).filter(|doubt| !self.loading.unchecked.contains(doubt)));
        run.log = notes.log;
        run.module_failures.extend(self.take_module_failures());
        self.sandbox.restore_state();
        run
    }

    fn start<'a>(
        &'a self,
        host: &'a Host,
        job: &'a mut JobDesc,
        sender: Sender<'a>,
        queued: Option<&'a QueuedJob>,
    ) -> ScriptCall<'a> {
        let (site, release, sandbox) = (host.site, host.release, &self.sandbox);
        ScriptCall {
            job,
            sender,
            queued,
            options: None,
            site,
            release,
            sandbox,
            run: self.loading.clone(),
            last_code: None,
            last_told: None,
            bytes_kept: 0,
        }
    }

    /// Calls one of the functions of `host.lua`, and returns the script's code if it gave a number.
    fn enter(
        &self,
        call: &mut ScriptCall,
        function: &Function,
        arguments: impl IntoLuaMulti,
    ) -> Result<Option<i32>, LuaError> {
        let lua = self.sandbox.lua();
        let returned: mlua::Value = lua.scope(|scope| {
            let ask = scope.create_function_mut(|_, question| OwnWork::run(|| call.answer(question)))?;
            Ok(self.sandbox.call(function, (ask, arguments)))
        })??;
        Ok(lua.coerce_number(returned)?.map(|code| code as i32))
    }
}

/// Offline, stubs are how the user describes the controller's machine. On a cluster they stand in for a real one.
fn doubts(host: &Host, notes: &mut Notes) -> impl Iterator<Item = Doubt> {
    let is_real = host.site.origin.source.is_at_hand();
    notes
        .assumed
        .drain(..)
        .map(Doubt::ScriptWasTold)
        .chain((notes.stubbed && is_real).then_some(Doubt::Stubs))
}

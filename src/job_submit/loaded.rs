//! A script, loaded into a sandbox of its own as the controller loads it.

use mlua::{Function, IntoLuaMulti, Table};

use super::call::Call;
use super::fields::{self, CONSTANTS, FUNCTIONS};
use super::run::{End, Run};
use super::view::Sender;
use super::{Host, SCRIPT_PATH};
use crate::job::{JobDesc, User};
use crate::sandbox::{Dialect, Failure, Fault, LuaVersion, Sandbox, Source, own_lua};
use crate::site::QueuedJob;

/// ESLURM_LUA_FUNC_FAILED_RUNTIME_ERROR.
const SCRIPT_FAILED: i32 = 7405;

#[derive(Debug)]
pub(super) struct Loaded {
    submit: Function,
    modify: Function,
    dialect: Dialect,
    /// What the script did while it loaded bears on every call.
    loading: Run,
    sandbox: Sandbox,
}

impl Loaded {
    pub fn new(host: &Host) -> Result<Self, Failure> {
        let sandbox = Sandbox::new(&host.options.sandbox)?;
        let dialect = host.dialect(&sandbox)?;
        sandbox.emulate(dialect)?;
        let calls: Table = sandbox.call(&sandbox.load_own(own_lua!("job_submit/host.lua"))?, {
            let (release, lua) = (host.release, sandbox.lua());
            let constants = CONSTANTS.iter().filter(|constant| (constant.exists)(release));
            let constants =
                lua.create_table_from(constants.map(|constant| (constant.name, constant.access as f64)))?;
            constants
                .raw_set("CLUSTER_NAME", host.site.config.cluster_name.as_deref().map(str::to_lowercase))?;
            let library = FUNCTIONS.iter().filter(|entry| (entry.exists)(release)).map(|entry| entry.name);
            let partitions = host.site.partitions.iter().map(|partition| partition.name.as_str());
            (constants, lua.create_sequence_from(library)?, lua.create_sequence_from(partitions)?)
        })?;
        let script = sandbox.load(&Source { name: SCRIPT_PATH.into(), ..host.script.clone() })?;
        let (submit, modify) = (calls.raw_get("submit")?, calls.raw_get("modify")?);
        let mut loaded = Self { submit, modify, dialect, loading: Run::default(), sandbox };

        let (mut no_job, nobody) = (JobDesc::default(), User::default());
        let mut call = loaded.start(host, &mut no_job, Sender { user: &nobody, request: None }, None);
        let code = loaded.enter(&mut call, &calls.raw_get("load")?, script)?;
        if let Some(code) = code.filter(|code| *code != 0) {
            return Err(Failure::in_file(
                &host.script.path,
                format!("the script returns {code} as it loads"),
            ));
        }
        for name in ["slurm_job_submit", "slurm_job_modify"] {
            if !loaded.sandbox.lua().globals().raw_get::<mlua::Value>(name)?.is_function() {
                return Err(Failure::in_file(&host.script.path, format!("the script must define `{name}`")));
            }
        }
        loaded.loading = Run { unchecked: loaded.sandbox.take_notes().assumed, ..call.run };
        loaded.loading.messages.clear();
        loaded.sandbox.take_version_mattered()?;
        loaded.sandbox.keep_state(())?;
        Ok(loaded)
    }

    /// Calls `slurm_job_modify` if there is a queued job, and else `slurm_job_submit`.
    pub fn run(
        &self,
        host: &Host,
        job: &mut JobDesc,
        sender: Sender,
        queued: Option<&QueuedJob>,
    ) -> Result<Run, Failure> {
        let Dialect::Assumed(version) = self.dialect else { return self.once(host, job, sender, queued) };
        let mut other_job = job.clone();
        let mut run = self.once(host, job, sender, queued)?;
        // A trusted script's commands must not run twice.
        if self.sandbox.take_version_mattered()? && !host.options.sandbox.trusted {
            self.sandbox.behave_as(if version == LuaVersion::V51 {
                LuaVersion::V54
            } else {
                LuaVersion::V51
            })?;
            let other = self.once(host, &mut other_job, sender, queued);
            self.sandbox.behave_as(version)?;
            self.sandbox.take_version_mattered()?;
            other_job.carried.clone_from(&job.carried);
            if !other.is_ok_and(|other| other.end.error() == run.end.error() && other_job == *job) {
                run.unchecked
                    .push(format!("the controller's Lua version, taken to be {version} (see `--lua`)"));
            }
        }
        Ok(run)
    }

    fn once(
        &self,
        host: &Host,
        job: &mut JobDesc,
        sender: Sender,
        queued: Option<&QueuedJob>,
    ) -> Result<Run, Failure> {
        let mut call = self.start(host, job, sender, queued);
        let uid = call.view().uid();
        let owner = queued.map_or(sender, |job| Sender { user: &job.user, request: None });
        let view = super::view::View { sender: owner, ..call.view() };
        let owner_uid = queued.map_or(uid, |_| view.uid());
        let hidden: Vec<_> =
            host.site.partitions.iter().map(|partition| !view.may_use(partition, owner_uid)).collect();
        let hidden = hidden.contains(&true).then_some(hidden);

        let function = if queued.is_some() { &self.modify } else { &self.submit };
        let result = self.enter(&mut call, function, (hidden, f64::from(uid)));
        let mut run = call.run;
        let text = |code| fields::error_text(code, host.release);
        run.end = match result {
            Ok(None) => End::NoCode,
            Ok(Some(0)) => End::Admitted,
            Ok(Some(code)) => {
                let place = call.last_code.filter(|(named, _)| *named == code).and_then(|(_, place)| place);
                End::Refused { code, error: text(code), place: place.or(call.last_told) }
            }
            Err(failure @ Failure { fault: Fault::Error(_), .. }) => {
                let error = host.release.lua_error_refuses.then(|| text(SCRIPT_FAILED));
                if error.is_some() {
                    run.messages = vec![self.sandbox.as_lua_words_it(&failure)];
                }
                End::Crashed { failure, error }
            }
            Err(failure @ Failure { fault: Fault::Time { .. } | Fault::Memory { .. }, .. }) => {
                return Err(failure);
            }
            Err(failure) => End::Stopped(failure),
        };
        if queued.is_some() && !host.release.lua_modify_tells_user {
            run.messages.clear();
        }
        let notes = self.sandbox.take_notes();
        run.log = notes.log;
        run.unchecked
            .extend(notes.assumed.into_iter().filter(|phrase| !self.loading.unchecked.contains(phrase)));
        self.sandbox.restore_state()?;
        Ok(run)
    }

    fn start<'a>(
        &'a self,
        host: &'a Host,
        job: &'a mut JobDesc,
        sender: Sender<'a>,
        queued: Option<&'a QueuedJob>,
    ) -> Call<'a> {
        let (site, release, sandbox) = (host.site, host.release, &self.sandbox);
        Call {
            job,
            sender,
            queued,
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
        call: &mut Call,
        function: &Function,
        arguments: impl IntoLuaMulti,
    ) -> Result<Option<i32>, Failure> {
        let lua = self.sandbox.lua();
        let returned: mlua::Value = lua.scope(|scope| {
            let ask = scope.create_function_mut(|_, question| call.answer(question))?;
            Ok(self.sandbox.call(function, (ask, arguments)))
        })??;
        Ok(lua.coerce_number(returned)?.map(|code| code as i32))
    }
}

//! Sets up the site, the script and the policies that a test names, and submits its request there.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::answer::{TestAnswer, check_script};
use super::modify::{modify, queued};
use super::setup::{Setup, Stubs, user_named};
use super::{BenchResult, Defaults};
use crate::engine::Engine;
use crate::job_submit::{Script, ScriptKind, ScriptOptions};
use crate::model::Occupancy;
use crate::policy;
use crate::predict::Cluster;
use crate::report::Verdict;
use crate::report::escape::command_line;
use crate::request::{self, Command, Request, Submission};
use crate::rules::Rules;
use crate::sandbox::{LuaFile, SandboxSettings};
use crate::site::Site;

pub(super) struct Bench {
    file: PathBuf,
    defaults: Defaults,
    sites: RefCell<HashMap<PathBuf, Arc<Site>>>,
    /// Those of the last request. A policy forgets each request, and to load it takes longer than most tests.
    rules: RefCell<Option<(Vec<LuaFile>, Rules)>>,
}

impl Bench {
    pub fn new(file: &Path, defaults: &Defaults) -> Self {
        Self {
            file: file.to_owned(),
            defaults: defaults.clone(),
            sites: RefCell::default(),
            rules: RefCell::default(),
        }
    }

    /// With a `change`, the job is submitted and then modified.
    pub fn send(
        &self,
        command: Command,
        args: Vec<String>,
        change: Option<Vec<String>>,
        setup: &Setup,
    ) -> BenchResult<TestAnswer> {
        let command = match setup.command.as_deref().filter(|_| change.is_some()) {
            Some(name) => [Command::Sbatch, Command::Salloc, Command::Srun]
                .into_iter()
                .find(|known| known.name() == name)
                .ok_or("`command` must be \"sbatch\", \"salloc\" or \"srun\"")?,
            None => command,
        };
        let site = self.site(setup)?;
        let cluster = self.cluster(&site, setup)?;
        let policies = self.policies(setup)?;
        let rules = match self.rules.take() {
            Some((last, rules)) if last == policies => rules,
            _ => {
                let coverage = self.defaults.script.sandbox.coverage.clone();
                policy::rules(&policies, &SandboxSettings { coverage, ..SandboxSettings::default() })?
            }
        };
        let engine =
            Engine { rules, adjust: setup.adjust.unwrap_or(!policies.is_empty()), ..Engine::new(&cluster) };
        let answer = self.answer(&engine, command, args, change, setup);
        self.rules.replace(Some((policies, engine.rules)));
        answer
    }

    fn answer(
        &self,
        engine: &Engine<'_>,
        command: Command,
        args: Vec<String>,
        change: Option<Vec<String>>,
        setup: &Setup,
    ) -> BenchResult<TestAnswer> {
        let (cluster, site) = (engine.predictor.cluster(), engine.predictor.site());
        let user = setup.user(self.defaults.user.as_deref(), site)?;
        let owner = setup.owner.as_deref().map_or_else(|| user.clone(), |name| user_named(Some(name), site));

        let mut story = format!("{} {}", command.name(), command_line(&args));
        let request = self.request(command, args, setup, cluster)?;
        let is_mistyped = !request.errors().is_empty();
        let (report, job) = engine.answer(request.clone(), &owner)?;
        let prediction = engine.predictor.predict(&job, &owner);
        let runs: Vec<_> = prediction.runs().collect();
        if let Some(cause) = report.cause() {
            story += &format!("\n{}: {}", report.verdict().name(), cause.message);
        }
        if !setup.allow_errors {
            runs.iter().try_for_each(|run| check_script(run, &story))?;
            // Or a test of a refusal would pass on a request that the script never saw.
            if is_mistyped {
                return Err(format!("the request never reaches the controller: {story}").into());
            }
            if report.verdict() == Verdict::Unknown {
                return Err(story.into());
            }
        }
        let Some(change) = change else {
            let result = serde_json::to_value(&report)?;
            return Ok(TestAnswer::new(result, story, &prediction.desc, &runs, cluster.model().release));
        };
        if report.verdict() >= Verdict::Refused {
            return Err(format!("there is no job to modify: {story}").into());
        }
        modify(engine, &change, &user, &queued(&request, &report, &prediction, owner, setup), setup)
    }

    /// A path of the test's, in the form that is shortest for whoever runs it.
    pub fn path(&self, relative: &Path) -> PathBuf {
        super::tidy(&self.file.parent().unwrap_or(Path::new("")).join(relative))
    }

    fn site(&self, setup: &Setup) -> BenchResult<Arc<Site>> {
        if let Some(text) = &setup.slurm_conf {
            return Ok(Arc::new(Site::from_conf(text, &setup.gres_conf)?));
        }
        let holds_site =
            |folder: &PathBuf| ["slurm.conf", "nodes.txt"].iter().any(|name| folder.join(name).exists());
        let path = match &setup.site {
            Some(name) if name == Path::new("demo") => name.clone(),
            Some(path) => self.path(path),
            None => (self.defaults.site.clone())
                .or_else(|| [".", ".."].iter().map(|near| self.path(Path::new(near))).find(holds_site))
                .ok_or("there is no site: put a slurm.conf or a snapshot beside the test, or name one with `setup { site = ... }`")?,
        };
        let mut sites = self.sites.borrow_mut();
        if !sites.contains_key(&path) {
            sites.insert(path.clone(), Arc::new(Site::open(&path)?));
        }
        Ok(sites[&path].clone())
    }

    fn cluster(&self, site: &Arc<Site>, setup: &Setup) -> BenchResult<Cluster> {
        let mut options = self.defaults.script.clone();
        options.file = setup.job_submit.as_ref().map(|file| self.path(file)).or(options.file);
        options.lua =
            setup.lua.as_ref().map(|version| version.to_string().parse()).transpose()?.or(options.lua);
        for stubs in &setup.stubs {
            options.sandbox.stubs.push(match stubs {
                Stubs::File(file) => LuaFile::open(self.path(file))?,
                Stubs::Code(code) => LuaFile::new("stubs", code),
            });
        }
        if options.file.is_none()
            && site.job_submit_script().is_none()
            && site.origin.job_submit_file.is_some()
        {
            return Err("the site has a job_submit.lua, but without `JobSubmitPlugins=lua` its controller does not run it".into());
        }
        let version = setup.slurm.as_ref().map(|version| version.to_string().parse()).transpose()?;
        let version = version.or(self.defaults.slurm);
        let file = setup.cli_filter.as_ref().map(|file| self.path(file)).or(self.defaults.cli_filter.clone());
        let cli_filter =
            Script::find(site, ScriptOptions { kind: ScriptKind::CliFilter, file, ..options.clone() })?;
        let script = Script::find(site, options)?;
        let mut cluster = Cluster::hosting(site.clone(), version, script, cli_filter);
        if self.defaults.idle {
            cluster.occupancy = Occupancy::Idle;
        }
        Ok(cluster)
    }

    fn policies(&self, setup: &Setup) -> BenchResult<Vec<LuaFile>> {
        let find = |name: &String| match Path::new(name) {
            name if policy::is_name(name) => policy::find(name),
            file => policy::find(self.path(file)),
        };
        let mut policies = match &setup.policy {
            Some(names) => names.split()?.iter().map(find).collect::<Result<_, _>>()?,
            None => self.defaults.policies.clone(),
        };
        policies.extend(setup.policy_code.iter().map(|code| LuaFile::new("policy_code", code)));
        Ok(policies)
    }

    fn request(
        &self,
        command: Command,
        args: Vec<String>,
        setup: &Setup,
        cluster: &Cluster,
    ) -> BenchResult<Request> {
        let named = request::operand(command, &args, &cluster.dialect).filter(|_| command == Command::Sbatch);
        let script = match (&setup.script, named.and_then(|index| args.get(index))) {
            (Some(text), _) => Some(text.clone().into_bytes()),
            (None, Some(name)) => Some(LuaFile::open(self.path(Path::new(name)))?.text.to_vec()),
            (None, None) => None,
        };
        let env = setup.env.iter().map(|(name, value)| (name.clone(), value.to_string())).collect();
        Ok(Request::read(Submission { command, args, script, env, work_dir: None }, cluster.dialect.clone()))
    }
}

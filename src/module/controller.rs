//! Decides what to do about each job that the controller is given.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use mlua::{Lua, Table};

use super::advice::{Advice, changes};
use super::extras::Extras;
use super::job::JobFields;
use super::live::LiveSite;
use super::{Fallible, ModuleSettings};
use crate::engine::Engine;
use crate::job::{JobDesc, User};
use crate::job_submit::fields::ACCESS_DENIED;
use crate::predict::{Cluster, Job, Predictor};
use crate::report::{Code, Diagnostic, Verdict};
use crate::rules::{Adjusted, Reach, Rules};
use crate::site::{Access, Partition, PartitionState, Site};
use crate::slurm::release::Version;

pub(super) struct Controller {
    fields: JobFields,
    extras: Extras,
    live: LiveSite,
    /// The same nodes, for [`Self::at_best`] to give partitions to.
    lenient: RefCell<Arc<Site>>,
    version: Version,
    /// `None` only while an engine has them.
    rules: Option<Rules>,
    adjust: bool,
    refuse: bool,
}

impl Controller {
    pub fn new(
        lua: &Lua,
        site: Site,
        version: Version,
        (mut rules, extras): (Rules, Extras),
        settings: &ModuleSettings,
    ) -> mlua::Result<Self> {
        let fields = JobFields::new(lua, version.release(), rules.has_policy())?;
        let live = LiveSite::new(lua, site, version.release())?;
        let lenient =
            Site { config: live.site.config.clone(), nodes: live.site.nodes.clone(), ..Site::default() };
        // A plugin that runs after the script may move the job to a partition with other limits.
        rules.reach =
            if live.site.config.job_submit_plugins.is_empty() { Reach::Rescue } else { Reach::Policy };
        let ModuleSettings { adjust, refuse, .. } = *settings;
        Ok(Self {
            fields,
            extras,
            live,
            lenient: RefCell::new(lenient.into()),
            version,
            rules: Some(rules),
            adjust,
            refuse,
        })
    }

    /// With a `job_rec`, `job_desc` is a change that the owner of that job asks for.
    pub fn advise(
        &mut self,
        lua: &Lua,
        job_desc: &Table,
        part_list: &Table,
        job_rec: Option<&Table>,
    ) -> Fallible<Advice> {
        if job_rec.is_some() && !self.rules.as_ref().is_some_and(Rules::judges_updates) {
            return Ok(Advice::default());
        }
        let (mut desc, mut user) = self.fields.read(job_desc)?;
        let queued =
            job_rec.map(|job_rec| self.fields.read_queued(job_rec, &self.extras, &mut user)).transpose()?;
        if queued.is_none() {
            self.extras.add_fields(job_desc, &mut desc)?;
        }
        self.extras.add_groups(lua, &mut user);
        if self.rules.as_ref().is_some_and(Rules::has_policy) {
            self.live.refresh_all(part_list)?;
        } else {
            self.live.refresh_for(desc.partition.as_deref(), part_list)?;
        }
        // The site's script is the caller, so it has had its say.
        let cluster = Cluster::unfiltered(self.live.site.clone(), Some(self.version));
        let rules = self.rules.take().ok_or("the rules are in use")?;
        let engine = Engine { predictor: Predictor::new(&cluster), rules, adjust: true, suggest: true };
        // The next job needs the rules, whatever becomes of this one.
        let advice = catch_unwind(AssertUnwindSafe(|| match &queued {
            Some(job) => self.advise_on_update(&engine, job, &desc, &user),
            None => self.advise_on(&engine, Job::sent(desc, cluster.model().release), &user),
        }));
        self.rules = Some(engine.rules);
        advice.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// The controller does much else between two jobs, so all code is cold here, and a job costs as much as it runs
    /// of it. Hence a report is put together only for the sake of a fix.
    fn advise_on(&self, engine: &Engine, job: Job, user: &User) -> Fallible<Advice> {
        let settled = engine.settle(job, user)?;
        let (adjusted, written, (_, now)) = (&settled.adjusted, &settled.as_written, settled.now());
        let mut advice = Advice::default();
        if let Some(refusal) = &adjusted.refusal {
            self.refuse(&mut advice, "", refusal);
            return Ok(advice);
        }
        self.pass_on(&mut advice, adjusted);
        if self.adjust && adjusted.changed.is_some() {
            advice.assignments = self.fields.assignments(&written.desc, &now.desc)?;
        }
        let submitted = if self.adjust { now } else { written };
        let fails = submitted.verdict() > Verdict::Unknown
            && self.explain_failure(&mut advice, &submitted.desc, user);
        if fails && self.refuse {
            if now.verdict().starts() {
                changes(&adjusted.adjustments).for_each(|change| advice.tell(&format!("try {change}")));
            } else if let Some(fix) = engine.report_on(&settled, user)?.fixes.first() {
                advice.tell(&format!("try {}", fix.summary));
            }
        }
        Ok(advice)
    }

    fn advise_on_update(
        &self,
        engine: &Engine,
        job: &JobDesc,
        change: &JobDesc,
        owner: &User,
    ) -> Fallible<Advice> {
        let (said, mut advice) =
            (engine.rules.judge_update(&engine.predictor, owner, job, change)?, Advice::default());
        match &said.refusal {
            Some(refusal) => self.refuse(&mut advice, "", refusal),
            None => self.pass_on(&mut advice, &said),
        }
        Ok(advice)
    }

    /// Logs the rules' warnings and changes, and tells the user of those that take effect.
    fn pass_on(&self, advice: &mut Advice, adjusted: &Adjusted) {
        for warning in &adjusted.warnings {
            advice.log(&format!("warning: {}", warning.message));
            if self.adjust || self.refuse {
                advice.explain("warning: ", warning);
            }
        }
        for change in changes(&adjusted.adjustments) {
            advice.log(&format!("{} {change}", if self.adjust { "adjusted" } else { "would adjust" }));
            if self.adjust {
                advice.tell(&format!("adjusted {change}"));
            }
        }
    }

    /// Returns whether the job is sure to fail.
    fn explain_failure(&self, advice: &mut Advice, desc: &JobDesc, user: &User) -> bool {
        match self.at_best(desc, user) {
            Some((Verdict::Blocked, cause)) => self.refuse(advice, "this job would never start: ", &cause),
            // Slurm has the last word where it will speak, so a mistake here costs no job.
            Some((Verdict::Refused, cause)) => {
                advice.log(&format!("expects a refusal: {}", cause.message));
                if self.refuse {
                    advice.explain("", &cause);
                }
            }
            _ => return false,
        }
        true
    }

    fn refuse(&self, advice: &mut Advice, prefix: &str, cause: &Diagnostic) {
        advice.log(&format!("{}: {}", if self.refuse { "refused" } else { "would refuse" }, cause.message));
        if self.refuse {
            (advice.refuse, advice.assignments) = (Some(error_for(cause.code)), Vec::new());
            advice.explain(prefix, cause);
        }
    }

    /// How and why a job fails if all that the module cannot see is in its favour. `None` where that is unsure.
    fn at_best(&self, desc: &JobDesc, user: &User) -> Option<(Verdict, Diagnostic)> {
        let site = &self.live.site;
        let default = site.default_partition().map(|partition| partition.name.as_str());
        let listed: Vec<&str> = desc.partition.as_deref().or(default)?.split(',').collect();
        let partitions = site.partitions.iter().filter(|it| listed.contains(&it.name.as_str()));
        // A plugin or an Alternate may still move it, and a reservation may give it other nodes.
        if !site.config.job_submit_plugins.is_empty()
            || partitions.clone().any(|it| it.state != PartitionState::Up)
            || !listed.iter().all(|name| self.live.knows_nodes_of(name))
            || desc.reservation.is_some()
            || desc.flags.overcommit
        {
            return None;
        }
        let mut lenient = self.lenient.borrow_mut();
        Arc::make_mut(&mut lenient).partitions = partitions.enumerate().map(waived).collect();
        let cluster = Cluster::unfiltered(lenient.clone(), Some(self.version));
        let engine = Engine::new(&cluster);
        // Features can be changed, and licences added, while the controller runs.
        let mut desc = JobDesc { features: None, prefer: None, licenses: None, ..desc.clone() };
        // The user may be an operator, who can give a negative one.
        desc.carried.remove("nice");
        let job = Job::sent(desc, cluster.model().release);
        let prediction = engine.predictor.predict(&job, user);
        Some((prediction.verdict(), engine.explain(&job, &prediction, user).into_iter().next()?))
    }
}

fn error_for(cause: Code) -> i32 {
    const REQUESTED_NODE_CONFIG_UNAVAILABLE: i32 = 2014;
    if cause == Code::PolicyRefused { ACCESS_DENIED } else { REQUESTED_NODE_CONFIG_UNAVAILABLE }
}

/// Without the limits that a QOS could waive, and open to all.
fn waived((id, partition): (usize, &Partition)) -> Partition {
    Partition {
        id: Some(id),
        min_nodes: 0,
        max_nodes: None,
        max_time: None,
        qos: None,
        root_only: false,
        disable_root_jobs: false,
        requires_reservation: false,
        alloc_nodes: None,
        accounts: Access::All,
        qos_access: Access::All,
        ..partition.clone()
    }
}

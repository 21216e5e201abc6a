//! Decides what to do about each job that the controller is given.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use mlua::Table;

use super::advice::{Advice, changes};
use super::live::LiveSite;
use super::{Fallible, Settings};
use crate::engine::Engine;
use crate::job::{JobDesc, User};
use crate::job_submit::{Value, fields};
use crate::predict::{Cluster, Job};
use crate::report::{Code, Report, Verdict};
use crate::rules::Rules;
use crate::site::{Access, Partition, PartitionState, Site};
use crate::slurm::Release;
use crate::slurm::release::Version;

pub(super) struct Controller {
    live: LiveSite,
    version: Version,
    /// `None` only while an engine has them.
    rules: Option<Rules>,
    adjust: bool,
    refuse: bool,
}

impl Controller {
    pub fn new(site: Site, version: Version, rules: Rules, settings: &Settings) -> Self {
        let Settings { adjust, refuse, .. } = *settings;
        Self { live: LiveSite::new(site), version, rules: Some(rules), adjust, refuse }
    }

    pub fn advise(&mut self, job_desc: &Table, part_list: &Table) -> Fallible<Advice> {
        let release = self.version.nearest();
        let written = read_job(job_desc, release)?;
        let mut user = User { uid: job_desc.get("user_id")?, ..User::default() };
        if self.rules.as_ref().is_some_and(Rules::has_policy) {
            // Only a policy needs the name, which the controller may have to look up, or other partitions.
            user.name = job_desc.get("user_name")?;
            self.live.refresh_all(part_list)?;
        } else {
            self.live.refresh_for(written.partition.as_deref(), part_list)?;
        }
        let (report, adjusted) = self.apply_rules(&written, &user)?;

        let mut advice = Advice::default();
        if report.has(Code::PolicyRefused) {
            self.refuse(&mut advice, &report, "");
            return Ok(advice);
        }
        for warning in report.diagnostics.iter().filter(|found| found.code == Code::PolicyWarning) {
            advice.log(&format!("warning: {}", warning.message));
            if self.adjust || self.refuse {
                advice.explain("warning: ", warning);
            }
        }
        for change in changes(&report.adjustments) {
            advice.log(&format!("{} {change}", if self.adjust { "adjusted" } else { "would adjust" }));
            if self.adjust {
                advice.tell(&format!("adjusted {change}"));
            }
        }
        let as_written = report.as_written.as_ref().unwrap_or(&report.outcome);
        let (submitted, outcome) =
            if self.adjust { (&adjusted, &report.outcome) } else { (&written, as_written) };
        advice.assignments = assignments(&written, submitted, release)?;
        if outcome.verdict > Verdict::Unknown {
            self.advise_on_failure(&mut advice, submitted, &user, &report)?;
        }
        Ok(advice)
    }

    /// Predicts without the site's filter, which is the caller.
    fn apply_rules(&mut self, desc: &JobDesc, user: &User) -> Fallible<(Report, JobDesc)> {
        let cluster = Cluster::with_script(&self.live.site, Some(self.version), None);
        let mut engine = Engine { suggest: self.refuse, ..Engine::new(&cluster) };
        engine.rules = self.rules.take().ok_or("the rules are in use")?;
        let job = Job::sent(desc.clone(), cluster.model.release);
        // The next job needs the rules, whatever becomes of this one.
        let answer = catch_unwind(AssertUnwindSafe(|| engine.answer(job, user)));
        self.rules = Some(engine.rules);
        match answer.unwrap_or_else(|panic| resume_unwind(panic))? {
            (report, Job::Sent { desc, .. }) => Ok((report, *desc)),
            (_, Job::Typed { .. }) => Err("the rules changed the kind of job".into()),
        }
    }

    fn advise_on_failure(
        &self,
        advice: &mut Advice,
        desc: &JobDesc,
        user: &User,
        report: &Report,
    ) -> Fallible<()> {
        let Some(at_best) = self.at_best(desc, user)? else { return Ok(()) };
        match (at_best.verdict(), at_best.cause()) {
            (Verdict::Blocked, _) => self.refuse(advice, &at_best, "this job would never start: "),
            // Slurm has the last word where it will speak, so a mistake here costs no job.
            (Verdict::Refused, Some(cause)) => {
                advice.log(&format!("expects a refusal: {}", cause.message));
                if self.refuse {
                    advice.explain("", cause);
                }
            }
            _ => return Ok(()),
        }
        if self.refuse && report.verdict().starts() {
            changes(&report.adjustments).for_each(|change| advice.tell(&format!("try {change}")));
        } else if let Some(fix) = report.fixes.first() {
            advice.tell(&format!("try {}", fix.summary));
        }
        Ok(())
    }

    fn refuse(&self, advice: &mut Advice, report: &Report, prefix: &str) {
        let Some(cause) = report.cause() else { return };
        advice.log(&format!("{}: {}", if self.refuse { "refused" } else { "would refuse" }, cause.message));
        if self.refuse {
            (advice.refuse, advice.assignments) = (true, Vec::new());
            advice.explain(prefix, cause);
        }
    }

    /// What becomes of a job if all that the module cannot see is in its favour. `None` where even that is unsure.
    fn at_best(&self, desc: &JobDesc, user: &User) -> Fallible<Option<Report>> {
        let site = &self.live.site;
        let default = site.default_partition().map(|partition| partition.name.as_str());
        let listed: Vec<&str> =
            desc.partition.as_deref().or(default).unwrap_or_default().split(',').collect();
        let partitions: Vec<_> =
            site.partitions.iter().filter(|it| listed.contains(&it.name.as_str())).collect();
        // A plugin or an Alternate may still move it, and a reservation may give it other nodes.
        if !site.config.job_submit_plugins.is_empty()
            || partitions.iter().any(|it| it.state != PartitionState::Up)
            || !listed.iter().all(|name| self.live.knows_nodes_of(name))
            || desc.reservation.is_some()
            || desc.flags.overcommit
        {
            return Ok(None);
        }
        let (config, nodes) = (site.config.clone(), site.nodes.clone());
        let site = Site {
            config,
            nodes,
            partitions: partitions.into_iter().map(waived).collect(),
            ..Site::default()
        };
        // Features can be changed, and licences added, while the controller runs.
        let desc = JobDesc { features: None, prefer: None, licenses: None, ..desc.clone() };
        let cluster = Cluster::with_script(&site, Some(self.version), None);
        let engine = Engine { adjust: false, suggest: false, ..Engine::new(&cluster) };
        Ok(Some(engine.report(Job::sent(desc, cluster.model.release), user)?))
    }
}

/// Without the limits that a QOS could waive, and open to all.
fn waived(partition: &Partition) -> Partition {
    Partition {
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

fn read_job(job_desc: &Table, release: &Release) -> mlua::Result<JobDesc> {
    let mut job = fields::read_job(release, |name| job_desc.get(name))?;
    // What matters is the job once it is free to start.
    (job.flags.hold, job.dependency, job.begin) = (false, None, None);
    // A script is not shown `--overcommit`, but with it sbatch asks for one CPU a node and not for the tasks'.
    let nodes = job.min_nodes.unwrap_or(1);
    let each = job.ntasks_per_node.filter(|_| job.max_nodes == job.min_nodes).unwrap_or(1);
    let tasks = job.num_tasks.get().unwrap_or(nodes.saturating_mul(each));
    let cpus = tasks.saturating_mul(job.cpus_per_task.get().unwrap_or(1));
    job.flags.overcommit = job.min_cpus.is_some_and(|least| least <= nodes && least < cpus);
    Ok(job)
}

/// All of a change or none: a script cannot unset memory, and a count that is too large would wrap round.
fn assignments(before: &JobDesc, after: &JobDesc, release: &Release) -> Fallible<Vec<(&'static str, Value)>> {
    if before == after {
        return Ok(Vec::new());
    }
    let assignments = fields::assignments(before, after, release);
    let mut result = before.clone();
    for (name, value) in &assignments {
        let field = fields::find(fields::JOB_DESC, name.as_bytes(), release);
        field.inspect(|field| field.set(&mut result, value, release));
    }
    let lost = fields::assignments(&result, after, release).first().map(|(name, _)| *name);
    match lost.or((result.pn_min_memory != after.pn_min_memory).then_some("pn_min_memory")) {
        Some(name) => {
            Err(format!("a script cannot give `job_desc.{name}` the value that the rules want").into())
        }
        None => Ok(assignments),
    }
}

//! The answer for one job.

use std::borrow::Cow;
use std::cell::OnceCell;

use smallvec::SmallVec;

use crate::job::JobDesc;
use crate::job_submit::{End, Run};
use crate::model::{self, Cause, Doubt, JobResources, Reason};
use crate::report::{self, Diagnostic, Verdict};
use crate::request::{Command, RequestError};
use crate::sandbox::{LuaError, LuaFault};
use crate::site::{Partition, Site};
use crate::slurm::list;
use crate::steps::JudgedStep;

/// Its large parts are boxed, since the search for fixes moves it about a great deal.
#[derive(Debug, Clone)]
pub struct Prediction {
    /// The job as the model judged it, after the site's filter. Empty if it was never sent.
    pub desc: Box<JobDesc>,
    pub fate: Fate,
    /// What a job that is blocked only by its own hold gets once it is released.
    pub(super) released: Option<Box<JobResources>>,
    /// What the site's job_submit.lua did, if it was run.
    pub script: Option<Box<Run>>,
    /// The same for its cli_filter.lua.
    pub cli_filter: Option<Box<Run>>,
    /// What filters that sfit cannot run told the user.
    pub(super) hidden_messages: Vec<String>,
    /// What could change this answer, besides what could change any.
    pub unchecked: Vec<Doubt>,
    /// Judged when they are first asked for.
    pub(super) steps: OnceCell<Box<[JudgedStep]>>,
}

#[derive(Debug, Clone)]
pub enum Fate {
    /// The command refuses it and asks no controller.
    Unsent(RequestError),
    /// A filter of the site's refuses it, with this text of Slurm's and for this cause.
    Filtered(Cow<'static, str>, Box<Diagnostic>),
    /// The model's verdict, and why it does not start.
    Judged(model::JobFate, Option<Cause>),
    /// sfit cannot tell, for this reason.
    Unknown(Box<Diagnostic>),
}

impl Prediction {
    pub(super) fn new(desc: Box<JobDesc>, fate: Fate) -> Self {
        Self {
            desc,
            fate,
            released: None,
            script: None,
            cli_filter: None,
            hidden_messages: Vec::new(),
            unchecked: Vec::new(),
            steps: OnceCell::new(),
        }
    }

    pub(super) fn judged(desc: Box<JobDesc>, outcome: model::Judgement) -> Self {
        Self { unchecked: outcome.unchecked, ..Self::new(desc, Fate::Judged(outcome.verdict, outcome.cause)) }
    }

    pub fn verdict(&self) -> Verdict {
        match &self.fate {
            Fate::Judged(model::JobFate::Runs(_), _) => Verdict::Runs,
            Fate::Judged(model::JobFate::Waits(..), _) => Verdict::Waits,
            Fate::Judged(model::JobFate::Blocked(_), _) => Verdict::Blocked,
            Fate::Judged(model::JobFate::Refused(_), _) | Fate::Unsent(_) | Fate::Filtered(..) => {
                Verdict::Refused
            }
            Fate::Unknown(_) => Verdict::Unknown,
        }
    }

    /// Now, later, or once it is released.
    pub fn starts(&self) -> bool {
        self.allocation().is_some()
    }

    /// Whether the site's script ran out of time, as it would again for each variant of the job.
    pub fn hangs(&self) -> bool {
        self.runs().any(|run| matches!(run.end, End::Stopped(LuaError { fault: LuaFault::Time { .. }, .. })))
    }

    /// What each of the site's scripts did, in order.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.cli_filter.as_deref().into_iter().chain(self.script.as_deref())
    }

    pub fn activity(&self) -> report::ScriptActivity {
        report::ScriptActivity { has_cli_filter: self.cli_filter.is_some(), ..self.runs().collect() }
    }

    /// What the site's filters tell the user.
    pub fn messages(&self) -> Vec<String> {
        self.runs().flat_map(|run| &run.messages).chain(&self.hidden_messages).cloned().collect()
    }

    /// Whether it waits for nodes that are down, drained or reserved, which may be for very long.
    pub fn needs_closed_nodes(&self) -> bool {
        matches!(
            self.fate,
            Fate::Judged(model::JobFate::Waits(Reason::NODES_DOWN | Reason::TOO_FEW_NODES, _), _)
        )
    }

    /// Whether `--spread-job` takes more nodes than the job's own maximum, as it can in newer releases.
    pub fn spreads_too_far(&self) -> bool {
        let nodes = self.allocation().map(|held| held.nodes).zip(self.desc.max_nodes);
        self.desc.flags.spread_job && nodes.is_some_and(|(held, most)| held > most)
    }

    pub fn allocation(&self) -> Option<&JobResources> {
        let Fate::Judged(verdict, _) = &self.fate else { return None };
        verdict.allocation().or(self.released.as_deref())
    }

    pub fn cause(&self) -> Option<&Cause> {
        if let Fate::Judged(_, cause) = &self.fate { cause.as_ref() } else { None }
    }

    /// Those of the listed partitions that exist, or else the default one.
    pub fn partitions<'s>(&self, site: &'s Site) -> SmallVec<[&'s Partition; 4]> {
        let Some(names) = &self.desc.partition else {
            return site
                .default_partition()
                .filter(|_| !matches!(self.fate, Fate::Unsent(_)))
                .into_iter()
                .collect();
        };
        let mut listed = SmallVec::<[&Partition; 4]>::new();
        for partition in list::items(names).filter_map(|name| site.partition(name)) {
            if !listed.iter().any(|known| std::ptr::eq(*known, partition)) {
                listed.push(partition);
            }
        }
        listed
    }

    pub fn partition_names(&self, site: &Site) -> Vec<String> {
        self.partitions(site).iter().map(|partition| partition.name.clone()).collect()
    }

    pub fn lists_several(&self) -> bool {
        self.desc.partition.as_ref().is_some_and(|names| names.bytes().any(|byte| byte == b','))
    }

    /// As a report has it, for a job submitted with sbatch.
    pub fn outcome(&self) -> report::Outcome {
        self.outcome_for(Command::Sbatch)
    }

    pub fn outcome_for(&self, command: Command) -> report::Outcome {
        let mut outcome = report::Outcome {
            verdict: self.verdict(),
            allocation: self.allocation().map(Into::into),
            ..Default::default()
        };
        match &self.fate {
            Fate::Filtered(error, _) => outcome.error = Some(error.to_string()),
            Fate::Unsent(error) => outcome.error = error.what.slurm_says(command),
            Fate::Judged(model::JobFate::Refused(refusal), _) => {
                outcome.error = Some(refusal.error.to_string());
                outcome.detail = refusal.detail.map(Cow::from);
            }
            Fate::Judged(model::JobFate::Waits(reason, _) | model::JobFate::Blocked(reason), _) => {
                outcome.reason = Some(reason.shown(self.cause()));
            }
            Fate::Judged(model::JobFate::Runs(_), _) | Fate::Unknown(_) => {}
        }
        outcome
    }
}

//! What sfit does about the requests that Slurm mishandles.
//!
//! A [`Rule`] works on a [`Draft`], once for each partition that the job lists. The built-in rules and a
//! policy's are held alike in [`Rules`], where any of them can be disabled, replaced or wrapped.

mod cpus_for_memory;
mod cpus_per_gpu;
mod draft;
mod mem_per_cpu;
mod partition_list;
mod promises;
mod revision;
mod shape;
mod sizing;
mod tasks_per_node;
#[cfg(test)]
mod tests;
mod update;

use std::borrow::Cow;

pub use draft::{Adjusted, Draft};
pub use promises::{Trouble, is_raised};
pub use shape::{GresOption, Shape};
pub use sizing::Sizing;

use crate::job::User;
use crate::predict::{Job, Prediction, Predictor};
use crate::site::{Partition, PartitionState};
use crate::slurm::spelling;

const BUILT_IN: usize = 5;
const FURTHER_PASSES: usize = 2;

pub trait Rule {
    /// One lower-case line on what it does.
    fn summary(&self) -> &str;

    /// Its manual, in Markdown.
    fn documentation(&self) -> &str {
        ""
    }

    /// Whether it is also applied for each listed name that the site lacks.
    fn takes_unknown_partitions(&self) -> bool {
        false
    }

    /// Whether it is also applied to a queued job that its owner changes.
    fn judges_updates(&self) -> bool {
        false
    }

    /// Looks at the draft under this partition's limits, and may edit it, refuse it or warn about it.
    fn apply(&self, draft: &mut Draft<'_, '_>, partition: &Partition) -> Result<(), RuleError>;
}

/// A rule could not do its work, so there is no answer for the request.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RuleError(pub String);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("there is no rule named `{name}`{}", spelling::did_you_mean(nearest.as_ref()))]
    Unknown { name: String, nearest: Option<String> },
    #[error("there is already a rule named `{0}`")]
    Taken(String),
}

/// Where a rule comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuleStanding {
    BuiltIn,
    Overridden,
    Added,
    Disabled,
}

/// When an added rule runs. Those of one stage run in the order in which they were added.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Before the built-in rules, which then size the job that it leaves.
    First,
    /// After them, to see the job as it will be submitted.
    Last,
}

/// Which jobs the built-in rules change. Each reaches those before it too.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Only those that a policy has them charge for memory.
    Policy,
    /// Those that would fail, or get less than they asked for. This is the most for a job on its way to Slurm.
    Rescue,
    /// Those that Slurm would resize in silence.
    #[default]
    Normalise,
}

pub struct RuleEntry {
    pub name: Cow<'static, str>,
    pub standing: RuleStanding,
    pub rule: Box<dyn Rule>,
}

/// The rules in force, in the order in which they run. They may hold Lua, so each thread has its own.
pub struct Rules {
    entries: Vec<RuleEntry>,
    added_first: usize,
    /// Makes the rules fire for jobs that Slurm starts with fewer CPUs than MaxMemPerCPU calls for.
    pub charge_for_memory: bool,
    pub reach: Reach,
}

impl Default for Rules {
    fn default() -> Self {
        let built_in: [(&'static str, Box<dyn Rule>); BUILT_IN] = [
            ("cpus-for-memory", Box::new(cpus_for_memory::CpusForMemory)),
            ("mem-per-cpu", Box::new(mem_per_cpu::MemPerCpu)),
            ("cpus-per-gpu", Box::new(cpus_per_gpu::CpusPerGpu)),
            ("tasks-per-node", Box::new(tasks_per_node::TasksPerNode)),
            ("partition-list", Box::new(partition_list::PartitionList)),
        ];
        let entries = built_in.map(|(name, rule)| RuleEntry {
            name: name.into(),
            standing: RuleStanding::BuiltIn,
            rule,
        });
        Self { entries: entries.into(), added_first: 0, charge_for_memory: false, reach: Reach::default() }
    }
}

impl Rules {
    pub fn entries(&self) -> &[RuleEntry] {
        &self.entries
    }

    pub fn get(&self, name: &str) -> Result<&RuleEntry, NameError> {
        Ok(&self.entries[self.position(name)?])
    }

    /// Whether a policy has had any say.
    pub fn has_policy(&self) -> bool {
        self.charge_for_memory || self.entries.iter().any(|entry| entry.standing != RuleStanding::BuiltIn)
    }

    pub fn disable(&mut self, name: &str) -> Result<(), NameError> {
        let index = self.position(name)?;
        self.entries[index].standing = RuleStanding::Disabled;
        Ok(())
    }

    /// Puts in a rule's place what `wrap` makes of it. The new rule may call the old one, or drop it.
    pub fn replace(
        &mut self,
        name: &str,
        wrap: impl FnOnce(Box<dyn Rule>) -> Box<dyn Rule>,
    ) -> Result<(), NameError> {
        let index = self.position(name)?;
        let RuleEntry { name, rule, standing } = self.entries.remove(index);
        let standing = if standing == RuleStanding::Added { standing } else { RuleStanding::Overridden };
        self.entries.insert(index, RuleEntry { name, standing, rule: wrap(rule) });
        Ok(())
    }

    pub fn add(&mut self, name: &str, stage: Stage, rule: Box<dyn Rule>) -> Result<(), NameError> {
        if self.entries.iter().any(|entry| entry.name == name) {
            return Err(NameError::Taken(name.to_owned()));
        }
        let index = if stage == Stage::First { self.added_first } else { self.entries.len() };
        self.entries
            .insert(index, RuleEntry { name: name.to_owned().into(), standing: RuleStanding::Added, rule });
        self.added_first += usize::from(stage == Stage::First);
        Ok(())
    }

    /// Runs every rule over a job, given what is predicted for it as it stands.
    pub fn apply(
        &self,
        predictor: &Predictor<'_>,
        user: &User,
        job: &Job,
        prediction: &Prediction,
    ) -> Result<Adjusted, RuleError> {
        let mut draft = Draft::new(predictor, user, job, prediction, self);
        // Most jobs are like this, and no built-in rule fires for them.
        if prediction.starts() && !self.has_policy() && !draft.has_trouble() {
            return Ok(draft.finish());
        }
        let (main, last) = self.entries.split_at(self.added_first + BUILT_IN);
        run(main, &mut draft)?;
        // One rule's edit may leave a milder trouble that another can cure. A policy's rules run only once.
        let mut settled = 0;
        for _ in 0..FURTHER_PASSES {
            if draft.edit_count() == std::mem::replace(&mut settled, draft.edit_count())
                || !draft.has_trouble()
            {
                break;
            }
            run(main.iter().filter(|entry| entry.standing == RuleStanding::BuiltIn), &mut draft)?;
        }
        run(last, &mut draft)?;
        Ok(draft.finish())
    }

    fn position(&self, name: &str) -> Result<usize, NameError> {
        self.entries.iter().position(|entry| entry.name == name).ok_or_else(|| NameError::Unknown {
            name: name.to_owned(),
            nearest: spelling::nearest(name, self.entries.iter().map(|entry| &*entry.name)).map(String::from),
        })
    }
}

fn run<'e>(
    entries: impl IntoIterator<Item = &'e RuleEntry>,
    draft: &mut Draft<'_, '_>,
) -> Result<(), RuleError> {
    for entry in entries.into_iter().filter(|entry| entry.standing != RuleStanding::Disabled) {
        draft.begin(entry.name.clone());
        if entry.rule.takes_unknown_partitions() {
            offer_unknown_partitions(&*entry.rule, draft)?;
        }
        for partition in draft.partitions() {
            if !draft.is_refused() && draft.lists(partition) {
                entry.rule.apply(draft, partition)?;
            }
        }
    }
    Ok(())
}

/// Lets a policy map a name that the site lacks, which it sees as a partition with no nodes.
fn offer_unknown_partitions(rule: &dyn Rule, draft: &mut Draft<'_, '_>) -> Result<(), RuleError> {
    for name in draft.unknown_partitions() {
        if !draft.is_refused() && draft.unknown_partitions().contains(&name) {
            rule.apply(draft, &Partition { name, state: PartitionState::Inactive, ..Partition::default() })?;
        }
    }
    Ok(())
}

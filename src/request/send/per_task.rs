//! `--tres-per-task`, and the two options that say the same: `--cpus-per-task` and `--gpus-per-task`.

use super::choices::Weight;
use super::draft::DescDraft;
use crate::request::options::values;
use crate::request::{Fault, Opt, PerTask};
use crate::slurm::list;
use crate::slurm::number::leading_or_zero;

impl DescDraft<'_> {
    pub(super) fn merge_per_task(&mut self) -> Result<(), Fault> {
        if !self.release.cpus_per_task_is_tres {
            return self.pass_per_task();
        }
        let typed = self.job.tres_per_task.take();
        let mut list = typed.as_deref().map(PerTask::parse).unwrap_or_default();
        let bad = || Fault::BadValue {
            option: Opt::TresPerTask,
            value: typed.as_deref().unwrap_or_default().into(),
        };
        if typed.is_some() && !list.is_valid() {
            return Err(bad());
        }
        self.merge_gpus(&mut list)?;
        let cpus_weight = self.weight(Opt::CpusPerTask);
        let cpus_weight =
            if list.has("cpu") { cpus_weight.max(self.weight(Opt::TresPerTask)) } else { cpus_weight };
        if let Some(cpus) = self.cpus_per_task {
            self.merge(&mut list, Opt::CpusPerTask, "cpu", cpus.into())?;
        }
        // 23.11 sends `--tres-per-task=cpu=2` on, and gives each task one CPU.
        let unread = !self.release.per_task_count_after_equals
            && typed.as_ref().is_some_and(|list| list.contains("cpu="));
        if !unread {
            self.cpus_per_task =
                list.count("cpu").map(|cpus| u32::try_from(cpus).map_err(|_| bad())).transpose()?;
        }
        self.bind(&list);
        match (cpus_weight, self.weight(Opt::CpusPerGpu)) {
            (Weight::Unset, _) | (_, Weight::Unset) => {}
            (task, gpu) if task > gpu => self.cpus_per_gpu = None,
            (task, gpu) if task < gpu => {
                self.cpus_per_task = None;
                list.set("cpu", 0, self.release);
            }
            _ if self.has(Opt::CpusPerTask) => {
                return Err(Fault::Conflict(Opt::CpusPerTask, Opt::CpusPerGpu));
            }
            _ => return Err(Fault::Conflict(Opt::TresPerTask, Opt::CpusPerGpu)),
        }
        if self.job.flags.gres_one_task_per_sharing && !list.has("gres/shard") && !list.has("gres/mps") {
            return Err(Fault::Needs { option: Opt::GresFlags, needs: Opt::TresPerTask });
        }
        self.job.tres_per_task = list.into_text().map(Into::into);
        Ok(())
    }

    /// In 23.02 the list is sent as typed, but for its CPUs, and may not name GPUs beside `--gpus-per-task`.
    fn pass_per_task(&mut self) -> Result<(), Fault> {
        let typed = self.job.tres_per_task.take();
        let typed = typed.as_deref().unwrap_or_default();
        let gpus = self.gpus_per_task.and_then(|gpus| self.gpu_list(gpus));
        if gpus.is_some() && typed.contains("gpu") {
            return Err(Fault::Conflict(Opt::GpusPerTask, Opt::TresPerTask));
        }
        let mut sent = Vec::new();
        for entry in list::items(typed).chain(gpus.as_deref()) {
            match entry.strip_prefix("cpu:").and_then(values::whole) {
                Some(cpus) => self.cpus_per_task = Some(cpus),
                None => sent.push(entry),
            }
        }
        self.job.tres_per_task = (!sent.is_empty()).then(|| sent.join(",").into());
        Ok(())
    }

    fn merge_gpus(&self, list: &mut PerTask) -> Result<(), Fault> {
        let Some(gpus) = self.gpus_per_task else { return Ok(()) };
        let most = if self.release.gpus_per_task_lists { usize::MAX } else { 1 };
        for entry in list::items(gpus).take(most) {
            let (name, count) = match entry.split_once([':', '=']) {
                Some((kind, count)) => (format!("gres/gpu:{kind}"), count),
                None => ("gres/gpu".to_owned(), entry),
            };
            self.merge(list, Opt::GpusPerTask, &name, leading_or_zero(count).0)?;
        }
        Ok(())
    }

    fn merge(&self, list: &mut PerTask, option: Opt, name: &str, count: i64) -> Result<(), Fault> {
        let conflict = Err(Fault::Conflict(option, Opt::TresPerTask));
        match (list.count(name), self.weight(option), self.weight(Opt::TresPerTask)) {
            (Some(_), Weight::Typed, Weight::Typed) => return conflict,
            (None, ..) | (_, Weight::Typed, _) => list.set(name, count, self.release),
            (Some(listed), _, Weight::Inherited) if listed != count && option == Opt::CpusPerTask => {
                return conflict;
            }
            _ => {}
        }
        Ok(())
    }

    /// A GRES asked for by the task is bound to the task, unless a binding for it was given.
    fn bind(&mut self, list: &PerTask) {
        let mut counts: Vec<(&str, u32)> = Vec::new();
        for (name, count) in list.gres() {
            match counts.iter_mut().find(|(known, _)| *known == name) {
                Some((_, sum)) => *sum = sum.saturating_add(count),
                None => counts.push((name, count)),
            }
        }
        for (name, count) in counts {
            let binding = match self.job.carried.text("tres_bind") {
                Some(bound) if bound.contains(name) => continue,
                Some(bound) => format!("{bound}+gres/{name}:per_task:{count}"),
                None => format!("gres/{name}:per_task:{count}"),
            };
            self.job.carried.set("tres_bind", binding);
        }
    }
}

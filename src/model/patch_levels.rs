//! Faults of early patch levels that the model does not follow, or follows on the word of Slurm's changelog alone.
//!
//! Each is a doubt for the jobs that it could touch. One that has been
//! confirmed on both sides of its fix leaves this list, and is a row in the table of releases.

use super::{Doubt, Model};
use crate::job::{JobDesc, Sharing};
use crate::site::{OverSubscribe, Partition, Selector, Site, Unit};
use crate::slurm::release::Span;

/// A fault that a later patch level of the same release mends.
#[derive(Debug)]
pub struct PatchFault {
    pub span: Span,
    /// The requests that it bears on.
    pub with: &'static str,
    touches: fn(&JobDesc, &Site) -> bool,
}

const fn fault(span: &str, with: &'static str, touches: fn(&JobDesc, &Site) -> bool) -> PatchFault {
    PatchFault { span: Span::new(span), with, touches }
}

#[rustfmt::skip]
pub static PATCH_FAULTS: &[PatchFault] = &[
    fault("23.02..23.02.1", "parentheses inside the brackets of `--constraint`", |job, _| job.features.as_ref().is_some_and(|text| text.contains("[("))),
    fault("23.02..23.02.3", "`--ntasks-per-gpu`", |job, _| job.ntasks_per_tres.is_some()),
    fault("23.02..23.02.3", "`--ntasks-per-node` beside a count of sockets, cores or threads", |job, _| job.ntasks_per_node.is_some() && job.sockets_per_node.or(job.cores_per_socket).or(job.threads_per_core).is_some()),
    fault("23.02.2..23.02.3", "`--gpus` and `--ntasks` under DefCpuPerGPU", |job, site| job.tres_per_job.is_some() && job.num_tasks.given().is_some() && site.partitions_of(job).any(|each| each.def_cpu_per_gpu.is_some())),
    fault("23.02..23.02.4", "`--ntasks-per-node` in the `min_cpus` that job_submit.lua sees", |job, site| job.ntasks_per_node.is_some() && !site.config.job_submit_plugins.is_empty()),
    fault("23.02..23.02.4", "`--licenses`", |job, _| job.licenses.is_some()),
    fault("23.02..23.02.5", "`--gpus` beside `--ntasks`", |job, _| job.tres_per_job.is_some() && job.num_tasks.given().is_some()),
    fault("23.02..23.02.5", "GRES and `--mem-per-cpu` under CR_CPU_Memory", |job, site| has_gres(job) && job.pn_min_memory.is_some_and(|memory| memory.per_cpu().is_some()) && site.config.select.unit == Some(Unit::Cpu)),
    fault("23.02..23.02.5", "GRES under CR_Socket", |job, site| has_gres(job) && site.config.select.unit == Some(Unit::Socket)),
    fault("23.02..23.02.7", "GRES for each task", |job, _| per_task(job, "gres")),
    fault("23.11..23.11.1", "`--cpus-per-task` under select/linear", |job, site| job.cpus_per_task.given().is_some() && site.config.selector == Some(Selector::Linear)),
    fault("23.11..23.11.1", "licences both for the job and for each task", |job, _| job.licenses.is_some() && per_task(job, "license")),
    fault("23.11..23.11.5", "the GRES of an exclusive job in accounting limits", |job, site| has_gres(job) && site.config.enforce.limits && (job.shared == Some(Sharing::Exclusive) || site.partitions_of(job).any(is_exclusive))),
    fault("23.11..23.11.5", "several kinds of GRES in accounting limits", |job, site| site.config.enforce.limits && job.tres_per_node.as_ref().is_some_and(|list| list.contains(','))),
    fault("23.11..23.11.6", "`--nodelist` beside `--exclude`", |job, _| job.req_nodes.is_some() && job.exc_nodes.is_some()),
    fault("23.11..23.11.6", "a list of partitions of which one is exclusive", |job, site| site.partitions_of(job).nth(1).is_some() && site.partitions_of(job).any(is_exclusive)),
    fault("23.11..23.11.6", "`--gpus` on several kinds of node", |job, site| job.tres_per_job.is_some() && site.partitions_of(job).any(|each| each.members.len() > 1)),
    fault("24.11..24.11.1", "several CPUs for each task", |job, _| job.cpus_per_task.get() > Some(1) || job.pn_min_memory.is_some_and(|memory| memory.per_cpu().is_some())),
    fault("24.11..24.11.4", "`--cpus-per-gpu` beside `--mem`", |job, _| job.cpus_per_tres.is_some() && job.pn_min_memory.is_some_and(|memory| memory.per_node().is_some())),
    fault("24.11..24.11.1", "MaxCPUsPerSocket", |job, site| site.partitions_of(job).any(|each| each.max_cpus_per_socket.is_some())),
    fault("25.05..25.05.1", "more CPUs than the partition has", |job, site| site.partitions_of(job).any(|each| job.min_cpus.map(u64::from) > Some(site.total_cpus(each)))),
    fault("25.05..25.05.1", "`--ntasks-per-gpu` beside `--cpus-per-task`", |job, _| job.ntasks_per_tres.is_some() && job.cpus_per_task.given().is_some()),
    fault("25.05..25.05.2", "GRES for each task", |job, _| per_task(job, "gres")),
    fault("25.05..25.05.3", "specialised cores under MaxCPUsPerNode or MaxCPUsPerSocket", |job, site| site.partitions_of(job).any(|each| each.max_cpus_per_node.or(each.max_cpus_per_socket).is_some())),
    fault("25.11..25.11.1", "`--hint=nomultithread`", |job, _| job.threads_per_core == Some(1)),
    fault("25.11..25.11.1", "GrpTRES in one QOS and MaxTRESPerUser in the partition's", |job, site| site.config.enforce.limits && site.partitions_of(job).any(|each| each.qos.is_some())),
];

fn per_task(job: &JobDesc, class: &str) -> bool {
    job.tres_per_task.as_ref().is_some_and(|list| list.contains(class))
}

fn has_gres(job: &JobDesc) -> bool {
    job.tres_per_job.is_some()
        || job.tres_per_node.is_some()
        || job.tres_per_socket.is_some()
        || per_task(job, "gres")
}

fn is_exclusive(partition: &Partition) -> bool {
    partition.over_subscribe == OverSubscribe::Exclusive
}

impl Model<'_> {
    /// As `-c2 --gpus=4 --spread-job` does on 24.05 and 24.11, where no patch level mends it.
    pub fn may_crash_on(&self, job: &JobDesc) -> bool {
        self.release.spread_job_gpus_crash
            && job.flags.spread_job
            && (job.tres_per_job.is_some() || per_task(job, "gres"))
    }

    pub fn patch_doubts(&self, job: &JobDesc) -> impl Iterator<Item = Doubt> {
        let version = self.release.version;
        // The last patch level has every fix.
        let faults = if version.patch.is_some() { PATCH_FAULTS } else { &[] };
        let touching = faults
            .iter()
            .filter(move |fault| fault.span.contains(version) && (fault.touches)(job, self.site));
        touching.map(move |fault| Doubt::PatchFault { version, with: fault.with })
    }
}

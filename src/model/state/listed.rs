//! A job of the site's load in one of its partitions, with the names that it gives looked up once.

use std::sync::LazyLock;

use super::Manners;
use crate::site::accounting::Qos;
use crate::site::{Partition, QueuedJob, Site};

/// Places in the site's lists.
#[derive(Debug, Clone, Copy)]
pub struct Listed {
    job: u32,
    partition: u32,
    qos: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct OtherJob<'a> {
    pub job: &'a QueuedJob,
    pub partition: &'a Partition,
    pub qos: Option<&'a Qos>,
}

impl Listed {
    /// One for each of the job's partitions that can be seen.
    pub fn each<'a>(site: &'a Site, index: u32, job: &'a QueuedJob) -> impl Iterator<Item = Self> + 'a {
        let mut all = site.accounting.qos.iter().flat_map(|table| &table.all);
        let qos =
            all.position(|qos| Some(&qos.name) == job.desc.qos.as_ref()).map_or(u32::MAX, |at| at as u32);
        let names = job.desc.partition.iter().flat_map(|list| list.split(','));
        let places = names.filter_map(|name| site.partitions.iter().position(|own| own.name == name));
        places.map(move |partition| Self { job: index, partition: partition as u32, qos })
    }

    /// For a job whose partition cannot be seen.
    pub fn nowhere(index: u32) -> Self {
        Self { job: index, partition: u32::MAX, qos: u32::MAX }
    }

    #[inline]
    pub fn get(self, site: &Site) -> OtherJob<'_> {
        // Nothing preempts a job in the highest tier.
        static UNSEEN: LazyLock<(QueuedJob, Partition)> = LazyLock::new(|| {
            (QueuedJob::default(), Partition { priority_tier: u32::MAX, ..Partition::default() })
        });
        OtherJob {
            job: site.load.as_ref().and_then(|load| load.job(self.job as usize)).unwrap_or_else(|| &UNSEEN.0),
            partition: site.partitions.get(self.partition as usize).unwrap_or_else(|| &UNSEEN.1),
            qos: site.accounting.qos.as_ref().and_then(|table| table.all.get(self.qos as usize)),
        }
    }
}

impl<'a> OtherJob<'a> {
    pub fn manners(self, site: &Site) -> Manners<'a> {
        let QueuedJob { desc, user, .. } = self.job;
        Manners::of(site, desc, user, desc.carried.text("mcs_label"), self.partition)
    }
}

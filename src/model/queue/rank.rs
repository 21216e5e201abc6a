//! A job's place in the queue: its priority, and whom it may preempt.

use crate::job::{JobDesc, TimeLimit, User};
use crate::model::Model;
use crate::model::billing::amount;
use crate::model::route::Route;
use crate::model::state::OtherJob;
use crate::site::accounting::Qos;
use crate::site::{Billed, NodeClass, Partition, PreemptBy, PreemptMode, Site};

#[derive(Debug, Clone, Copy)]
pub struct Rank<'a> {
    pub partition: &'a Partition,
    pub qos: Option<&'a Qos>,
    pub reservation: Option<&'a str>,
    pub priority: u64,
}

impl<'a> From<OtherJob<'a>> for Rank<'a> {
    #[inline]
    fn from(OtherJob { job, partition, qos }: OtherJob<'a>) -> Self {
        Self { partition, qos, reservation: job.desc.reservation.as_deref(), priority: job.priority }
    }
}

impl Rank<'_> {
    /// The order of the queue, but for preemption.
    pub fn key(&self) -> (bool, u32, u64) {
        (self.reservation.is_some(), self.partition.priority_tier, self.priority)
    }

    /// Whether a job that already waits is tried before a new one.
    pub fn is_ahead_of(&self, new: &Rank, site: &Site) -> bool {
        match (self.preempts(new, site), new.preempts(self, site)) {
            (Some(_), None) => true,
            (None, Some(_)) => false,
            _ => self.key() >= new.key(),
        }
    }

    /// What becomes of the other job if this one needs its nodes.
    #[inline]
    pub fn preempts(&self, other: &Rank, site: &Site) -> Option<PreemptMode> {
        let settings = &site.config.scheduling;
        let own_mode = match settings.preempt_by? {
            PreemptBy::Partition if self.partition.priority_tier > other.partition.priority_tier => {
                other.partition.preempt_mode
            }
            PreemptBy::Qos => {
                let (own, other) = self.qos.zip(other.qos)?;
                own.preempts.contains(&other.name).then_some(other.preempt_mode)?
            }
            PreemptBy::Partition | PreemptBy::Other => return None,
        };
        own_mode.or(settings.preempt_mode).filter(|&mode| mode != PreemptMode::Off)
    }
}

impl Model<'_> {
    /// The least priority that a new job has in its first partition.
    pub fn least_priority(&self, desc: &JobDesc, user: &User) -> Option<u64> {
        let job = self.admit(desc, user, true, &mut Vec::new()).ok()?;
        let route = job.routes().next()?;
        Some(self.priority(route, self.time_limit(route)).0)
    }

    /// The least and the most that a new job's priority can be. They differ by the factors that are not known.
    pub(in crate::model) fn priority(&self, route: Route, time: TimeLimit) -> (u64, u64) {
        let (site, Route { job, partition, terms }) = (self.site, route);
        let Some(load) = site.load.as_ref().filter(|_| site.config.priority_multifactor) else {
            return (0, 0);
        };
        let weights = &site.config.scheduling.priority;
        let share = |own: u32, highest: Option<u32>, is_raw: bool| {
            f64::from(own) / if is_raw { 1.0 } else { highest.unwrap_or(1).max(1).into() }
        };
        let highest = site.partitions.iter().map(|each| each.priority_job_factor).max();
        let mut sum = f64::from(weights.partition)
            * share(partition.priority_job_factor, highest, weights.raw_partition);
        sum += f64::from(weights.job_size) * self.size_factor(route, time) + self.tres_priority(route);
        sum -= job.shape.desc.nice().unwrap_or(0) as f64;

        let mut unknown = f64::from(weights.association);
        match site.accounting.qos.as_ref().and_then(|all| Some((all, all.get(terms.qos()?)?))) {
            Some((table, own)) => {
                let highest = table.all.iter().map(|each| each.priority).max();
                sum += f64::from(weights.qos) * share(own.priority, highest, weights.raw_qos);
            }
            None => unknown += f64::from(weights.qos),
        }
        let own = load.fair_shares.iter().filter(|share| {
            (Some(&share.user), Some(share.account.as_str())) == (job.user.name.as_ref(), terms.account())
                && share.partition.as_ref().is_none_or(|name| *name == partition.name)
        });
        match own.max_by_key(|share| share.partition.is_some()) {
            Some(share) => sum += f64::from(weights.fair_share) * share.factor,
            None => unknown += f64::from(weights.fair_share),
        }
        (sum.max(1.0) as u64, (sum + unknown).max(1.0) as u64)
    }

    /// The mean of its shares of the cluster's nodes and CPUs: `-N6` of 16 nodes and 768 CPUs has 0.191.
    fn size_factor(&self, route: Route, time: TimeLimit) -> f64 {
        let (weights, shape) = (&self.site.config.scheduling.priority, &route.job.shape);
        if weights.job_size == 0 {
            return 0.0;
        }
        let classes = self.site.nodes.classes.iter();
        let all_cpus: f64 = classes.map(|class| f64::from(class.cpus) * f64::from(class.nodes.len())).sum();
        let (all_nodes, nodes) = (f64::from(self.site.nodes.all().len()), f64::from(shape.min_nodes()));
        let cpus = f64::from(shape.size.min_cpus) / all_cpus;
        let factor = match weights.small_relative_to_time {
            true => cpus.max(nodes / all_nodes) / f64::from(time.minutes().unwrap_or(1).max(1)),
            false => (cpus + nodes / all_nodes) / 2.0,
        };
        if weights.favor_small { 1.0 - factor.min(1.0) } else { factor.min(1.0) }
    }

    /// Each weight times the job's share of what its partition has.
    fn tres_priority(&self, Route { job, partition, .. }: Route) -> f64 {
        let (site, weights) = (self.site, &self.site.config.scheduling.priority);
        if weights.tres.is_empty() {
            return 0.0;
        }
        let gres = job.shape.gres_totals(job.shape.min_nodes());
        let asked = self.requested(&job.shape, partition, &gres, &job.licenses);
        let of_nodes = |each: &dyn Fn(&NodeClass) -> u64| -> f64 {
            let members =
                partition.members.iter().filter_map(|own| Some((site.nodes.classes.get(own.class)?, own)));
            members.map(|(class, own)| each(class) as f64 * f64::from(own.nodes.len())).sum()
        };
        let total = |tres: &Billed| match tres {
            _ if weights.raw_tres => 1.0,
            Billed::Cpu => of_nodes(&|class| class.cpus.into()),
            Billed::Memory => of_nodes(&|class| class.real_memory),
            Billed::Node => of_nodes(&|_| 1),
            Billed::Gres { name, kind } => {
                of_nodes(&|class| class.gres(name).map_or(0, |own| own.count(kind.as_deref())))
            }
            Billed::License(name) => {
                site.config.licenses.iter().find(|own| own.name == *name).map_or(0.0, |own| own.count as f64)
            }
        };
        weights
            .tres
            .iter()
            .map(|(tres, weight)| weight * amount(&asked, tres) as f64 / total(tres).max(1.0))
            .sum()
    }
}

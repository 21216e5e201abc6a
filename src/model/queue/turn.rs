//! What a job is offered in one partition, inside one reservation or outside all.

use std::cell::OnceCell;
use std::sync::Arc;

use super::Queue;
use super::preempt::Victim;
use super::rank::Rank;
use crate::job::{Memory, TimeLimit};
use crate::model::calendar::Booking;
use crate::model::memory::Size;
use crate::model::route::{Pending, Route};
use crate::model::schedule::Conditions;
use crate::model::state::{LeastRoom, Manners, State};
use crate::model::{Cause, JobResources, Model, Reason};
use crate::site::{License, OverSubscribe, Reservation};
use crate::slurm::NodeSet;
use crate::slurm::clock::Moment;

pub(super) type StartAttempt<'t> = &'t dyn Fn(Conditions) -> Result<JobResources, Pending>;

pub(super) struct Turn<'t, 'a> {
    pub model: &'t Model<'a>,
    pub route: Route<'t>,
    pub queue: &'t Queue,
    pub now: Conditions<'t>,
    pub attempt: StartAttempt<'t>,
    pub booking: Booking<'t>,
    pub rank: Rank<'t>,
    pub least: LeastRoom<'t>,
    pub time_limit: TimeLimit,
    /// The partition's nodes that are in service, and in the job's reservation if it is held to one.
    pub nodes: NodeSet,
    pub victims: OnceCell<Arc<Vec<Victim>>>,
}

impl<'t, 'a> Turn<'t, 'a> {
    pub fn new(
        model: &'t Model<'a>,
        route: Route<'t>,
        size: Size,
        now: Conditions<'t>,
        booking: Booking<'t>,
        attempt: StartAttempt<'t>,
    ) -> Self {
        let (site, partition, time_limit) = (model.site, route.partition, model.time_limit(route));
        let qos = route.terms.qos().and_then(|name| site.accounting.qos.as_ref()?.get(name));
        let reservation = booking.0.map(|own| own.name.as_str());
        let nodes = partition.nodes.difference(now.unavailable).difference(&route.job.shape.excluded);
        Self {
            rank: Rank { partition, qos, reservation, priority: model.priority(route, time_limit).0 },
            least: least(model, route, size),
            nodes: booking.confines().map_or_else(|| nodes.clone(), |own| own.nodes.intersection(&nodes)),
            queue: model.queue(now.loaded),
            victims: OnceCell::new(),
            model,
            route,
            now,
            attempt,
            booking,
            time_limit,
        }
    }

    /// The time that backfill plans the job for, unless its least time will do. `-t 100 --deadline=now+1hour`
    /// does not go into a gap of 90 minutes.
    pub fn planned_time(&self) -> TimeLimit {
        self.model.whole_time_limit(self.route)
    }

    /// The shorter time that backfill would start the job on. A deadline makes it pass over `--time-min`.
    pub fn least_time(&self) -> Option<TimeLimit> {
        let job = self.route.job;
        job.shape.desc.time_min.filter(|&least| least < self.time_limit && job.calendar.deadline.is_none())
    }

    /// The reservations that the job must keep out of between two moments.
    pub fn in_the_way(&self, start: Moment, end: Moment) -> impl Iterator<Item = &'t Reservation> + use<'t> {
        let (all, booking) =
            (self.model.site.reservations.as_ref().filter(|_| self.now.reserved), self.booking);
        all.into_iter().flatten().filter(move |other| other.overlaps(start, end) && booking.yields_to(other))
    }

    /// The nodes that those have whole.
    pub fn reserved(&self, start: Moment, end: Moment) -> NodeSet {
        let whole =
            self.in_the_way(start, end).filter(|other| other.cores.is_empty() || self.least.whole_nodes);
        whole.flat_map(|other| other.nodes.ranges()).cloned().collect()
    }

    /// The cluster as a job finds it that is to run between two moments, but for the jobs that end first.
    pub fn state(&self, start: Moment, end: Moment) -> State<'t> {
        let mut state = self.model.state(self.now.loaded);
        let own = self.booking.confines().map(|own| (own, true));
        let others = self.in_the_way(start, end).map(|other| (other, false));
        for (reservation, is_own) in own.into_iter().chain(others).filter(|(each, _)| !each.cores.is_empty())
        {
            // The jobs on the other side of the line are on cores that this one cannot have anyway.
            for (index, tenant) in self.queue.tenants.all.iter().enumerate() {
                if (tenant.get(self.model.site).job.desc.reservation.as_ref() == Some(&reservation.name))
                    != is_own
                {
                    state.suspend(index);
                }
            }
            let cores = reservation.cores.iter();
            state.take(
                cores.map(
                    |held| if is_own { held.rest_of_node(&self.model.site.nodes) } else { held.clone() },
                ),
            );
        }
        state
    }

    /// The selector's answer when it is offered only these nodes, which have some room.
    pub fn offer(&self, state: &State, nodes: &NodeSet) -> Result<JobResources, Pending> {
        let unavailable = &self.route.partition.nodes.difference(nodes);
        let attempt = |shared| {
            let node_usage = Some(&*state.usage(nodes, shared));
            (self.attempt)(Conditions { unavailable, node_usage, ..self.now })
        };
        attempt(None).or_else(|pending| match self.least.manners.sharers {
            Some(jobs) => attempt(Some((self.route.partition, jobs))),
            None => Err(pending),
        })
    }

    /// A start now, until `end`, with these nodes withheld. A limit is shown before licences, and they before nodes.
    pub fn without(&self, withheld: &NodeSet, end: Moment) -> Result<JobResources, Pending> {
        let state = self.state(self.model.site.now(), end);
        let nodes = self.nodes.difference(withheld).difference(&self.reserved(state.now, end));
        let result = match state.with_room(&nodes, &self.least) {
            (roomy, true) => self.offer(&state, &roomy),
            _ => (self.attempt)(Conditions { unavailable: &self.route.partition.nodes, ..self.now }),
        };
        match (result, self.check_licenses(state.now, end)) {
            (Err(pending), _) if !pending.is_for_nodes() => Err(pending),
            (_, Err(cause)) => Err(Pending { reason: Reason::LICENSES, cause }),
            (Err(pending), Ok(())) => self.preempt(&state, &nodes).unwrap_or(Err(pending)),
            // `-N3 --switches=1` preempts a job on one leaf, though two leaves have three idle nodes between them.
            (Ok(allocation), Ok(())) if !self.has_its_switches(&allocation) => {
                self.preempt(&state, &nodes).unwrap_or(Ok(allocation))
            }
            (allocation, Ok(())) => allocation,
        }
    }

    pub fn has_its_switches(&self, allocation: &JobResources) -> bool {
        let Route { job, partition, .. } = self.route;
        self.model.switches_asked(job.shape.desc).is_none()
            || self.model.switch_wait(job.shape.desc, partition, &allocation.node_set()).is_none()
    }

    pub fn check_licenses(&self, start: Moment, end: Moment) -> Result<(), Cause> {
        for License { name, count } in &self.route.job.licenses {
            let of = |list: &[License]| list.iter().find(|own| own.name == *name).map(|own| own.count);
            let held = self.queue.tenants.licenses.get(name).copied().unwrap_or(0);
            let used = self
                .in_the_way(start, end)
                .filter_map(|other| of(&other.licenses))
                .fold(held, u64::saturating_add);
            if let Some(total) =
                of(&self.model.site.config.licenses).filter(|&total| count.saturating_add(used) > total)
            {
                return Err(Cause::LicensesInUse {
                    name: name.clone(),
                    asked: *count,
                    used: used.min(total),
                    total,
                });
            }
        }
        Ok(())
    }
}

fn least<'t>(model: &Model, Route { job, partition, terms }: Route<'t>, size: Size) -> LeastRoom<'t> {
    let (shape, desc) = (&job.shape, job.shape.desc);
    let label = model.mcs_label(desc, job.user, terms.account());
    let manners = Manners::of(model.site, desc, job.user, label, partition);
    let total_cpus = if desc.flags.overcommit { 1 } else { size.min_cpus };
    let cpus = size.pn_min_cpus.max(if shape.counts.max_nodes == Some(1) { total_cpus } else { 1 });
    let gpus = || shape.gres.iter().filter(|ask| ask.is_gpu());
    let memory_follows_gpus =
        !shape.gres.is_empty() && (desc.pn_min_memory.is_none() || desc.mem_per_tres.is_some());
    LeastRoom {
        nodes: shape.min_nodes(),
        total_cpus: if manners.sharers.is_some() { 0 } else { total_cpus.into() },
        cpus: if manners.sharers.is_some() { 0 } else { cpus },
        memory: match size.memory {
            _ if memory_follows_gpus || !model.consumes_memory(partition) => 0,
            Memory::PerNode(mib) => mib,
            Memory::PerCpu(mib) => mib.saturating_mul(cpus.into()),
        },
        gpus: gpus()
            .map(|ask| ask.per_node.max((ask.per_socket > 0 || ask.per_task > 0).into()))
            .max()
            .unwrap_or(0),
        whole_nodes: shape.is_exclusive()
            || partition.over_subscribe == OverSubscribe::Exclusive
            || model.is_linear(),
        manners,
    }
}

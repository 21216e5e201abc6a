//! Whether a job starts now: by the main scheduler, in the order of the queue, or else by backfill.

use std::cmp::Reverse;

use super::claims::Ahead;
use super::turn::Turn;
use crate::job::TimeLimit;
use crate::model::calendar::{Booking, ReservationFault, YEAR, seconds};
use crate::model::memory::Size;
use crate::model::route::{Pending, Route};
use crate::model::schedule::Conditions;
use crate::model::{Cause, JobResources, Model, Reason};
use crate::site::Reservation;
use crate::slurm::clock::{MINUTE, Moment, NEVER};
use crate::slurm::{NodeId, NodeSet};

/// The selector is asked whether a job needs so many of the reservations in its way.
const MOST_SUSPECTS: usize = 8;

impl Model<'_> {
    /// What `attempt` gives in one partition, once reservations and the jobs ahead have had their due.
    pub(in crate::model) fn take_turn(
        &self,
        route: Route,
        size: Size,
        now: Conditions,
        attempt: impl Fn(Conditions) -> Result<JobResources, Pending>,
    ) -> Result<JobResources, Pending> {
        if !now.loaded && !now.reserved && route.job.calendar.named.is_empty() {
            return attempt(now);
        }
        let mut result = None;
        for booking in self.bookings(route, now) {
            match Turn::new(self, route, size, now, booking, &attempt).start() {
                Ok(allocation) => return Ok(allocation),
                failed => result = Some(failed),
            }
        }
        result.unwrap_or_else(|| Turn::new(self, route, size, now, Booking(None), &attempt).start())
    }
}

impl Turn<'_, '_> {
    fn start(&self) -> Result<JobResources, Pending> {
        let (site, nothing) = (self.model.site, &NodeSet::default());
        let (now, ahead) = (site.now(), self.queue.claims.ahead(&self.rank, site));
        if let Some(own) =
            self.booking.0.filter(|own| self.now.reserved && !own.flags.flex && own.start > now)
        {
            let fault = ReservationFault::NotBegun { name: own.name.clone(), start: own.start };
            return Err(Pending { reason: Reason::RESERVATION, cause: Cause::Reservation(fault) });
        }
        let end = now + seconds(self.time_limit);
        let reserved = self.reserved(now, end).intersection(&self.nodes);
        if ahead.is_none() && reserved.is_empty() && !self.now.by_backfill {
            return self.without(nothing, end);
        }
        let reason = match self.by_main_scheduler(ahead.as_ref(), &reserved, end) {
            Ok(allocation) => return Ok(allocation),
            Err(reason) => reason,
        };
        // What the shortest of jobs would meet.
        let cause = match self.without(nothing, now + 1) {
            Err(pending) if pending.is_set_early() => return Err(pending),
            Err(pending) if pending.is_for_nodes() && self.needs(&reserved) => {
                self.reservation_in_the_way(end, None)
            }
            Err(pending) => Some(pending.cause),
            Ok(_) => match self.by_backfill() {
                Ok(allocation) => return Ok(allocation),
                Err(gap) if !reserved.is_empty() && self.without(nothing, end).is_err() => {
                    self.reservation_in_the_way(end, gap)
                }
                Err(gap) => self.behind(ahead.as_ref(), gap),
            },
        };
        let partition = self.route.partition.name.clone();
        Err(Pending { reason, cause: cause.unwrap_or(Cause::NoFit { partition }) })
    }

    /// Its attempt is on the nodes that the jobs ahead leave. It passes over heterogeneous jobs.
    fn by_main_scheduler(
        &self,
        ahead: Option<&Ahead>,
        reserved: &NodeSet,
        end: Moment,
    ) -> Result<JobResources, Reason> {
        let (partition, shape) = (self.route.partition, &self.route.job.shape);
        let claimed = ahead.map(|ahead| ahead.nodes.clone()).unwrap_or_default();
        if self.is_shut_out(reserved, end) {
            return Err(Reason::MAINTENANCE);
        } else if self.now.by_backfill {
            return Err(Reason::RESOURCES);
        } else if ahead.is_some_and(|ahead| ahead.closed) {
            return Err(Reason::PRIORITY);
        } else if partition.nodes.difference(self.now.unavailable).difference(&claimed).len()
            < shape.min_nodes()
        {
            return Err(Reason::TOO_FEW_NODES);
        }
        // Slurm blames the claims only if it cannot blame a busy node.
        let is_to_blame = || {
            let withheld = claimed.union(reserved);
            let offered = self.nodes.difference(&withheld);
            !shape.required.is_subset(&offered)
                || !self.model.state(self.now.loaded).has_busy(&offered, self.least.whole_nodes)
                    && self.needs(&withheld)
        };
        let blame = |pending: Pending| {
            if pending.is_for_nodes() && is_to_blame() { Reason::NODES_CLAIMED } else { pending.reason }
        };
        self.without(&claimed, end).map_err(blame)
    }

    /// Whether even an idle cluster could not start the job without some of these nodes.
    fn needs(&self, nodes: &NodeSet) -> bool {
        let unavailable = &self.route.partition.nodes.difference(&self.nodes.difference(nodes));
        !nodes.is_empty() && (self.attempt)(Conditions { unavailable, ..self.model.idle() }).is_err()
    }

    /// Whether squeue says `Reserved for maintenance`.
    fn is_shut_out(&self, reserved: &NodeSet, end: Moment) -> bool {
        let closes =
            |other: &Reservation| other.flags.maint || other.flags.all_nodes || self.booking.0.is_some();
        !reserved.is_empty()
            && self.nodes.is_subset(reserved)
            && self.in_the_way(self.model.site.now(), end).any(closes)
    }

    /// When each node that the job could have is next wanted for a job ahead.
    fn wanted(&self) -> Vec<(NodeId, Moment)> {
        let (site, claims) = (self.model.site, &self.queue.claims);
        let first = |node| Some((node, claims.slots(node, site.now(), &self.rank, site).next()?.start));
        let is_plain = self.victims().is_empty()
            && self.in_the_way(0, NEVER).chain(self.booking.0).all(|any| any.cores.is_empty());
        let roomy = is_plain.then(|| self.model.state(self.now.loaded).with_room(&self.nodes, &self.least).0);
        roomy.as_ref().unwrap_or(&self.nodes).iter().filter_map(first).collect()
    }

    /// Backfill starts a job on nodes that nothing else is to have before its time, or its least time, is up.
    /// The error is the most minutes that it could have had.
    fn by_backfill(&self) -> Result<JobResources, Option<u32>> {
        let (site, wanted) = (self.model.site, self.wanted());
        let (now, backfills) = (site.now(), site.config.backfills());
        if !backfills && self.queue.claims.ahead(&self.rank, site).is_some() {
            return Err(None);
        }
        let until = |end: Moment| {
            let planned = wanted.iter().filter(|&&(_, start)| start < end).map(|&(node, _)| node);
            self.without(&planned.collect(), end).ok()
        };
        // The job is submitted a moment after the cluster was asked.
        let whole = now + seconds(self.planned_time()) + 1;
        let longest = || {
            let starts = wanted
                .iter()
                .map(|&(_, start)| start)
                .chain(self.in_the_way(now, whole).map(|other| other.start));
            let mut ends: Vec<_> =
                starts.filter(|&start| now < start && start < whole).chain([whole]).collect();
            ends.sort_unstable();
            ends.dedup();
            let end = ends.get(ends.partition_point(|&end| until(end).is_some()).checked_sub(1)?)?;
            u32::try_from((end - now - 1) / MINUTE).ok()
        };
        let least = self.least_time();
        let started =
            backfills.then(|| until(least.map_or(whole, |least| now + seconds(least) + 1))).flatten();
        let allocation = started.ok_or_else(longest)?;
        let time_limit = match least {
            Some(least) => {
                self.model.time_after_backfill(self.time_limit, least, || longest().map(TimeLimit::Minutes))
            }
            None => allocation.time_limit,
        };
        Ok(JobResources { time_limit: time_limit.min(YEAR), ..allocation })
    }

    /// Of those that the job would overlap: the one that ends its gap, or else the last to end of those that it
    /// cannot do without, or else the one that has most of its nodes.
    fn reservation_in_the_way(&self, end: Moment, gap: Option<u32>) -> Option<Cause> {
        let now = self.model.site.now();
        let share = |other: &Reservation| other.nodes.intersection(&self.nodes).len();
        let mut others: Vec<_> = self.in_the_way(now, end).filter(|other| share(other) > 0).collect();
        let gap_ends = gap.map(|gap| now + i64::from(gap) * MINUTE);
        let starts = others.iter().map(|other| other.start);
        if let Some(next) = gap_ends.and_then(|gap_ends| starts.filter(|&start| start > gap_ends).min()) {
            others.retain(|other| other.start == next);
        }
        others.sort_by_key(|other| Reverse(share(other)));
        let needed =
            others.iter().take(MOST_SUSPECTS).filter(|other| others.len() > 1 && self.needs(&other.nodes));
        let other = needed.min_by_key(|other| Reverse(other.end)).or(others.first())?;
        let outlasts = self.booking.confines().filter(|own| own.end <= other.end && own.period.is_none());
        Some(Cause::Reservation(ReservationFault::InTheWay {
            name: other.name.clone(),
            time_limit: self.time_limit,
            gap,
            outlasts: outlasts.map(|own| own.name.clone()),
        }))
    }

    /// The job that holds this one back: the first whose plan it would upset, or else the first in the queue.
    fn behind(&self, ahead: Option<&Ahead>, gap: Option<u32>) -> Option<Cause> {
        let (site, claims) = (self.model.site, &self.queue.claims);
        let state = self.model.state(self.now.loaded);
        let roomy = state.with_room(&self.nodes, &self.least).0;
        let slots = roomy.iter().filter_map(|node| claims.slots(node, state.now, &self.rank, site).next());
        let planned = slots.min_by_key(|slot| slot.start).map(|slot| slot.rival.get(site));
        let first = planned.or(ahead.map(|ahead| ahead.first))?;
        let beside = claims
            .waiting_ahead(&self.rank, site)
            .filter(|rival| std::ptr::eq(rival.partition, first.partition));
        Some(Cause::Queued {
            partition: self.route.partition.name.clone(),
            first: first.job.id.clone(),
            first_partition: first.partition.name.clone(),
            waiting: beside.count().max(1) as u32,
            gap: gap.or(site.config.backfills().then_some(0)),
        })
    }
}

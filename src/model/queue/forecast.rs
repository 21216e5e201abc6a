//! When a job that waits will start, if running jobs use all their time.
//!
//! The jobs ahead keep the slots that backfill has given them, and the new job gets the first moment at which
//! it fits round those. Time moves on from one change on a node to the next, and the selector is asked only
//! when a quick count says that there might be room.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::turn::Turn;
use crate::job::{JobDesc, TimeLimit, User};
use crate::model::admission::AdmittedJob;
use crate::model::calendar::seconds;
use crate::model::components::SECOND_TRY;
use crate::model::route::Pending;
use crate::model::schedule::Conditions;
use crate::model::state::{Room, State};
use crate::model::{Cause, Doubt, JobResources, Model, Occupancy};
use crate::site::NodeClass;
use crate::slurm::clock::{Clock, MINUTE, Moment, NEVER};
use crate::slurm::{NodeId, NodeSet};

/// After so many refusals by the selector, it is asked at ever wider intervals.
const PATIENCE: u32 = 16;
/// How often the components of a job may put each other off.
const ROUNDS: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StartForecast {
    pub clock: Clock,
    pub start: Moment,
    /// When there is room for it, if backfill's plan is much later than that.
    pub sooner: Option<Moment>,
    /// A reservation that the job would reach from there, which backfill overlooks until the time comes.
    pub overlooked: Option<String>,
    pub misses_deadline: bool,
    /// The time limit that it gets then, if its deadline cuts that down.
    pub cut_to: Option<TimeLimit>,
    pub doubt: Option<Doubt>,
}

impl StartForecast {
    pub fn plain(clock: Clock, start: Moment) -> Self {
        Self {
            clock,
            start,
            sooner: None,
            overlooked: None,
            misses_deadline: false,
            cut_to: None,
            doubt: None,
        }
    }
}

impl Model<'_> {
    /// For a job, or for the components of one. `None` if it waits for something that has no known end.
    pub fn forecast(&self, descs: &[&JobDesc], user: &User, occupancy: Occupancy) -> Option<StartForecast> {
        let (clock, now) = (self.site.clock?, self.conditions(occupancy));
        let admit = |desc| self.admit(desc, user, now.loaded, &mut Vec::new()).ok();
        let jobs: Vec<AdmittedJob> = descs.iter().copied().map(admit).collect::<Option<_>>()?;
        // As for one job, there is no plan while the components are over a limit between them.
        let is_over = |(_, pending): (_, Pending)| matches!(pending.cause, Cause::Limit(_));
        if jobs.len() > 1 && self.start_each(&jobs, now).is_err_and(is_over) {
            return None;
        }
        let mut from =
            jobs.iter().try_fold(clock.now, |from, job| Some(from.max(job.calendar.eligible()?)))?;
        for _ in 0..ROUNDS {
            let (mut taken, mut all) = (now.unavailable.clone(), Vec::new());
            for job in &jobs {
                let (forecast, nodes) =
                    self.first_start(job, Conditions { unavailable: &taken, ..now }, clock, from)?;
                taken = taken.union(&nodes);
                all.push(forecast);
            }
            let (first, last) =
                (all.iter().map(|own| own.start).min()?, all.into_iter().max_by_key(|own| own.start)?);
            if first == last.start {
                let held_back = if jobs.len() > 1 && first <= clock.now { SECOND_TRY } else { 0 };
                return Some(StartForecast { start: first + i64::from(held_back), ..last });
            }
            from = last.start;
        }
        None
    }

    /// The soonest over the job's partitions and reservations, with the nodes that it gets.
    fn first_start(
        &self,
        job: &AdmittedJob,
        now: Conditions,
        clock: Clock,
        from: Moment,
    ) -> Option<(StartForecast, NodeSet)> {
        let mut best: Option<(StartForecast, NodeSet)> = None;
        for (route, size) in job.routes().filter_map(|route| Some((route, self.recheck(route).ok()?))) {
            let attempt =
                |conditions: Conditions| self.start_in(route, size, job.constraint.as_ref(), conditions);
            for booking in self.bookings(route, now) {
                let turn = Turn::new(self, route, size, now, booking, &attempt);
                let before = best.as_ref().map_or(NEVER, |(best, _)| best.start);
                let Some((exact, nodes)) = turn.first_start(from, before) else { continue };
                let rough = Some(turn.end_of_step(exact, &nodes)).filter(|&rough| rough > exact);
                let (start, nodes) =
                    rough.and_then(|rough| turn.first_start(rough, NEVER)).unwrap_or((exact, nodes));
                let sooner = (start > exact + 10 * MINUTE).then_some(exact);
                let wait = self
                    .switch_wait(job.shape.desc, route.partition, &nodes)
                    .map_or(0, |(_, seconds)| seconds);
                let start = start.max(from + i64::from(wait));
                let forecast = turn.forecast(clock, start, &nodes).filter(|_| start < before);
                best = forecast.map(|forecast| (StartForecast { sooner, ..forecast }, nodes)).or(best);
            }
        }
        best
    }
}

impl Turn<'_, '_> {
    /// The seconds that backfill looks for.
    fn length(&self) -> i64 {
        seconds(self.least_time().unwrap_or_else(|| self.planned_time()))
    }

    fn forecast(&self, clock: Clock, start: Moment, nodes: &NodeSet) -> Option<StartForecast> {
        let (site, end) = (self.model.site, start + self.length());
        let backfill = site.config.scheduling.backfill;
        let (mut ahead, mut unplanned, mut fresh) = (0, 0, false);
        for rival in self.queue.claims.waiting_ahead(&self.rank, site) {
            ahead += 1;
            unplanned += u32::from(rival.job.plan.is_none());
            fresh |= rival.job.plan.is_none()
                && rival.job.times.eligible > Some(clock.now - 2 * i64::from(backfill.interval));
        }
        // Backfill plans no job that would start beyond its window, so those delay none that starts within it.
        let is_beyond =
            start > clock.now + i64::from(backfill.window) * MINUTE || ahead >= backfill.max_job_test;
        let reached = site.reservations.iter().flatten().find(|other| {
            let is_there = other.cores.is_empty() && !other.nodes.intersection(nodes).is_empty();
            is_there
                && self.booking.yields_to(other)
                && other.occurrence(start).is_some_and(|(begins, _)| begins < end)
        });
        let job = self.route.job;
        let limit = job.within_deadline(self.time_limit, start);
        let needed = seconds(job.shape.desc.time_min.unwrap_or(limit));
        let misses_deadline = job.calendar.deadline.is_some_and(|deadline| start + needed > deadline);
        (ahead == 0 || site.config.backfills()).then(|| StartForecast {
            clock,
            start,
            sooner: None,
            overlooked: reached.filter(|_| self.now.reserved).map(|other| other.name.clone()),
            misses_deadline,
            cut_to: (limit < self.time_limit && !misses_deadline).then_some(limit),
            doubt: (unplanned > 0 && (is_beyond || fresh)).then_some(Doubt::BackfillPlan(unplanned)),
        })
    }

    /// Between two moments, with the nodes that it gets.
    fn first_start(&self, from: Moment, before: Moment) -> Option<(Moment, NodeSet)> {
        let (site, length) = (self.model.site, self.length());
        let own = self.booking.0.filter(|own| !own.flags.flex);
        let (mut from, before) = own.map_or((from, before), |own| (from.max(own.start), before.min(own.end)));
        // Backfill plans no job that lacks a licence.
        self.check_licenses(from, from + length).ok()?;
        while from < before {
            // Backfill looks at the reservations again only when one of them, or a slot, has ended. So a job
            // of 280 minutes that waits 30 for its node is planned then, though maintenance begins in 300.
            let near = |end| {
                self.in_the_way(from, end).filter(|other| !other.nodes.intersection(&self.nodes).is_empty())
            };
            let ends = near(from + length).map(|other| other.end).min().unwrap_or(NEVER);
            let reached = near(NEVER).map(|other| other.start - length).filter(|&at| at >= from).min();
            let slot_ends = |at| self.queue.claims.next_end(&self.nodes, at, &self.rank, site);
            let until = reached.map_or(NEVER, slot_ends).min(ends).min(before);

            let nodes = self.nodes.difference(&self.reserved(from, from + length));
            let state = self.after_preempting(&self.state(from, from + length), self.victims());
            if nodes.len() >= self.least.nodes
                && let Some((start, held)) = self.sweep(state, &nodes, from, until).ok()?
            {
                let nodes = held.node_set();
                return Some((
                    start.max(site.now() + i64::from(self.grace_time(self.victims(), &nodes))),
                    nodes,
                ));
            }
            from = until;
        }
        None
    }

    /// Of jobs that end in the same second, backfill stops to look only after the last. If that one is in
    /// another partition, it goes on to the next job to end in this one, and plans the new job for then.
    /// A start that waits for a reservation or a slot to end is not put off.
    fn end_of_step(&self, start: Moment, given: &NodeSet) -> Moment {
        let (partition, ends) = (self.route.partition, &self.queue.tenants.ends);
        let state = self.after_preempting(&self.model.state(self.now.loaded), self.victims());
        let needed =
            state.last_end(given, start).filter(|&end| end == start && self.model.site.config.backfills());
        let last = needed.and_then(|needed| ends.partition_point(|&(end, _)| end <= needed).checked_sub(1));
        let next = last
            .and_then(|last| ends[last..].iter().find(|&&(_, tenant)| state.is_on(tenant, &partition.nodes)));
        next.map(|&(end, _)| end).filter(|&end| end < NEVER).unwrap_or(start)
    }

    /// What a node could give the job if it started at this moment, and until when that stays so.
    fn opening(
        &self,
        state: &State,
        (node, class): (NodeId, &NodeClass),
        moment: Moment,
        length: i64,
    ) -> Room {
        let room = state.room(node, class, &self.least, moment);
        let mut start = if room.cpus > 0 { moment } else { room.until };
        for slot in self.queue.claims.slots(node, start, &self.rank, self.model.site) {
            if slot.start < start + length {
                start = start.max(slot.end);
            } else if start == moment {
                return Room { until: room.until.min(slot.start - length + 1), ..room };
            } else {
                break;
            }
        }
        if start == moment { room } else { Room { cpus: 0, until: start } }
    }

    /// The error is a limit, or whatever else time does not cure.
    fn sweep(
        &self,
        mut state: State,
        nodes: &NodeSet,
        from: Moment,
        until: Moment,
    ) -> Result<Option<(Moment, JobResources)>, Pending> {
        let (nodes, length): (Vec<_>, _) =
            (self.model.site.nodes.with_classes(nodes).collect(), self.length());
        let (mut cpus, mut open, mut total) = (vec![0; nodes.len()], 0, 0);
        let mut due: Vec<usize> = (0..nodes.len()).collect();
        let mut changes = BinaryHeap::new();
        let (mut moment, mut refusals, mut skips) = (from, 0, 0u32);
        loop {
            let mut has_grown = false;
            changes.extend(due.drain(..).filter_map(|index| {
                let room = self.opening(&state, nodes[index], moment, length);
                let before = std::mem::replace(&mut cpus[index], room.cpus);
                open = open + u32::from(room.cpus > 0) - u32::from(before > 0);
                total = total + u64::from(room.cpus) - u64::from(before);
                has_grown |= room.cpus > 0;
                (room.until < until).then_some(Reverse((room.until, index)))
            }));
            if self.least.is_met_by(open, total) && (has_grown && skips == 0 || changes.is_empty()) {
                state.advance(moment);
                let offered =
                    nodes.iter().zip(&cpus).filter(|(_, cpus)| **cpus > 0).map(|(&(node, _), _)| node);
                match self.offer(&state, &offered.collect()) {
                    Ok(allocation) => return Ok(Some((moment, allocation))),
                    Err(pending) if !pending.is_for_nodes() => return Err(pending),
                    Err(_) => refusals += 1,
                }
                skips = 2u32.saturating_pow(u32::saturating_sub(refusals, PATIENCE));
            }
            skips = skips.saturating_sub(1);
            let Some(&Reverse((next, _))) = changes.peek() else { return Ok(None) };
            while let Some(Reverse((_, index))) = changes.peek().copied().filter(|change| change.0.0 == next)
            {
                changes.pop();
                due.push(index);
            }
            moment = next;
        }
    }
}

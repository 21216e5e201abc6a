//! Who may use a reservation, and what a job gains and gives up by naming one.

use super::{Calendar, seconds};
use crate::job::{JobDesc, TimeLimit, User};
use crate::model::admission::AdmittedJob;
use crate::model::limits::Terms;
use crate::model::route::Route;
use crate::model::schedule::Conditions;
use crate::model::settings::max_time;
use crate::model::{Cause, Doubt, JobFate, Judgement, Model, Occupancy, Reason, Rejection};
use crate::site::{Partition, Reservation, SiteSource};
use crate::slurm::clock::Moment;
use crate::slurm::{NodeSet, SlurmError};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ReservationFault {
    Denied {
        name: String,
    },
    /// The job fits its partition, or might fit another, but not those of its nodes that are in the reservation.
    TooSmall {
        name: String,
        partition: String,
    },
    NotBegun {
        name: String,
        start: Moment,
    },
    /// It is over before the job's `--begin`.
    Over {
        name: String,
    },
    /// One that the job is not in has nodes that it needs, now or before its time is up.
    InTheWay {
        name: String,
        time_limit: TimeLimit,
        /// It would start now, if it were sure to end within so many minutes.
        gap: Option<u32>,
        /// The job's own reservation, if that is over before this one is.
        outlasts: Option<String>,
    },
}

/// The reservation that a job is tried in, if any.
#[derive(Debug, Clone, Copy)]
pub struct Booking<'a>(pub Option<&'a Reservation>);

impl<'a> Booking<'a> {
    /// The reservation, if the job may have no nodes but its own.
    pub fn confines(self) -> Option<&'a Reservation> {
        self.0.filter(|own| !own.flags.flex && !own.flags.any_nodes)
    }

    pub fn yields_to(self, other: &Reservation) -> bool {
        self.0.is_none_or(|own| {
            own.name != other.name && !own.flags.maint && (!own.flags.overlap || other.flags.maint)
        })
    }
}

/// For a list of those who may, or of those who may not, each after a `-`. An empty one says nothing.
fn admits(list: &[String], is_own: impl Fn(&str) -> bool) -> bool {
    match list.first() {
        None => true,
        Some(first) if first.starts_with('-') => {
            !list.iter().any(|name| is_own(name.trim_start_matches('-')))
        }
        Some(_) => list.iter().any(|name| is_own(name)),
    }
}

impl<'a> Model<'a> {
    pub fn reservation(&self, name: &str) -> Option<&'a Reservation> {
        self.site.reservations.as_ref()?.iter().find(|own| own.name == name)
    }

    /// The partition that a job's reservation gives it, if it names none.
    pub(in crate::model) fn reserved_partition(&self, desc: &JobDesc) -> Option<&'a Partition> {
        let name = desc.reservation.as_deref().filter(|_| desc.partition.is_none())?;
        self.site.partition(self.reservation(name)?.partition.as_deref()?)
    }

    /// What is not known of the user does not keep them out.
    fn may_use(&self, reservation: &Reservation, user: &User, terms: &Terms, desc: &JobDesc) -> bool {
        let account = terms.account().or(desc.account.as_deref());
        let tree = self.site.accounting.associations.as_ref();
        let is_own_account = |name: &str| {
            let lineage = tree.and_then(|tree| Some(tree.lineage(tree.account(account?)?)));
            let mut names = lineage.into_iter().flatten().map(|above| above.account.as_str()).chain(account);
            names.any(|own| own.eq_ignore_ascii_case(name))
        };
        let account_unknown = account.is_none() && self.site.config.accounting_storage;
        user.is_root()
            || user.name.as_ref().is_none_or(|own| admits(&reservation.users, |name| name == own))
                && user
                    .groups
                    .as_ref()
                    .is_none_or(|own| admits(&reservation.groups, |name| own.iter().any(|own| own == name)))
                && (account_unknown || admits(&reservation.accounts, is_own_account))
                && terms.qos().is_none_or(|own| admits(&reservation.qos, |name| name == own))
    }

    /// Finds the reservations that a job names, and keeps it to their nodes.
    pub(in crate::model) fn book<'j>(
        &'j self,
        job: &mut AdmittedJob<'j>,
        first: &'j Partition,
        doubts: &mut Vec<Doubt>,
    ) -> Result<(), Rejection> {
        let desc = job.shape.desc;
        let Some(list) = desc.reservation.as_deref().filter(|list| !list.is_empty()) else { return Ok(()) };
        if self.site.reservations.is_none() {
            doubts.push(Doubt::Reservation(list.to_owned()));
            return Ok(());
        }
        for name in list.split(',') {
            let denied = || Cause::Reservation(ReservationFault::Denied { name: name.to_owned() });
            match self.reservation(name) {
                Some(own) if self.may_use(own, job.user, &job.standing.first(first), desc) => {
                    job.calendar.named.push(own)
                }
                Some(_) => return Err(Rejection::new(SlurmError::ReservationDenied, denied())),
                None => {
                    // PrivateData hides those that the user may not use, for which Slurm has other words.
                    doubts
                        .extend(self.site.hides("reservations").then(|| Doubt::Reservation(name.to_owned())));
                    let cause = Cause::UnknownReservation { name: name.to_owned() };
                    return Err(Rejection::new(SlurmError::InvalidReservation, cause));
                }
            }
        }
        let (now, Calendar { named, untested, .. }) = (self.site.now(), &mut job.calendar);
        let Some(all) = named.iter().map(|&own| Booking(Some(own)).confines()).collect::<Option<Vec<_>>>()
        else {
            return Ok(());
        };
        let end = now + seconds(job.time.limit.unwrap_or(max_time(first)));
        let left_of = |own: &Reservation| {
            let others = self.site.reservations.iter().flatten().filter(|other| other.cores.is_empty());
            let others =
                others.filter(|other| other.overlaps(now, end) && Booking(Some(own)).yields_to(other));
            others.fold(own.nodes.clone(), |left, other| left.difference(&other.nodes))
        };
        let begun = || all.iter().filter(|own| own.start <= now);
        let mut nodes = begun().fold(NodeSet::default(), |nodes, own| nodes.union(&left_of(own)));
        if nodes.is_empty() {
            nodes = all.iter().flat_map(|own| own.nodes.ranges()).cloned().collect();
            let is_near = |partition: &&Partition| !partition.nodes.intersection(&nodes).is_empty();
            let could_fit = job.partitions.iter().any(is_near) && job.shape.required.is_subset(&nodes);
            *untested = if begun().next().is_none() {
                Some(Reason::RESERVATION)
            } else {
                could_fit.then_some(Reason::MAINTENANCE)
            };
        }
        job.shape.excluded = job.shape.excluded.union(&self.site.nodes.all().difference(&nodes));
        Ok(())
    }

    /// Where a job is tried, in order: in each reservation that it names, or else in any that draws it and then outside.
    pub(in crate::model) fn bookings<'r>(&'r self, route: Route<'r>, now: Conditions) -> Vec<Booking<'r>> {
        let Route { job, terms, .. } = route;
        if !job.calendar.named.is_empty() {
            return job.calendar.named.iter().rev().map(|&own| Booking(Some(own))).collect();
        }
        let draws = |own: &&Reservation| {
            now.reserved
                && own.flags.magnetic
                && own.start <= self.site.now()
                && self.may_use(own, job.user, &terms, job.shape.desc)
        };
        self.site.reservations.iter().flatten().filter(draws).map(Some).chain([None]).map(Booking).collect()
    }

    /// The nodes that are out of service, or that a reservation keeps from a job at this moment.
    pub(in crate::model) fn closed_now(&self, booking: Booking, conditions: Conditions) -> NodeSet {
        let (now, all) = (self.site.now(), self.site.reservations.iter().flatten());
        let others = all
            .filter(|other| conditions.reserved && other.overlaps(now, now + 1) && booking.yields_to(other));
        let outside =
            booking.confines().map(|own| self.site.nodes.all().difference(&own.nodes)).unwrap_or_default();
        let closed = conditions.unavailable.union(&outside);
        others.filter(|other| other.cores.is_empty()).fold(closed, |closed, other| closed.union(&other.nodes))
    }

    /// Names the job's reservation, where it is what the job does not fit.
    pub(in crate::model) fn blame_reservation(&self, job: &AdmittedJob, outcome: &mut Judgement) {
        let Some(own) = job.calendar.named.first() else { return };
        if let (JobFate::Blocked(reason), Some(untested)) = (&mut outcome.verdict, job.calendar.untested)
            && matches!(outcome.cause, Some(Cause::NoFit { .. } | Cause::NoLayout { .. }))
        {
            *reason = untested;
        }
        let Some(Cause::NoFit { partition } | Cause::NoLayout { partition }) = &outcome.cause else { return };
        let outside =
            JobDesc { reservation: None, partition: Some(partition.clone()), ..job.shape.desc.clone() };
        let is_apart =
            self.site.partition(partition).is_some_and(|it| it.nodes.intersection(&own.nodes).is_empty());
        let fits = || {
            !matches!(
                self.judge(&outside, job.user, Occupancy::Idle).cause,
                Some(Cause::NoFit { .. } | Cause::NoLayout { .. })
            )
        };
        if is_apart || fits() {
            let fault = ReservationFault::TooSmall { name: own.name.clone(), partition: partition.clone() };
            outcome.cause = Some(Cause::Reservation(fault));
        }
    }

    /// Whether there may be reservations whose times sfit does not know.
    pub(in crate::model) fn has_unseen_reservations(&self) -> bool {
        let site = self.site;
        match &site.reservations {
            Some(all) => {
                site.clock.is_none() && !all.is_empty()
                    || site.origin.source != SiteSource::Files && site.hides("reservations")
            }
            None => {
                matches!(site.origin.source, SiteSource::Live | SiteSource::Cached) && site.clock.is_some()
            }
        }
    }
}

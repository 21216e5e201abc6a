//! What the clock, a reservation or another job keeps a job from, and what may happen to it once it runs.

use crate::engine::case::{Case, NODES};
use crate::job::TimeLimit;
use crate::model::{Awaited, Preemptible, ReservationFault, StartForecast};
use crate::report::words::{count, names};
use crate::report::{Code, Diagnostic};
use crate::request::Opt;
use crate::site::{JobState, PreemptBy, PreemptMode, Reservation};
use crate::slurm::clock::{MINUTE, Moment};
use crate::slurm::dependency::Condition;

fn said(case: &Case<'_, '_>, moment: Moment) -> String {
    case.site()
        .clock
        .map_or("at a time that sfit does not know".into(), |clock| clock.said(moment).to_string())
}

fn title(reservation: &Reservation) -> String {
    format!("{} `{}`", if reservation.flags.maint { "maintenance" } else { "reservation" }, reservation.name)
}

pub(super) fn reservation(case: &Case<'_, '_>, fault: &ReservationFault) -> Diagnostic {
    use ReservationFault::*;
    let (Denied { name }
    | TooSmall { name, .. }
    | NotBegun { name, .. }
    | Over { name }
    | InTheWay { name, .. }) = fault;
    let unknown = Reservation::default();
    let own = case.model.reservation(name).unwrap_or(&unknown);
    let at = |code, message: String| Diagnostic::new(code, message).at(case.place(&[Opt::Reservation]));
    match fault {
        Denied { .. } => {
            let lists = [
                ("Users", &own.users),
                ("Groups", &own.groups),
                ("Accounts", &own.accounts),
                ("QOS", &own.qos),
            ];
            let lists = lists.iter().filter(|(_, list)| !list.is_empty());
            let lists: Vec<_> = lists.map(|(key, list)| format!("{key}={}", list.join(","))).collect();
            at(Code::ReservationDenied, format!("this job may not use reservation `{name}`"))
                .help(format!("it is for {}", lists.join(" with ")))
        }
        TooSmall { partition, .. } => {
            let within = case.site().partition(partition).map(|it| it.nodes.intersection(&own.nodes));
            let (within, hosts) = (within.unwrap_or_default(), case.site().nodes.host_list(&own.nodes));
            let (size, label) = match own.cpus_on(&within) {
                None => (count(within.len(), "node"), format!("its nodes are {hosts}")),
                Some(cpus) => (count(cpus, "CPU"), format!("it has only some cores of {hosts}")),
            };
            let message = match within.is_empty() {
                true => format!("reservation `{name}` has no node in `{partition}`"),
                false => {
                    format!("the job does not fit the {size} that reservation `{name}` has in `{partition}`")
                }
            };
            at(Code::ReservationTooSmall, message).label(label)
        }
        NotBegun { start, .. } => {
            at(Code::Deferred, format!("reservation `{name}` begins {}", said(case, *start)))
        }
        Over { .. } => Diagnostic::new(
            Code::ReservationDenied,
            format!("reservation `{name}` ends {}, before the job may begin", said(case, own.end)),
        )
        .at(case.place(&[Opt::Begin]))
        .help("Slurm holds a job once its reservation is over"),
        InTheWay { time_limit, gap, outlasts, .. } => {
            let ends = said(case, own.end);
            let found = match own.start > case.site().now() {
                true => {
                    let message = format!(
                        "the job would run into {}, which begins {} and ends {ends}",
                        title(own),
                        said(case, own.start)
                    );
                    let asked = time_limit
                        .minutes()
                        .map_or("has no time limit".into(), |_| format!("may run for {time_limit}"));
                    Diagnostic::new(Code::Reserved, message)
                        .at(case.place(&[Opt::Time]))
                        .label(format!("the job {asked}"))
                }
                false => {
                    let part = if own.cores.is_empty() { "nodes" } else { "cores" };
                    Diagnostic::new(
                        Code::Reserved,
                        format!("the job needs {part} of {}, which ends {ends}", title(own)),
                    )
                }
            };
            let now = gap.filter(|&gap| gap > 0).map(|gap| {
                format!("it can start now only with a time limit of {} or less", TimeLimit::Minutes(gap))
            });
            let lost = outlasts
                .as_ref()
                .map(|own| format!("reservation `{own}` is over by then, and Slurm will hold the job"));
            let help: Vec<_> = lost.into_iter().chain(now).collect();
            let found = gap.iter().fold(found, |found, &gap| found.number("gap_minutes", gap));
            if help.is_empty() { found } else { found.help(help.join("; ")) }
        }
    }
}

pub(super) fn deadline(case: &Case<'_, '_>, asked: Option<TimeLimit>, minutes_left: u32) -> Diagnostic {
    let message = match asked.filter(|_| minutes_left > 0) {
        Some(asked) => {
            format!("the job needs {asked}, and its deadline leaves {}", TimeLimit::Minutes(minutes_left))
        }
        None => "the job's deadline comes before it could start".to_owned(),
    };
    Diagnostic::new(Code::Deadline, message).at(case.place(&[Opt::Deadline])).number("limit", minutes_left)
}

/// What follows "waits for job 7".
pub(in crate::engine) fn awaited(condition: Condition) -> &'static str {
    match condition {
        Condition::Started => "to start",
        Condition::Ended => "to end",
        Condition::Ok | Condition::Corresponding => "to succeed",
        Condition::NotOk => "to fail",
        Condition::Singleton => "to end, which has the same name",
    }
}

pub(super) fn dependency(
    case: &Case<'_, '_>,
    Awaited { job, state, condition, has_failed, .. }: &Awaited,
) -> Diagnostic {
    let what = awaited(*condition);
    let found = match state {
        JobState::Ended(how) if *has_failed => Diagnostic::new(
            Code::DependencyFailed,
            format!("the job waits for job {job} {what}, but that job ended as {how}"),
        ),
        _ => Diagnostic::new(Code::Deferred, format!("the job waits for job {job} {what}")),
    };
    found.at(case.place(&[Opt::Dependency]))
}

pub(super) fn unknown_job(case: &Case<'_, '_>, id: u32) -> Diagnostic {
    Diagnostic::new(Code::DependencyFailed, format!("there is no job {id} to wait for"))
        .at(case.place(&[Opt::Dependency]))
        .help("Slurm forgets a job soon after it ends; `sacct` may still say how it ended")
}

pub(super) fn mcs_label(case: &Case<'_, '_>, label: Option<&str>, allowed: &[String]) -> Diagnostic {
    let message = label.map_or("every job here needs an MCS label, and this one has none".into(), |label| {
        format!("this job may not have the MCS label `{label}`")
    });
    Diagnostic::new(Code::InvalidValue, message)
        .at(case.place(&[Opt::McsLabel]))
        .help(format!("the labels that it may have: {}", names(allowed.iter().map(String::as_str))))
}

pub(super) fn components_clash(case: &Case<'_, '_>, partition: &str) -> Diagnostic {
    Diagnostic::new(
        Code::ComponentsClash,
        format!("`{partition}` has too few nodes for this component and the ones before it"),
    )
    .at(case.place(NODES))
    .help("all components start at once, and no two on the same node")
}

/// What a job that starts should know besides.
pub(in crate::engine) fn notes(case: &Case<'_, '_>, forecast: Option<&StartForecast>) -> Vec<Diagnostic> {
    let mut notes = Vec::new();
    let Some(held) = case.prediction.allocation() else { return notes };
    if let Some(other) = forecast.and_then(|forecast| case.model.reservation(forecast.overlooked.as_deref()?))
    {
        let least = case.prediction.desc.time_min.unwrap_or(held.time_limit).minutes().map(i64::from);
        let is_too_long =
            |period| least.is_none_or(|least| least * MINUTE > period - (other.end - other.start));
        let message = match other.period.is_some_and(is_too_long) {
            true => format!(
                "the job is too long for the usual gap in {}, which repeats, so it may never start",
                title(other)
            ),
            false => format!(
                "if it started then, the job would run into {}, so it will probably start later",
                title(other)
            ),
        };
        notes.push(
            Diagnostic::new(Code::Reserved, message)
                .help("Slurm's own estimate misses this; a shorter `--time` helps"),
        );
    }
    if let Some(sooner) = forecast.and_then(|forecast| forecast.sooner) {
        let message =
            format!("the job may start sooner than Slurm plans: there is room for it {}", said(case, sooner));
        notes.push(Diagnostic::new(Code::Busy, message));
    }
    if forecast.is_some_and(|forecast| forecast.misses_deadline) {
        let message = "the job is not expected to start in time for its deadline, and Slurm then cancels it";
        notes.push(Diagnostic::new(Code::DeadlineAtRisk, message).at(case.place(&[Opt::Deadline])));
    }
    if held.preempts {
        notes.push(Diagnostic::new(
            Code::Preempts,
            "the job starts at once, because Slurm stops other jobs to make room for it",
        ));
    }
    if let Some(Preemptible { mode, kind, by }) = case.model.preemptible(held) {
        let fate = match mode {
            PreemptMode::Requeue => "stopped and queued again",
            PreemptMode::Suspend => "suspended",
            PreemptMode::Cancel | PreemptMode::Off => "cancelled",
        };
        let (whose, option) =
            if kind == PreemptBy::Qos { ("with QOS", Opt::Qos) } else { ("in", Opt::Partition) };
        let message =
            format!("the job can be preempted: it is {fate} when jobs {whose} {} need its nodes", names(by));
        notes.push(Diagnostic::new(Code::Preemptible, message).at(case.place(&[option])));
    }
    notes
}

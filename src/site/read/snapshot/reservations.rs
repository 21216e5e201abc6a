//! `scontrol show reservation`.

use super::record::{Output, pairs};
use crate::site::read::pair::Pair;
use crate::site::read::settings;
use crate::site::{Held, Nodes, Problem, Reservation, ReservationFlags, SiteError};
use crate::slurm::clock::{Clock, DAY, MINUTE, Moment, NEVER};

const NONE: &str = "No reservations in the system";

pub fn read(output: Output, nodes: &Nodes) -> Result<Vec<Reservation>, SiteError> {
    let records = output.records("ReservationName=").map(|text| record(output, text, nodes));
    let all = records.collect::<Result<Vec<_>, _>>()?;
    if all.is_empty() && !output.text.contains(NONE) {
        Err(output.foreign("scontrol show reservation"))
    } else {
        Ok(all)
    }
}

fn record(output: Output, text: &str, nodes: &Nodes) -> Result<Reservation, SiteError> {
    let (mut own, mut complete) = (Reservation { start: NEVER, end: NEVER, ..Reservation::default() }, false);
    // An administrator's own words come last, and may look like keys.
    output.each(pairs(text).take_while(|pair| pair.key != "Comment"), |pair| {
        let moment = || {
            Clock::read(pair.value)
                .map(|clock| clock.now)
                .ok_or_else(|| pair.not("a time such as `2027-01-05T08:00:00`"))
        };
        match (pair.key, own.cores.last_mut()) {
            ("ReservationName", _) => own.name = pair.value.to_owned(),
            ("StartTime", _) => own.start = moment()?,
            ("EndTime", _) => own.end = moment()?,
            ("Nodes", _) => own.nodes = nodes.among(&pair.hosts()?),
            ("NodeName", _) => own.cores.push(Held { nodes: nodes.among(&pair.hosts()?), ..Held::default() }),
            ("CoreIDs", Some(held)) => set_cores(held, pair, nodes)?,
            ("Licenses", _) => own.licenses = settings::licenses(pair)?,
            ("PartitionName", _) => own.partition = pair.owned(),
            ("Users", _) => own.users = pair.list(),
            ("Accounts", _) => own.accounts = pair.list(),
            ("Groups", _) => own.groups = pair.list(),
            ("QOS", _) => own.qos = pair.list(),
            ("Flags", _) => (own.flags, own.period) = flags(pair),
            ("State", _) if pair.value == "ACTIVE" && own.start == NEVER => own.start = 0,
            _ => {}
        }
        complete |= pair.key == "State";
        Ok(())
    })?;
    if complete { Ok(own) } else { Err(output.error(text, Problem::CutShort("State"))) }
}

fn flags(pair: Pair) -> (ReservationFlags, Option<i64>) {
    let has = |flag| pair.inner().any(|inner| inner.is(flag));
    let periods =
        [("HOURLY", 60 * MINUTE), ("DAILY", DAY), ("WEEKDAY", DAY), ("WEEKEND", DAY), ("WEEKLY", 7 * DAY)];
    let flags = ReservationFlags {
        maint: has("MAINT"),
        overlap: has("OVERLAP"),
        all_nodes: has("ALL_NODES") || has("PART_NODES"),
        any_nodes: has("ANY_NODES") || has("LICENSE_ONLY"),
        flex: has("FLEX"),
        magnetic: has("MAGNETIC"),
        time_float: has("TIME_FLOAT"),
    };
    (flags, periods.into_iter().find(|(flag, _)| has(flag)).map(|(_, period)| period))
}

fn set_cores(held: &mut Held, pair: Pair, nodes: &Nodes) -> Result<(), Problem> {
    let each =
        held.nodes.first().and_then(|node| nodes.class_of(node)).map_or(1, |class| class.cpus_per_core());
    let cpus = |cores: std::ops::Range<u32>| cores.start.saturating_mul(each)..cores.end.saturating_mul(each);
    held.cpu_ids = pair.ranges()?.into_iter().map(cpus).collect();
    held.cpus = held.cpu_ids.iter().fold(0, |sum: u32, ids| sum.saturating_add(ids.end - ids.start));
    Ok(())
}

/// The reservations as they stand at a later moment than that at which they were shown.
pub fn move_on(all: &mut Vec<Reservation>, shown: Moment, now: Moment) {
    all.retain_mut(|own| {
        if own.flags.time_float {
            (own.start, own.end) = (own.start + now - shown, own.end + now - shown);
        }
        own.occurrence(now).map(|times| (own.start, own.end) = times).is_some()
    });
}

//! The keys of the scheduler, of priority, of preemption and of MCS.

use super::pair::Pair;
use super::partition::billing_weights;
use crate::site::{McsLabels, PreemptBy, PreemptMode, Problem, Scheduling};

/// Returns whether the key, which is in lower case, is one of these.
pub fn set(settings: &mut Scheduling, key: &str, pair: Pair) -> Result<bool, Problem> {
    let Scheduling { backfill, priority, mcs, .. } = settings;
    let has = |word: &str| pair.inner().any(|inner| inner.is(word));
    let plugin = || pair.value.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    match key {
        "schedulerparameters" => {
            for (key, value) in [
                ("bf_interval", &mut backfill.interval),
                ("bf_resolution", &mut backfill.resolution),
                ("bf_window", &mut backfill.window),
                ("bf_max_job_test", &mut backfill.max_job_test),
            ] {
                // Slurm keeps its default in place of a value that it cannot use.
                let given =
                    pair.inner().find(|inner| inner.is(key)).and_then(|inner| inner.value.parse().ok());
                *value = given.filter(|&given| given > 0).unwrap_or(*value);
            }
        }
        "priorityweightassoc" => priority.association = pair.number()?,
        "priorityweightfairshare" => priority.fair_share = pair.number()?,
        "priorityweightjobsize" => priority.job_size = pair.number()?,
        "priorityweightpartition" => priority.partition = pair.number()?,
        "priorityweightqos" => priority.qos = pair.number()?,
        "priorityweighttres" => priority.tres = billing_weights(pair)?,
        "priorityfavorsmall" => priority.favor_small = pair.flag()?,
        "priorityflags" => {
            priority.small_relative_to_time = has("small_relative_to_time");
            [priority.raw_partition, priority.raw_qos, priority.raw_tres] =
                ["no_normal_part", "no_normal_qos", "no_normal_tres"]
                    .map(|flag| has(flag) || has("no_normal_all"));
        }
        "preempttype" => {
            settings.preempt_by = match plugin().as_str() {
                "" | "none" | "(null)" => None,
                "partition_prio" => Some(PreemptBy::Partition),
                "qos" => Some(PreemptBy::Qos),
                _ => Some(PreemptBy::Other),
            }
        }
        "preemptmode" => settings.preempt_mode = PreemptMode::among(pair.items()),
        "preemptparameters" => settings.preempt_youngest_first = has("youngest_first"),
        "mcsplugin" => {
            mcs.labels = match plugin().as_str() {
                "account" => Some(McsLabels::Account),
                "group" => Some(McsLabels::Group),
                "user" => Some(McsLabels::User),
                "label" => Some(McsLabels::Free),
                _ => None,
            }
        }
        "mcsparameters" => {
            let (value, labels) = pair.value.split_once(':').unwrap_or((pair.value, ""));
            let has = |word: &str| Pair { value, ..pair }.items().any(|item| item.eq_ignore_ascii_case(word));
            (mcs.enforced, mcs.select) =
                (has("enforced"), (has("select") || has("noselect")).then(|| has("select")));
            mcs.listed = labels.split('|').filter(|label| !label.is_empty()).map(str::to_owned).collect();
        }
        _ => return Ok(false),
    }
    Ok(true)
}

//! One job of a body into a `JobDesc`, as leniently as slurmrestd takes it.

use serde_json::Value;

use super::Object;
use super::fields::{BodyField, BodySlot, FIELDS, PASSED_OVER};
use crate::job::{CoreSpec, JobDesc, Memory, Setting, Sharing, TimeLimit};
use crate::request::options::values;
use crate::request::read::getopt::Position;
use crate::request::read::{MOST_REPORTED, OptionSource, TypedOptions};
use crate::request::{Fault, Finding, Given, InputLimit, Located, Opt, Slip, TypedAt};
use crate::slurm::{Release, memory, spelling};

/// What the key should have held.
type Expected = &'static str;

pub(super) fn job(
    object: &Object,
    component: usize,
    release: &Release,
    options: &mut TypedOptions,
    findings: &mut Vec<Finding>,
) -> JobDesc {
    let mut job = JobDesc::default();
    let (mut known, mut unknown) = (Vec::with_capacity(object.len()), Vec::new());
    for (key, value) in object {
        match FIELDS.iter().position(|field| field.key == key) {
            Some(index) => known.push((index, value)),
            None if PASSED_OVER.contains(&key.as_str()) => {}
            None => unknown.push(key),
        }
    }
    known.sort_unstable_by_key(|&(index, _)| index);
    for (index, value) in known {
        let field = &FIELDS[index];
        let place = TypedAt::Field(field.key);
        if value.as_str().is_some_and(values::is_too_long) && field.key.contains("tres") {
            options.refuse(Located::at(Fault::TooLarge(InputLimit::Entries), place));
        } else if let Err(expected) = set(&mut job, field, value, release) {
            options.refuse(Located::at(Fault::BadField { key: field.key, expected }, place));
        } else if let Some((option, value)) = as_option(&mut job, field, value) {
            let (source, position) = (OptionSource::Argument, Position::default());
            options.given.push(Given {
                option,
                value: value.map(Into::into),
                place,
                source,
                component,
                position,
            });
        }
    }
    job.flags.memory_set = job.pn_min_memory.is_some();
    findings.extend(unknown.into_iter().take(MOST_REPORTED).map(|key| unknown_key(key)));
    job
}

fn unknown_key(key: &str) -> Finding {
    let option = Opt::named(&key.replace('_', "-"));
    let as_sbatch = FIELDS.iter().find(|field| option.is_some() && field.option == option);
    let keys = FIELDS.iter().map(|field| field.key).chain(PASSED_OVER.iter().copied());
    let suggestion = as_sbatch.map(|field| field.key).or_else(|| spelling::nearest(key, keys));
    Located::new(Slip::UnknownField { key: key.to_owned(), suggestion })
}

fn text(value: &Value) -> Result<Option<String>, Expected> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.clone())),
        Value::Number(_) | Value::Bool(_) => Ok(Some(value.to_string())),
        _ => Err("a string"),
    }
}

/// One word or several.
fn words(value: &Value) -> Result<Vec<String>, Expected> {
    let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    listed.iter().filter_map(|word| text(word).map_err(|_| "a list of strings").transpose()).collect()
}

fn number(value: &Value) -> Result<Option<i64>, Expected> {
    match value {
        Value::Null => Ok(None),
        Value::Number(number) => Ok(number.as_i64().or(number.as_f64().map(|number| number as i64))),
        Value::String(digits) => digits.trim().parse().map(Some).map_err(|_| "a whole number"),
        _ => Err("a plain whole number"),
    }
}

/// Zero asks for nothing, and Slurm's own marks for unset are the highest numbers.
fn count(value: &Value) -> Result<Option<u32>, Expected> {
    let count = number(value)?.and_then(|count| u32::try_from(count).ok());
    Ok(count.filter(|count| ![0, 0xfffe, 0xffff_fffe, 0xffff_ffff].contains(count)))
}

enum Amount {
    Unset,
    Infinite,
    Of(u64),
}

/// A plain number, or `{"set": true, "infinite": false, "number": 30}`.
fn amount(value: &Value) -> Result<Amount, Expected> {
    let plain =
        |value| match number(value) {
            Ok(number) => Ok(number
                .map_or(Amount::Unset, |number| u64::try_from(number).map_or(Amount::Infinite, Amount::Of))),
            Err(_) => Err("a whole number, or an object of `set`, `infinite` and `number`"),
        };
    match value {
        Value::Object(parts) if parts.get("infinite") == Some(&Value::Bool(true)) => Ok(Amount::Infinite),
        Value::Object(parts) if parts.get("set") != Some(&Value::Bool(true)) => Ok(Amount::Unset),
        Value::Object(parts) => parts.get("number").map_or(Ok(Amount::Of(0)), plain),
        _ => plain(value),
    }
}

fn mib(value: &Value) -> Result<Option<u64>, Expected> {
    if let Value::String(text) = value {
        return memory::parse(text).map(Some).ok_or("MiB, or a size such as `4G`");
    }
    Ok(match amount(value)? {
        Amount::Unset => None,
        Amount::Infinite => Some(0),
        Amount::Of(mib) => Some(mib),
    })
}

fn switch(value: &Value) -> Result<bool, Expected> {
    let words = [("true", true), ("yes", true), ("false", false), ("no", false)];
    match value {
        Value::Bool(on) => Ok(*on),
        _ => (value.as_str().and_then(|word| values::one_of(word, &words)))
            .or(number(value).ok().map(|number| number.is_some_and(|number| number != 0)))
            .ok_or("`true` or `false`"),
    }
}

fn set(job: &mut JobDesc, field: &BodyField, value: &Value, release: &Release) -> Result<(), Expected> {
    match field.slot {
        BodySlot::Text(at) => *at(job) = text(value)?,
        BodySlot::Tres(at) => *at(job) = text(value)?.map(Into::into),
        BodySlot::Hosts(at) => *at(job) = Some(words(value)?.join(",")).filter(|hosts| !hosts.is_empty()),
        BodySlot::Count(at) => *at(job) = count(value)?.or(*at(job)),
        BodySlot::Switch(at) => *at(job) = switch(value)?,
        BodySlot::Carried(name) => text(value)?.into_iter().for_each(|text| job.carried.set(name, text)),
        BodySlot::Minutes(at) => {
            *at(job) = match amount(value)? {
                Amount::Unset => None,
                Amount::Infinite => Some(TimeLimit::Unlimited),
                Amount::Of(minutes) => {
                    Some(u32::try_from(minutes).map_or(TimeLimit::Unlimited, TimeLimit::Minutes))
                }
            }
        }
        BodySlot::Other if value.is_null() => {}
        BodySlot::Other => return set_other(job, field.key, value, release),
    }
    Ok(())
}

fn set_other(job: &mut JobDesc, key: &'static str, value: &Value, release: &Release) -> Result<(), Expected> {
    let mut carry = |number: u64| job.carried.set(key, number);
    match key {
        "nice" => carry(values::nice(&number(value)?.unwrap_or(0).to_string()).ok_or("a smaller number")?),
        "environment" if !value.is_array() && !value.is_object() => return Err("a list of strings"),
        "environment" => {}
        "requeue" => carry(switch(value)?.into()),
        "mail_type" => carry(values::mail_type(&words(value)?.join(",")).unwrap_or(0)),
        "priority" => job.flags.hold |= matches!(amount(value)?, Amount::Of(0)),
        "nodes" => set_nodes(job, value, release).ok_or("a count or a range, such as `2-4`")?,
        "tasks" => job.num_tasks = count(value)?.map_or(Setting::Unset, Setting::Given),
        "cpus_per_task" => job.cpus_per_task = count(value)?.map_or(Setting::Unset, Setting::Given),
        "memory_per_cpu" => job.pn_min_memory = mib(value)?.map(Memory::PerCpu),
        "memory_per_node" => job.pn_min_memory = mib(value)?.map(Memory::PerNode).or(job.pn_min_memory),
        "temporary_disk_per_node" => job.pn_min_tmp_disk = count(value)?.map(u64::from),
        "core_specification" => job.core_spec = Some(CoreSpec::Cores(count(value)?.ok_or("above 0")?)),
        "thread_specification" => job.core_spec = Some(CoreSpec::Threads(count(value)?.ok_or("above 0")?)),
        "distribution" => {
            job.distribution =
                value.as_str().and_then(values::distribution).ok_or("a distribution, such as `block`")?;
        }
        "begin_time" | "deadline" => {
            let moment = match amount(value) {
                Ok(Amount::Of(seconds @ 1..)) => Some(format!("uts{seconds}")),
                Ok(_) => None,
                Err(_) => text(value)?,
            };
            *(if key == "deadline" { &mut job.deadline } else { &mut job.begin }) = moment;
        }
        "oversubscribe" => {
            job.shared = Some(if switch(value)? { Sharing::Oversubscribe } else { Sharing::Exclusive })
        }
        "shared" | "exclusive" => {
            for word in words(value)? {
                let as_sbatch: &[_] = if key == "shared" {
                    &[("none", "")]
                } else {
                    &[("true", ""), ("false", "oversubscribe")]
                };
                let word = values::one_of(&word, as_sbatch).unwrap_or(&word);
                job.shared =
                    Some(values::sharing(word, release).ok_or("`none`, `oversubscribe`, `user` or `mcs`")?);
            }
        }
        _ => words(value)?.iter().for_each(|flag| set_flag(job, flag)),
    }
    Ok(())
}

fn set_nodes(job: &mut JobDesc, value: &Value, release: &Release) -> Option<()> {
    match value.as_array().map(Vec::as_slice) {
        Some([least]) => job.min_nodes = count(least).ok()?,
        Some([first, second]) => {
            let (first, second) = (count(first).ok()?, count(second).ok()?);
            (job.min_nodes, job.max_nodes) = (first.min(second), first.max(second));
        }
        _ => {
            let nodes = values::nodes(&text(value).ok()??, release)?.ok()?;
            (job.min_nodes, job.max_nodes, job.node_counts) = (Some(nodes.least), nodes.most, nodes.listed);
        }
    }
    Some(())
}

fn set_flag(job: &mut JobDesc, flag: &str) {
    match flag.to_ascii_uppercase().as_str() {
        "GRES_BINDING_ENFORCED" => job.flags.gres_enforce_binding = true,
        "GRES_BINDING_DISABLED" => job.flags.gres_disable_binding = true,
        "SPREAD_JOB" => job.flags.spread_job = true,
        "PREFER_MINIMUM_NODE_COUNT" => job.flags.use_min_nodes = true,
        _ => {}
    }
}

/// The key as an option with its value, so that a cause can point at it and a change can be named.
fn as_option(job: &mut JobDesc, field: &BodyField, value: &Value) -> Option<(Opt, Option<String>)> {
    let option = field.option?;
    let shown = match (option, &field.slot) {
        (_, BodySlot::Switch(at)) => return at(job).then_some((option, None)),
        (Opt::Exclusive | Opt::Oversubscribe, _) => match job.shared? {
            Sharing::Exclusive => return Some((Opt::Exclusive, None)),
            Sharing::Oversubscribe => return Some((Opt::Oversubscribe, None)),
            _ => words(value).ok()?.pop()?,
        },
        (Opt::Nodes, _) => match (job.min_nodes.unwrap_or(1), job.max_nodes) {
            (least, Some(most)) if least != most => format!("{least}-{most}"),
            (least, _) => least.to_string(),
        },
        (Opt::Mem | Opt::MemPerCpu, _) => memory::Mib(mib(value).ok()??).to_string(),
        (Opt::Begin, _) => job.begin.clone()?,
        (Opt::Deadline, _) => job.deadline.clone()?,
        (Opt::Gres, BodySlot::Tres(at)) => at(job).as_ref()?.replace("gres/", ""),
        (Opt::TresPerTask, BodySlot::Tres(at)) => at(job).as_deref()?.to_owned(),
        (_, BodySlot::Tres(at)) => at(job).as_ref()?.replace("gres/gpu:", "").replace("gres/gpu=", ""),
        (_, BodySlot::Text(at) | BodySlot::Hosts(at)) => at(job).clone()?,
        (_, BodySlot::Minutes(at)) => (*at(job))?.to_string(),
        (_, BodySlot::Count(at)) => (*at(job))?.to_string(),
        _ => text(value).ok()??,
    };
    Some((option, Some(shown)))
}

//! Between a [`JobDesc`] and the values of `job_desc`, in both directions.

use super::{DescAccess, FieldType, LuaField};
use crate::job::{Carried, CoreSpec, Flags, JobDesc, Memory, Setting, Sharing};
use crate::job_submit::value::{MEM_PER_CPU, Value, Width};
use crate::slurm::Release;

impl LuaField<DescAccess> {
    /// Whether it is another name for what other fields hold.
    pub fn is_alias(&self) -> bool {
        matches!(self.name, "gres" | "ntasks_per_gpu" | "oversubscribe" | "pn_min_memory")
    }

    pub fn is_writable(&self) -> bool {
        !matches!(
            self.access,
            DescAccess::Known(_) | DescAccess::Environment | DescAccess::Carried { writable: false, .. }
        )
    }

    /// The value as far as the job holds it: nil for what comes from the user, the submission or the site.
    pub fn get(&self, job: &JobDesc) -> Value {
        let unset = |zero: bool| match self.shape {
            FieldType::Number(width) => Value::number(if zero { 0 } else { width.no_val() }),
            _ => Value::Nil,
        };
        match (self.access, job.carried.get(self.name)) {
            (DescAccess::Text(get, _), _) => Value::text(get(job)),
            (DescAccess::Gres, _) => Value::text(job.tres_per_node.as_deref()),
            (DescAccess::Number(get, _), _) => get(job).map_or_else(|| unset(false), Value::number),
            (DescAccess::Part(get, _), _) => Value::number_or_nil(get(job)),
            // The one signed field.
            (_, Some(Carried::Number(number))) if self.name == "site_factor" => {
                Value::Number((*number as i32).into())
            }
            (_, Some(Carried::Number(number))) => Value::number(*number),
            (_, Some(Carried::Text(text))) => Value::text(Some(text.as_str())),
            (DescAccess::Carried { zero, .. }, None) => unset(zero),
            (DescAccess::Preset(_) | DescAccess::Known(_) | DescAccess::Environment, None) => Value::Nil,
        }
    }

    /// Whether it is nil or the field's NO_VAL.
    pub fn is_unset(&self, value: &Value) -> bool {
        match (self.shape, value) {
            (FieldType::Number(width), Value::Number(number)) => *number == width.no_val() as f64,
            _ => matches!(value, Value::Nil),
        }
    }

    /// The value for a person: nil in place of NO_VAL.
    pub fn shown(&self, job: &JobDesc) -> Value {
        Some(self.get(job)).filter(|value| !self.is_unset(value)).unwrap_or_default()
    }

    /// Assigns as the controller does. Nil and empty text unset a field.
    pub fn set(&self, job: &mut JobDesc, value: &Value, release: &Release) {
        let text = || match value {
            Value::Text(text) => text.split('\0').next().filter(|text| !text.is_empty()).map(str::to_owned),
            _ => None,
        };
        let number = match (self.shape, value) {
            (FieldType::Number(width), Value::Number(number)) => width.read(*number),
            _ => None,
        };
        match self.access {
            DescAccess::Text(_, set) => set(job, text().as_deref()),
            DescAccess::Gres => job.tres_per_node = text().map(|text| with_prefixes(&text, release).into()),
            DescAccess::Number(_, set) | DescAccess::Part(_, set) => set(job, number),
            // Carrying nothing would bring back what the submission had.
            DescAccess::Preset(_) => job.carried.set(self.name, text().unwrap_or_default()),
            DescAccess::Carried { .. } => {
                carry(job, self.name, number.map(Carried::Number).or(text().map(Carried::from)));
            }
            DescAccess::Known(_) | DescAccess::Environment => {}
        }
    }
}

fn carry(job: &mut JobDesc, name: &'static str, value: Option<Carried>) {
    match value {
        Some(value) => job.carried.set(name, value),
        None => job.carried.remove(name),
    }
}

fn with_prefixes(gres: &str, release: &Release) -> String {
    let prefix = release.gres_prefix();
    let entries =
        gres.split(',').map(|entry| format!("{prefix}{}", entry.strip_prefix(prefix).unwrap_or(entry)));
    entries.collect::<Vec<_>>().join(",")
}

pub(super) fn memory(job: &JobDesc) -> Option<u64> {
    memory_per_node(job).or(memory_per_cpu(job).map(|mib| mib | MEM_PER_CPU))
}

pub(super) fn memory_per_node(job: &JobDesc) -> Option<u64> {
    job.pn_min_memory?.per_node()
}

pub(super) fn memory_per_cpu(job: &JobDesc) -> Option<u64> {
    job.pn_min_memory?.per_cpu()
}

pub(super) fn set_memory(job: &mut JobDesc, bits: Option<u64>) {
    job.flags.memory_set = bits.is_some();
    job.pn_min_memory = bits.map(|bits| match bits & MEM_PER_CPU {
        0 => Memory::PerNode(bits),
        _ => Memory::PerCpu(bits & !MEM_PER_CPU),
    });
}

pub(super) fn set_memory_per_cpu(job: &mut JobDesc, mib: Option<u64>) {
    set_memory(job, mib.map(|mib| mib | MEM_PER_CPU));
}

const THREADS_KEPT: u64 = 1 << 15;

pub(super) fn cores_kept(job: &JobDesc) -> Option<u64> {
    match job.core_spec? {
        CoreSpec::Cores(count) => Some(count.into()),
        CoreSpec::Threads(_) => None,
    }
}

pub(super) fn threads_kept(job: &JobDesc) -> Option<u64> {
    match job.core_spec? {
        CoreSpec::Threads(count) => Some(count.into()),
        CoreSpec::Cores(_) => None,
    }
}

pub(super) fn set_core_spec(job: &mut JobDesc, bits: Option<u64>) {
    job.core_spec = bits.map(|bits| match bits & THREADS_KEPT {
        0 => CoreSpec::Cores(bits as u32),
        _ => CoreSpec::Threads((bits & !THREADS_KEPT) as u32),
    });
}

pub(super) fn set_thread_spec(job: &mut JobDesc, count: Option<u64>) {
    set_core_spec(job, count.map(|count| count | THREADS_KEPT));
}

/// In the order of their numbers.
const SHARING: [Sharing; 5] =
    [Sharing::Exclusive, Sharing::Oversubscribe, Sharing::User, Sharing::Mcs, Sharing::Topology];

pub(super) fn sharing(job: &JobDesc) -> Option<u64> {
    SHARING.iter().position(|sharing| Some(*sharing) == job.shared).map(|index| index as u64)
}

pub(super) fn set_sharing(job: &mut JobDesc, number: Option<u64>) {
    job.shared = number.and_then(|number| SHARING.get(number as usize).copied());
}

pub(super) fn contiguous(job: &JobDesc) -> Option<u64> {
    job.carried.number("contiguous").or(Some(job.flags.contiguous.into()))
}

pub(super) fn set_contiguous(job: &mut JobDesc, number: Option<u64>) {
    job.flags.contiguous = number.is_some_and(|number| number != 0);
    carry(job, "contiguous", number.is_none().then_some(Carried::Number(Width::U16.no_val())));
}

pub(super) fn priority(job: &JobDesc) -> Option<u64> {
    if job.flags.hold { Some(0) } else { job.carried.number("priority") }
}

pub(super) fn set_priority(job: &mut JobDesc, priority: Option<u64>) {
    job.flags.hold = priority == Some(0);
    carry(job, "priority", priority.filter(|priority| *priority != 0).map(Carried::Number));
}

/// Slurm's own way to write a time as seconds since 1970.
pub(in crate::job_submit) const UNIX_TIME: &str = "uts";

/// A time that was typed in another form depends on the clock, which the job does not have.
pub(super) fn begin_time(job: &JobDesc) -> Option<u64> {
    job.begin.as_ref().and_then(|text| text.strip_prefix(UNIX_TIME)?.parse().ok()).or(Some(0))
}

pub(super) fn set_begin_time(job: &mut JobDesc, seconds: Option<u64>) {
    job.begin = seconds.filter(|seconds| *seconds != 0).map(|seconds| format!("{UNIX_TIME}{seconds}"));
}

const TASKS_GIVEN: u64 = 1 << 14;
const CPUS_GIVEN: u64 = 1 << 15;

fn flag_bits(flags: &mut Flags) -> [(u64, &mut bool); 6] {
    [
        (1 << 4, &mut flags.gres_enforce_binding),
        (1 << 8, &mut flags.spread_job),
        (1 << 9, &mut flags.use_min_nodes),
        (1 << 19, &mut flags.gres_disable_binding),
        (1 << 38, &mut flags.gres_one_task_per_sharing),
        (1 << 39, &mut flags.gres_multiple_tasks_per_sharing),
    ]
}

/// The bits that the model does not read are carried.
pub(super) fn bitflags(job: &JobDesc) -> Option<u64> {
    let given = [(TASKS_GIVEN, job.num_tasks), (CPUS_GIVEN, job.cpus_per_task)];
    let given = given.into_iter().filter(|(_, count)| count.given().is_some()).map(|(bit, _)| bit);
    let mut flags = job.flags;
    let set = flag_bits(&mut flags).into_iter().filter(|(_, on)| **on).map(|(bit, _)| bit);
    Some(given.chain(set).fold(job.carried.number("bitflags").unwrap_or(0), |bits, bit| bits | bit))
}

pub(super) fn set_bitflags(job: &mut JobDesc, bits: Option<u64>) {
    let mut rest = bits.unwrap_or(0);
    let mut take = |bit: u64| {
        let on = rest & bit != 0;
        rest &= !bit;
        on
    };
    for (bit, on) in flag_bits(&mut job.flags) {
        *on = take(bit);
    }
    for (bit, count) in [(TASKS_GIVEN, &mut job.num_tasks), (CPUS_GIVEN, &mut job.cpus_per_task)] {
        if let Some(number) = count.get() {
            *count = if take(bit) { Setting::Given(number) } else { Setting::Derived(number) };
        }
    }
    job.carried.set("bitflags", rest);
}

/// Adds the bits with which the controller notes what the request left to defaults.
pub(in crate::job_submit) fn note_defaults(job: &mut JobDesc) {
    let named = [
        job.account.is_some(),
        job.partition.is_some(),
        job.qos.is_some(),
        job.carried.get("wckey").is_some(),
    ];
    let defaults = named.iter().rfold(0, |bits, named| bits << 1 | u64::from(!named)) << 25;
    let bits = job.carried.number("bitflags").unwrap_or(0) | defaults;
    job.carried.set("bitflags", bits);
}

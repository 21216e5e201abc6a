//! A field's value as a person would say it.

use super::constants::{CONSTANTS, JOB_FLAG, MAIL_FLAG};
use crate::job::{NICE_OFFSET, TimeLimit};
use crate::job_submit::value::{INFINITE, MEM_PER_CPU, Value};
use crate::slurm::memory::Mib;

/// In the order of their numbers.
const SHARING: [&str; 5] =
    ["exclusive", "oversubscribe", "exclusive=user", "exclusive=mcs", "exclusive=topo"];

/// `4G` for 4096 of memory, and names for bits. Nil is "not set".
pub fn in_words(field: &str, value: &Value) -> String {
    let number = match value {
        Value::Nil => return "not set".into(),
        Value::Number(number) if *number >= 0.0 => *number as u64,
        other => return format!("`{other}`"),
    };
    match field {
        "nice" => (number.wrapping_sub(NICE_OFFSET) as i64).to_string(),
        "time_limit" | "time_min" if number >= INFINITE => TimeLimit::Unlimited.to_string(),
        "time_limit" | "time_min" => TimeLimit::Minutes(number as u32).to_string(),
        "pn_min_memory" if number & MEM_PER_CPU != 0 => {
            format!("{} for each CPU", Mib(number & !MEM_PER_CPU))
        }
        "min_mem_per_cpu" | "min_mem_per_node" | "pn_min_memory" | "pn_min_tmp_disk" => {
            Mib(number).to_string()
        }
        "shared" | "oversubscribe" if number < SHARING.len() as u64 => {
            format!("`--{}`", SHARING[number as usize])
        }
        "bitflags" if number != 0 => bits(JOB_FLAG, number),
        "mail_type" if number != 0 => bits(MAIL_FLAG, number),
        _ => number.to_string(),
    }
}

fn bits(kind: &str, number: u64) -> String {
    let set = Vec::from_iter(CONSTANTS.iter().filter(|it| it.about == kind && it.access & number != 0));
    let rest = set.iter().fold(number, |rest, bit| rest & !bit.access);
    let names = set.iter().map(|bit| bit.name.to_owned());
    Vec::from_iter(names.chain((rest != 0).then(|| format!("{rest:#x}")))).join(" + ")
}

#[test]
fn memory_times_and_flags_are_decoded() {
    for (field, number, words) in [
        ("min_mem_per_node", 4096, "4G"),
        ("pn_min_memory", MEM_PER_CPU + 2048, "2G for each CPU"),
        ("time_limit", 90, "01:30:00"),
        ("nice", NICE_OFFSET - 2, "-2"),
        ("shared", 0, "`--exclusive`"),
        ("mail_type", 6, "MAIL_JOB_END + MAIL_JOB_FAIL"),
        ("bitflags", 256 + 8, "SPREAD_JOB + 0x8"),
    ] {
        assert_eq!(in_words(field, &Value::number(number)), words);
    }
}

//! Sizes, times and file names as people write them, and as sbatch does not take them.

use crate::job::TimeLimit;
use crate::request::options::values;

/// A number that may have a fraction, and what follows it.
fn quantity(text: &str) -> Option<(f64, &str)> {
    let (number, rest) =
        text.split_at(text.bytes().take_while(|&byte| byte.is_ascii_digit() || byte == b'.').count());
    Some((number.parse().ok().filter(|&number| number < 1e12)?, rest.trim_start()))
}

/// `1.5G`, `4GiB` or `4 gb`, in MiB.
pub fn loose_memory(text: &str) -> Option<u64> {
    let (number, unit) = quantity(text.trim())?;
    let unit = unit.trim_end_matches(['b', 'B', 'o']).trim_end_matches(['i', 'I']);
    let scale =
        values::one_of(unit, &[("k", 1.0 / 1024.0), ("m", 1.0), ("g", 1024.0), ("t", 1024.0 * 1024.0)]);
    let scale =
        scale.or(text.ends_with(|c: char| c.is_ascii_digit()).then_some(1.0).filter(|_| unit.is_empty()))?;
    Some((number * scale).ceil() as u64)
}

/// `1h`, `1.5 hours`, `2d12h` or `1:02:00:00`.
pub fn loose_time(text: &str) -> Option<TimeLimit> {
    if text.matches(':').count() == 3 {
        return values::time_limit(&text.replacen(':', "-", 1));
    }
    let units = [("seconds secs", 1.0 / 60.0), ("minutes mins", 1.0), ("hours hrs", 60.0), ("days", 1440.0)];
    let text = text.trim().to_ascii_lowercase();
    let (mut rest, mut minutes) = (text.as_str(), 0.0);
    while !rest.is_empty() {
        let (number, after) = quantity(rest)?;
        let (unit, after) = after.split_at(after.bytes().take_while(u8::is_ascii_alphabetic).count());
        let named = |names: &str| !unit.is_empty() && names.split(' ').any(|name| name.starts_with(unit));
        minutes += number * units.iter().find(|(names, _)| named(names))?.1;
        rest = after.trim_start();
    }
    (minutes > 0.0).then(|| TimeLimit::Minutes(minutes.ceil() as u32))
}

/// A file name with Slurm's own patterns in place of the variables that have one.
pub fn with_patterns(name: &str) -> Option<String> {
    let patterns = [
        ("SLURM_ARRAY_JOB_ID", "%A"),
        ("SLURM_ARRAY_TASK_ID", "%a"),
        ("SLURM_JOB_NAME", "%x"),
        ("SLURM_JOB_ID", "%j"),
        ("SLURM_JOBID", "%j"),
        ("USER", "%u"),
    ];
    let name = patterns.iter().fold(name.to_owned(), |name, (variable, pattern)| {
        name.replace(&format!("${{{variable}}}"), pattern).replace(&format!("${variable}"), pattern)
    });
    (!name.contains('$')).then_some(name)
}

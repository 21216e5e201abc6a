//! How a job that has ended fared, and what to ask for next time.

use super::rebuild;
use super::sacct::{Heading, Record};
use crate::engine::Engine;
use crate::job::{Edit, Memory, TimeLimit, User};
use crate::predict::{Job, Predictor};
use crate::report::why::{Update, Why};
use crate::report::words::count;
use crate::report::{Code, Diagnostic};
use crate::slurm::memory::Mib;
use crate::slurm::number::narrow;
use crate::slurm::time;

/// The columns for the job and its steps, for `sacct -n -P -o`.
pub const USE_FORMAT: &str = "JobID,State,TotalCPU,TRESUsageInTot,ExitCode";
/// A job that used less than a quarter of something asked for too much of it.
const SMALL_PART: u64 = 4;
/// In a shorter run the samples say little, and the job probably did not do its work.
const LEAST_SECONDS: u64 = 60;

#[derive(Default)]
struct JobUse<'a> {
    state: &'a str,
    /// The exit status and the signal, with a colon between.
    exit_code: &'a str,
    ran_out_of_memory: bool,
    cpu_seconds: u64,
    /// The peaks of all steps together, which the job cannot have passed.
    memory_mib: u64,
}

impl<'a> JobUse<'a> {
    fn read(id: &str, rows: &'a str) -> Self {
        let mut used = Self::default();
        for row in rows.lines() {
            let [own, state, cpu, tres, ref exit_code @ ..] = row.split('|').collect::<Vec<_>>()[..] else {
                continue;
            };
            if own == id {
                used.state = state.split(' ').next().unwrap_or_default();
                used.exit_code = exit_code.first().copied().unwrap_or_default();
                used.cpu_seconds = cpu.split('.').next().and_then(time::seconds).unwrap_or(0).into();
            } else if own.split('.').next() != Some(id) {
                continue;
            }
            used.ran_out_of_memory |= state == "OUT_OF_MEMORY";
            let peak = tres.split(',').find_map(|entry| mib(entry.strip_prefix("mem=")?));
            used.memory_mib = used.memory_mib.saturating_add(peak.unwrap_or(0));
        }
        used
    }
}

/// With no unit it is bytes.
fn mib(size: &str) -> Option<u64> {
    let unit = "KMGT".find(size.chars().next_back()?).map_or(0, |at| at as i32 + 1);
    let number: f64 = size.trim_end_matches(['K', 'M', 'G', 'T']).parse().ok()?;
    Some((number * 1024f64.powi(unit - 2)).ceil() as u64)
}

/// `jobs` is sacct's output in [`super::sacct::FORMAT`], and `usage` in [`USE_FORMAT`]. Of an array, the tasks
/// that fared alike are answered once.
pub fn review(engine: &Engine<'_>, jobs: &str, usage: &str) -> Vec<Why> {
    const MOST_ROWS: usize = 1000;
    let mut rows = jobs.lines();
    let Some(heading) = rows.next().and_then(|line| Heading::new(line).ok()) else { return Vec::new() };
    let mut answers: Vec<Why> = Vec::new();
    for record in rows.take(MOST_ROWS).filter_map(|row| heading.record(row).ok()?) {
        let used = JobUse::read(record.id, usage);
        let state = used.state.to_lowercase();
        if !record.id.contains('_') || answers.iter().all(|known| known.state != state) {
            let slurm = engine.predictor.cluster().version.series().to_string();
            let mut why = Why { job: record.id.to_owned(), state, slurm, ..Why::default() };
            advise(&mut why, &engine.predictor, &record, &used);
            answers.push(why);
        }
    }
    answers
}

fn advise(why: &mut Why, today: &Predictor<'_>, record: &Record<'_>, used: &JobUse<'_>) {
    let (Some(had), Some(seconds)) = (&record.held, record.elapsed) else { return };
    let user = User { name: record.user.map(str::to_owned), uid: record.uid, groups: None };
    let rebuilt = rebuild::find(today, record, None, &user);
    let each_node = had.memory_mib / had.nodes;
    let memory = |mib: u64| {
        Edit::Memory(Some(match rebuilt.today.desc.pn_min_memory {
            Some(Memory::PerCpu(_)) => Memory::PerCpu(mib.saturating_mul(had.nodes).div_ceil(had.cpus)),
            _ => Memory::PerNode(mib),
        }))
    };
    let time = |minutes: u64| Edit::Time(Some(TimeLimit::Minutes(narrow(minutes))));
    let limit = u64::from(record.time_limit.and_then(TimeLimit::minutes).unwrap_or(0));
    let mut say = |code, message: String| why.diagnostics.push(Diagnostic::new(code, message));
    // Twice as much, or failing that as much more as Slurm takes.
    let more = |amount: u64| [200, 150, 125, 110].map(|percent| amount.saturating_mul(percent).div_ceil(100));
    let choices: Vec<Vec<Edit>> = if used.ran_out_of_memory && each_node > 0 {
        say(Code::OutOfMemory, format!("it ran out of memory, with {} on a node", Mib(each_node)));
        more(each_node).map(|mib| vec![memory(mib)]).into()
    } else if used.state == "TIMEOUT" && limit > 0 {
        say(
            Code::OutOfTime,
            format!("it was stopped at its time limit of {}", TimeLimit::Minutes(narrow(limit))),
        );
        more(limit).map(|minutes| vec![time(minutes)]).into()
    } else if let ("FAILED", Some(exit_code)) = (used.state, used.exit_code.split_once(':')) {
        let how = match exit_code {
            (_, "53") => {
                "Slurm could not start it, most likely because it cannot write the output file".to_owned()
            }
            (status, "0") => format!("it exited with status {status}"),
            (_, signal) => format!("it was ended by signal {signal}"),
        };
        say(Code::JobFailed, how);
        Vec::new()
    } else if used.state == "COMPLETED" && seconds >= LEAST_SECONDS {
        let mut edits = Vec::new();
        // Even if one node had all that was used, this is enough.
        let enough = (used.memory_mib.saturating_mul(3) / 2).next_multiple_of(256);
        if used.memory_mib > 0 && used.memory_mib < each_node / SMALL_PART && enough < each_node {
            say(
                Code::LittleUsed,
                format!("it used {} of its {} of memory", Mib(used.memory_mib), Mib(had.memory_mib)),
            );
            edits.push(memory(enough));
        }
        let minutes = seconds.div_ceil(60);
        let enough = minutes.saturating_mul(2).next_multiple_of(10);
        if minutes < limit / SMALL_PART && enough < limit {
            let held = TimeLimit::Minutes(narrow(limit));
            say(Code::LittleUsed, format!("it needed {} of its {held}", count(minutes, "minute")));
            edits.push(time(enough));
        }
        let busy = used.cpu_seconds.div_ceil(seconds);
        if used.cpu_seconds > 0 && busy <= had.cpus / SMALL_PART {
            say(
                Code::LittleUsed,
                format!("on average it kept at most {busy} of its {} busy", count(had.cpus, "CPU")),
            );
        }
        vec![edits]
    } else {
        Vec::new()
    };
    let job = Job::from(rebuilt.request.clone());
    let confirmed = |edits: &Vec<Edit>| {
        let next = job.with(edits);
        let outcome = today.predict(&next, &user).outcome();
        let changes = Some(job.changes(&next, edits)).filter(|changes| !changes.is_empty())?;
        Some(Update {
            changes,
            verdict: outcome.verdict,
            allocation: outcome.allocation?,
            ..Update::default()
        })
    };
    why.fixes.extend(choices.iter().find_map(confirmed));
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::predict::Cluster;
    use crate::replay::sacct::FORMAT;
    use crate::report::text::Text;
    use crate::site::Site;

    fn reviewed(time: &str, elapsed: &str, usage: &str) -> String {
        let site = Site::open(Path::new("demo")).unwrap();
        let cluster = Cluster::new(&site, None);
        let tres = "cpu=8,mem=16G,node=1";
        let jobs = format!(
            "{}\n7|al||batch||{time}|{elapsed}|{tres}|{tres}||sbatch -c8 --mem=16G -t {time} a.sh\n",
            FORMAT.replace(',', "|")
        );
        let text = Text::default().why(&review(&Engine::new(&cluster), &jobs, usage)[0]);
        anstream::adapter::strip_str(&text).to_string()
    }

    #[test]
    fn says_how_a_job_ended_and_what_to_ask_for() {
        let answers = [
            reviewed("01:00:00", "00:10:00", "7|FAILED|01:00.500|\n7.0|OUT_OF_MEMORY|01:00.500|mem=16G\n"),
            reviewed("1-12:00:00", "1-12:00:10", "7|TIMEOUT|10-00:00:00|\n"),
            reviewed(
                "10:00:00",
                "00:20:00",
                "7|COMPLETED|19:00.100|\n7.batch|COMPLETED|19:00.100|cpu=00:19:00,mem=1048576K\n",
            ),
            reviewed("01:00:00", "00:50:00", "7|CANCELLED by 5|06:00:00|\n"),
            reviewed("01:00:00", "00:00:05", "7|FAILED|00:01.000||3:0\n"),
            reviewed("01:00:00", "00:00:00", "7|FAILED|00:00.000||0:53\n"),
        ];
        insta::assert_snapshot!(answers.join("\n"));
    }
}

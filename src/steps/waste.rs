//! Ways in which a script leaves its allocation idle, or ends too soon, with no error from Slurm.

use std::ops::Range;

use memchr::memmem;

use super::calls::{commands, is_plain};
use super::inherit::StartingShell;
use super::line::{self, Lines};
use super::shell::variables::{ShellText, is_known};
use super::shell::{self, Event, SrunCall};
use super::{JudgedStep, RunningJob, torchrun};
use crate::request::{Correction, Located, Request, RequestError};

/// A script that has one of these may well reach the job's other nodes, or start a process for each task.
const SPREADS: [&str; 16] = [
    "srun",
    "mpirun",
    "mpiexec",
    "ssh",
    "scontrol",
    "parallel",
    "torch",
    "deepspeed",
    "dask",
    "NODELIST",
    "NNODES",
    "NUM_NODES",
    "NTASKS",
    "NPROCS",
    "nodefile",
    "hostfile",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Waste {
    /// The script starts its program itself.
    NoLauncher { nodes: u32, tasks: u32 },
    /// The script ends while a step runs in the background.
    NoWait,
    /// srun starts several copies of torchrun on a node, and each its own processes. `is_inherited`: srun has its
    /// count of tasks from the job.
    Torchruns { each_node: u32, processes: u32, is_inherited: bool },
    /// torchrun's processes on a node are not as many as the GPUs.
    ProcessesPerGpu { processes: u32, gpus: u32 },
    /// torchrun waits for more nodes than it is started on.
    MissingNodes { expected: u32, started: u32 },
}

/// `nodes` and `tasks` are the job's, and `judged` is what more is known if there is a site.
pub fn find(
    request: &Request,
    nodes: u32,
    tasks: u32,
    judged: Option<(&RunningJob<'_>, &[JudgedStep])>,
) -> Vec<Located<Waste>> {
    let Some(script) = request.script().filter(|script| shell::is_shell(script)) else { return Vec::new() };
    let has = |word: &str| memmem::find(&script, word.as_bytes()).is_some();
    let at = |waste, span| Located::at(waste, Lines::new(&script).find(span).1);
    let mut found = Vec::new();
    if tasks > 1
        && request.components() == 1
        // A script with steps has `srun` in it, and need not be read again to see that.
        && judged.is_none_or(|(_, steps)| steps.is_empty())
        && let Some(span) = unlaunched(&script, tasks).filter(|_| !SPREADS.into_iter().any(has))
    {
        found.push(at(Waste::NoLauncher { nodes, tasks }, span));
    }
    let has_torchrun = has("nproc") && has("torch");
    if has_torchrun || (may_leave_a_step(&script) && has("srun")) {
        let start = StartingShell::new(request, judged.filter(|_| has_torchrun).map(|(job, _)| job));
        let events = shell::events(&script, &|name| start.variable(name));
        found.extend(unawaited(&events).map(|span| {
            let can_append = request.submission().script.is_some() && !has("exit");
            let text = if script.ends_with(b"\n") { "wait\n" } else { "\nwait\n" };
            let correction =
                can_append.then(|| Correction::appending("end the script with `wait`", &script, text));
            Located { correction, ..at(Waste::NoWait, span) }
        }));
        let mismatch = match judged {
            _ if !has_torchrun => None,
            Some((job, steps)) => torchrun::of_job(&events, job, steps),
            None => torchrun::of_request(&events, request),
        };
        found.extend(mismatch.map(|(it, span)| at(it, span)));
    }
    found
}

/// The faults in srun's own words, which it would refuse in any job.
/// Each comes with a variable of Slurm's that its line reads, and that the job has on no cluster.
pub fn misworded(request: &Request) -> Vec<Located<(RequestError, Option<ShellText>)>> {
    let script = request.script().filter(|script| shell::is_shell(script)).unwrap_or_default();
    let start = StartingShell::new(request, None);
    let (mut lines, mut found) = (Lines::new(&script), Vec::<Located<_>>::new());
    for event in shell::events(&script, &|name| start.variable(name)) {
        let Event::Run(SrunCall { span, ways, unset, .. }) = event else { continue };
        let fault = |way: &shell::Invocation| {
            let typed = shell::Invocation { args: way.args.clone(), env: Vec::new() };
            let srun = line::read(&typed, &Default::default(), request.dialect());
            let is_own = |error: &RequestError| {
                let is_unknown = |word: &String| !is_known(word);
                let Some(crate::request::TypedAt::Arguments(words)) = &error.place else { return false };
                error.what.is_about_one_word()
                    && !srun.submission().args[words.clone()].iter().any(is_unknown)
            };
            srun.errors().into_iter().find(is_own)
        };
        if let Some(error) = ways.iter().map(fault).reduce(Option::and).flatten() {
            let place = lines.find(span).1;
            if found.len() < 100 && found.iter().all(|known| known.place.as_ref() != Some(&place)) {
                found.push(Located::at((error, unset), place));
            }
        }
    }
    found
}

/// The first program of a script that does nothing but prepare and run programs which keep to one node.
/// Any other command may be a launcher, or a package that starts its own.
fn unlaunched(script: &[u8], tasks: u32) -> Option<Range<usize>> {
    let mut first = None;
    let count = tasks.to_string();
    for (words, span, in_background) in commands(script) {
        let (name, args) = words.split_first()?;
        let file = name.rsplit(|&byte| byte == b'/').next()?;
        let has = |word: &[u8], parts: &[&str]| {
            parts.iter().any(|part| memmem::find(word, part.as_bytes()).is_some())
        };
        let is_setup = match *name {
            b"source" | b"." => has(args.first()?, &["activate", "rc", "conda", "env", "profile", "module"]),
            b"conda" | b"mamba" | b"micromamba" => {
                args.first().is_some_and(|word| word.ends_with(b"activate"))
            }
            _ => is_plain(name) && *name != b"wait",
        };
        let is_program = file.starts_with(b"python")
            || matches!(file, b"Rscript" | b"java" | b"perl")
            || (name.starts_with(b"./") && !has(file, &["sh", "$", "run", "launch", "slurm"]));
        // `--threads 8` makes use of 8 tasks' CPUs.
        let uses_count = words.iter().any(|word| {
            word.split(|byte| !byte.is_ascii_digit()).any(|number| number == count.as_bytes())
                || has(word, &["CPUS", "nproc"])
        });
        if in_background || uses_count || !(is_setup || is_program) {
            return None;
        }
        first = first.or((!is_setup).then_some(span));
    }
    first
}

/// Whether some `&` has no `wait` after it.
fn may_leave_a_step(script: &[u8]) -> bool {
    let is_alone = |&at: &usize| {
        let is_joined = |at: usize| script.get(at).is_some_and(|byte| b"&<>|".contains(byte));
        !is_joined(at.wrapping_sub(1)) && !is_joined(at + 1)
    };
    memchr::memrchr_iter(b'&', script)
        .find(is_alone)
        .is_some_and(|at| memmem::find(&script[at..], b"wait").is_none())
}

/// The last step in the background, if nothing after it keeps the script going.
fn unawaited(events: &[Event]) -> Option<Range<usize>> {
    let is_trap = |event: &Event| matches!(event, Event::Program(program) if program.words[0] == "trap");
    let is_brief = |words: &[ShellText]| {
        is_plain(words[0].as_bytes()) && !matches!(&*words[0], "sleep" | "tail" | "cat")
    };
    for event in events.iter().rev() {
        match event {
            Event::Run(run) if run.is_background && !events.iter().any(is_trap) => {
                return Some(run.span.clone());
            }
            Event::Program(program) if program.is_background || is_brief(&program.words) => {}
            Event::Enter(_) | Event::Leave => {}
            _ => break,
        }
    }
    None
}

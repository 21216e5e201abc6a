//! The directives of other schedulers that sbatch also obeys: `#BSUB`, or failing any, `#PBS`.

use memchr::memmem;

use super::directive::Word;
use super::getopt::Position;
use super::{MAX_WORDS, OptionSource, TypedOptions, script};
use crate::request::{Fault, Given, InputLimit, Located, Opt, TypedAt};
use crate::slurm::Release;
use crate::slurm::number::leading_or_zero;

/// Unlike `#SBATCH` lines, these are looked for past the first command, up to this many other lines.
const LINES_SEARCHED: usize = 100;
/// Each entry of a list that is added to copies those before it.
const LONGEST_LIST: usize = 8192;

struct ForeignScheduler {
    mark: &'static str,
    /// The letters that take a value.
    valued: &'static str,
    switches: &'static str,
    translate: fn(char, &str, &mut Translation<'_>),
}

const SCHEDULERS: [ForeignScheduler; 2] = [
    ForeignScheduler { mark: "#BSUB", valued: "ceJmMnoqW", switches: "x", translate: lsf },
    ForeignScheduler { mark: "#PBS", valued: "aAcCdejJklmMNopqrStuvWw", switches: "hIVz", translate: pbs },
];

pub fn read(script: &[u8], release: &Release, options: &mut TypedOptions) {
    for scheduler in
        SCHEDULERS.iter().filter(|scheduler| memmem::find(script, scheduler.mark.as_bytes()).is_some())
    {
        let (mut words, mut found, mut others) = (Vec::new(), false, 0);
        for line in script::lines(script) {
            others += usize::from(!line.text.starts_with(b"#"));
            if others > LINES_SEARCHED {
                break;
            } else if line.text.starts_with(scheduler.mark.as_bytes()) {
                found = true;
                if let Err(fault) = line.split(scheduler.mark.len(), 0, release, &mut words) {
                    return options.refuse(*fault);
                }
            }
        }
        if found {
            return scheduler.read(&words, release, options);
        }
    }
}

impl ForeignScheduler {
    fn read(&self, words: &[Word], release: &Release, options: &mut TypedOptions) {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let text = if word.text == "-cwd" && self.mark == "#BSUB" { "-c" } else { &word.text };
            let mut letters = text.strip_prefix('-').unwrap_or("?").chars();
            while let Some(letter) = letters.next() {
                let known = release.pbs_directory_options || self.mark != "#PBS" || !"dw".contains(letter);
                let argument = match letters.as_str() {
                    _ if self.switches.contains(letter) => Some(("", word)),
                    _ if !known || !self.valued.contains(letter) => None,
                    "" => words.next().map(|next| (next.text.as_str(), next)),
                    attached => Some((attached, word)),
                };
                let Some((value, last)) = argument else {
                    let fault = Fault::ForeignWord { mark: self.mark, word: word.text.to_string() };
                    return options.refuse(Located::at(fault, word.place_through(word)));
                };
                let place = word.place_through(last);
                (self.translate)(letter, value, &mut Translation { options, place });
                if !value.is_empty() {
                    break;
                }
            }
        }
    }
}

/// Receives the sbatch options that one foreign option stands for.
struct Translation<'a> {
    options: &'a mut TypedOptions,
    place: TypedAt,
}

impl Translation<'_> {
    fn set(&mut self, option: Opt, value: impl ToString) {
        let value = Some(value.to_string().into()).filter(|_| !matches!(option, Opt::Hold | Opt::Exclusive));
        let (place, source) = (self.place.clone(), OptionSource::Foreign);
        if self.options.given.len() >= MAX_WORDS {
            self.too_large();
            return;
        }
        self.options.given.push(Given {
            option,
            value,
            place,
            source,
            component: 0,
            position: Position::default(),
        });
    }

    /// What the script has said so far.
    fn value(&self, option: Opt) -> Option<&str> {
        let said = self
            .options
            .given
            .iter()
            .rfind(|given| given.option == option && given.source <= OptionSource::Foreign);
        said?.value.as_deref()
    }

    fn count(&self, option: Opt) -> i64 {
        leading_or_zero(self.value(option).unwrap_or_default()).0
    }

    fn append(&mut self, option: Opt, value: &str) {
        let list =
            self.value(option).map_or_else(|| value.to_owned(), |earlier| format!("{earlier},{value}"));
        if list.len() <= LONGEST_LIST { self.set(option, list) } else { self.too_large() }
    }

    fn too_large(&mut self) {
        if self.options.faults.is_empty() {
            self.options.refuse(Located::at(Fault::TooLarge(InputLimit::Words), self.place.clone()));
        }
    }
}

fn lsf(letter: char, value: &str, to: &mut Translation<'_>) {
    match letter {
        'c' => to.set(Opt::Chdir, value),
        'e' => to.set(Opt::Error, value),
        'o' => to.set(Opt::Output, value),
        'J' => to.set(Opt::JobName, value),
        'm' => to.set(Opt::Nodelist, value.replace(' ', ",")),
        'M' if value.ends_with(|c: char| c.is_ascii_digit()) => to.set(Opt::MemPerCpu, format!("{value}K")),
        'M' => to.set(Opt::MemPerCpu, value),
        'n' => to.set(Opt::Ntasks, value.split_once(',').map_or(value, |(_, most)| most)),
        'q' => to.set(Opt::Partition, value),
        'W' => to.set(Opt::Time, value),
        _ => to.set(Opt::Exclusive, ""),
    }
}

fn pbs(letter: char, value: &str, to: &mut Translation<'_>) {
    let option = match letter {
        'a' => Opt::Begin,
        'A' => Opt::Account,
        'd' | 'w' => Opt::Chdir,
        'e' => Opt::Error,
        'h' => Opt::Hold,
        'J' | 't' => Opt::Array,
        'M' => Opt::MailUser,
        'N' => Opt::JobName,
        'o' => Opt::Output,
        'p' => Opt::Nice,
        'q' => Opt::Partition,
        'l' => return resources(value, to),
        'v' => return to.append(Opt::Export, value),
        'm' => {
            let value = value.to_lowercase();
            let events = [('b', "BEGIN"), ('e', "END"), ('a', "FAIL"), ('n', "NONE")];
            let wanted: Vec<_> =
                events.iter().filter(|(mark, _)| value.contains(*mark)).map(|event| event.1).collect();
            return to.set(Opt::MailType, wanted.join(","));
        }
        'W' if value.starts_with("depend=") => return to.set(Opt::Dependency, &value["depend=".len()..]),
        _ => return,
    };
    to.set(option, value);
}

/// `-l`. sbatch looks for the names that it knows anywhere in the list, and passes over the rest.
fn resources(mut list: &str, to: &mut Translation<'_>) {
    // By where their values end.
    const TO_COLON: [&str; 3] = ["select", "ncpus", "mpiprocs"];
    const TO_COMMA: [&str; 18] = [
        "naccelerators",
        "accelerator",
        "pcput",
        "pvmem",
        "pmem",
        "vmem",
        "arch",
        "cput",
        "file",
        "host",
        "mem",
        "nice",
        "nodes",
        "opsys",
        "other",
        "proc",
        "software",
        "walltime",
    ];
    let (mut gpus, mut chunk_parts) = (0, [false; 3]);
    while let Some((before, rest)) = list.split_once('=') {
        list = rest;
        let Some(&name) = TO_COLON.iter().chain(&TO_COMMA).find(|name| before.ends_with(**name)) else {
            continue;
        };
        let part = TO_COLON.iter().position(|&part| part == name);
        let value;
        (value, list) = rest.split_once(if part.is_some() { ':' } else { ',' }).unwrap_or((rest, ""));
        if let Some(part) = part {
            chunk_parts[part] = true;
        }
        match name {
            "select" => to.set(Opt::Nodes, value),
            "ncpus" => to.set(Opt::Mincpus, value),
            "mpiprocs" => to.set(Opt::NtasksPerNode, value),
            "walltime" | "cput" | "pcput" => to.set(Opt::Time, value),
            "mem" => to.set(Opt::Mem, value.strip_suffix(['b', 'B']).unwrap_or(value)),
            "file" => to.set(Opt::Tmp, value.strip_suffix(['b', 'B']).unwrap_or(value)),
            "nice" => to.set(Opt::Nice, value),
            "proc" => to.append(Opt::Constraint, value),
            "nodes" => nodes(value, to),
            "naccelerators" => gpus = leading_or_zero(value).0,
            "accelerator" if value.eq_ignore_ascii_case("true") => gpus = gpus.max(1),
            _ => {}
        }
    }
    if chunk_parts == [true; 3] {
        let (cpus, tasks) = (to.count(Opt::Mincpus), to.count(Opt::NtasksPerNode));
        if tasks > 0 && cpus > tasks {
            to.set(Opt::CpusPerTask, cpus / tasks);
        }
    }
    if gpus > 0 {
        to.append(Opt::Gres, &format!("gpu:{gpus}"));
    }
}

/// `nodes=2:ppn=4`. A word that is no count is taken for a host's name, even where PBS means a property.
fn nodes(value: &str, to: &mut Translation<'_>) {
    let (mut nodes, mut per_node, mut hosts) = (0_i64, 0_i64, Vec::new());
    for part in value.split([':', '+']) {
        if let Some(gpus) = part.strip_prefix("gpus=") {
            to.set(Opt::GpusPerNode, gpus);
        } else if let Some(count) = part.strip_prefix("ppn=") {
            per_node = per_node.saturating_add(leading_or_zero(count).0);
        } else if part.starts_with(|c: char| c.is_ascii_alphabetic()) {
            hosts.push(part);
        } else {
            nodes = nodes.saturating_add(leading_or_zero(part).0);
        }
    }
    if nodes != 0 {
        to.set(Opt::Nodes, nodes);
    }
    if per_node != 0 {
        to.set(Opt::Ntasks, per_node.saturating_mul(nodes.max(1)));
    }
    if !hosts.is_empty() {
        to.set(Opt::Nodelist, hosts.join(","));
    }
}

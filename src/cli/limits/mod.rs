//! `sfit limits`: the most that the user may ask for in each partition.

mod ceilings;
mod pipelines;

use serde::Serialize;

use self::ceilings::{Ceiling, Ceilings, PartitionCeilings};
use self::pipelines::{nextflow, snakemake};
use super::output::{self, Failure, Status};
use super::shared::Shared;
use crate::job::TimeLimit;
use crate::predict::Predictor;
use crate::report::escape::visible;
use crate::slurm::memory::Mib;
use crate::slurm::number::narrow;

#[derive(Debug, clap::Args)]
pub struct LimitsArgs {
    /// How to print the limits
    #[arg(long, value_enum, default_value_t)]
    format: LimitsFormat,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
enum LimitsFormat {
    #[default]
    Text,
    Json,
    /// `resourceLimits` for a nextflow.config, with a profile for each partition
    Nextflow,
    /// The partition file of Snakemake's Slurm executor
    Snakemake,
}

#[derive(Serialize)]
struct Versioned<'a> {
    #[serde(flatten)]
    ceilings: &'a Ceilings,
    slurm: String,
}

pub fn run(args: &LimitsArgs, shared: &Shared) -> Result<Status, Failure> {
    let cluster = Shared { idle: true, ..shared.clone() }.cluster()?;
    let found = ceilings::find(&Predictor::new(cluster), &shared.user(cluster.model().site));
    let doubts = |mark: &str| -> String {
        found
            .unchecked
            .iter()
            .map(|doubt| format!("{mark}unchecked: {}\n", visible(&doubt.to_string())))
            .collect()
    };
    match args.format {
        LimitsFormat::Json => {
            output::print_json(&Versioned { ceilings: &found, slurm: cluster.version.to_string() })?
        }
        _ if found.partitions.is_empty() => output::print(&format!(
            "you cannot start a job in any partition; run `sfit check` to see why\n{}",
            doubts("")
        ))?,
        LimitsFormat::Text => {
            let blocks: Vec<_> = found.partitions.iter().map(text).chain([doubts("")]).collect();
            output::print(&(blocks.join("\n").trim_end().to_owned() + "\n"))?
        }
        LimitsFormat::Nextflow => output::print(&(doubts("// ") + &nextflow(&found)))?,
        LimitsFormat::Snakemake => output::print(&(doubts("# ") + &snakemake(&found)))?,
    };
    Ok(if found.partitions.is_empty() { Status::Bad } else { Status::Good })
}

fn text(own: &PartitionCeilings) -> String {
    let time = |minutes: u64| TimeLimit::Minutes(narrow(minutes)).to_string();
    let row = |name: &str, ceiling: &Ceiling, show: &dyn Fn(u64) -> String| {
        [
            name.to_owned(),
            ceiling.most.map_or("no limit".to_owned(), show),
            ceiling.set_by.clone().unwrap_or_default(),
        ]
    };
    let number = |count: u64| count.to_string();
    // Never rounded, since it is a figure to ask for.
    let memory =
        |mib: u64| if mib.is_multiple_of(1024) { format!("{}G", mib / 1024) } else { format!("{mib}M") };
    let mut rows = vec![
        ["for one job", "most", "set by"].map(str::to_owned),
        row("nodes", &own.nodes, &number),
        row("CPUs", &own.cpus, &number),
        row("CPUs on a node", &own.cpus_per_node, &number),
        row("memory on a node", &own.memory_mib_per_node, &memory),
    ];
    for gpus in &own.gpus {
        let name = gpus.kind.as_ref().map_or("GPUs".to_owned(), |kind| format!("{kind} GPUs"));
        rows.extend([
            row(&name, &gpus.per_job, &number),
            row(&format!("{name} on a node"), &gpus.per_node, &number),
        ]);
    }
    rows.push(row("time", &own.time_minutes, &time));

    let mut lines = vec![format!("`{}`", own.partition)];
    lines[0].extend(own.is_default.then_some(" (the default)"));
    lines[0].extend((!own.needs.is_empty()).then(|| format!(", with {}", own.needs.join(" "))));
    let [names, figures] = [0, 1].map(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    lines.extend(
        rows.iter().map(|[name, most, set_by]| format!("  {name:names$}   {most:>figures$}   {set_by}")),
    );
    lines.extend(
        own.default_time_minutes.map(|it| format!("  without `--time`, a job gets {}", time(it.into()))),
    );
    lines.extend(
        own.default_memory_mib.map(|it| format!("  without `--mem`, the smallest job gets {}", Mib(it))),
    );
    lines.extend(
        own.memory_mib_per_cpu.map(|mib| {
            format!("  a job gets, and pays for, at least one CPU for each {} of memory", Mib(mib))
        }),
    );
    lines.iter().map(|line| format!("{}\n", visible(line.trim_end()))).collect()
}

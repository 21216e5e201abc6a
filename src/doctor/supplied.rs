//! The defaults that a site's filters supply, which slurm.conf then need not.

use std::collections::BTreeSet;

use super::Doctor;
use super::script::run;
use crate::explore::Probe;
use crate::job::User;
use crate::job_submit::{Host, Script};
use crate::site::{Partition, PartitionState};

const TIME: (&str, &[&str]) = ("--time=", &["time_limit", "--time"]);
const MEMORY: (&str, &[&str]) =
    ("--mem=", &["min_mem_per_cpu", "min_mem_per_node", "pn_min_memory", "--mem", "--mem-per-cpu"]);

/// The partitions in which no job goes without.
#[derive(Default)]
pub(super) struct Supplied {
    pub time: BTreeSet<String>,
    pub memory: BTreeSet<String>,
}

impl<'a> Doctor<'a> {
    /// Those that users can see and submit to. The settings of the others trouble nobody.
    pub(super) fn open_partitions(&self) -> impl Iterator<Item = &'a Partition> + use<'a> {
        self.site.partitions.iter().filter(|it| it.state == PartitionState::Up && !it.hidden)
    }

    pub(super) fn supplied(&self, scripts: &[Script], user: &User) -> Supplied {
        let mut supplied = Supplied::default();
        if self.site.config.job_submit_plugins.iter().any(|plugin| plugin == "require_timelimit") {
            supplied.time.extend(self.open_partitions().map(|partition| partition.name.clone()));
        }
        for script in scripts {
            let mut options = script.options.clone();
            options.sandbox.coverage = None;
            let host = Host::new(self.site, self.model.release, script.source.clone(), options);
            for partition in self.open_partitions() {
                let place = Probe::default().and("--partition=", &partition.name);
                if run(&host, &place, user).is_none_or(|run| run.end.is_unknown()) {
                    break;
                }
                // It either sets the option, or insists on it.
                let supplies = |(option, fields): (&str, &[&str]), other: &str| {
                    let without = place.and(other, 10);
                    let (bare, with) =
                        (run(&host, &without, user)?, run(&host, &without.and(option, 10), user)?);
                    let sets = bare.edits.iter().any(|edit| fields.contains(&&*edit.field));
                    (sets || bare.end.error().is_some() && with.end.admits()).then(|| partition.name.clone())
                };
                supplied.time.extend(supplies(TIME, MEMORY.0));
                supplied.memory.extend(supplies(MEMORY, TIME.0));
            }
        }
        supplied
    }
}

//! How each class of a partition's nodes measures up to a job: every shortfall, for explanations.

use super::capacity::free_memory;
use super::linear::reaches_every_core;
use super::pool::Kind;
use super::supply::free_devices;
use super::tally::Tally;
use super::{Demand, NodeRange, Stage};
use crate::job::Memory;
use crate::model::gres::GresAsk;
use crate::model::vacancy::{InUse, Vacancy};
use crate::model::{ClassFit, Resource, Shortfall};
use crate::site::{NodeClass, Unit};
use crate::slurm::NodeSet;
use crate::slurm::number::narrow;

/// What one node must give, at the least.
#[derive(Debug, Clone, Copy)]
struct Need {
    /// For the job as it was asked for.
    own_cpus: u64,
    /// After Slurm's adjustment for memory.
    cpus: u64,
    /// The most nodes that the job can be spread over.
    nodes: u64,
}

impl<'d> Demand<'d> {
    pub fn survey(&self, vacancy: Option<&'d Vacancy>, unavailable: &'d NodeSet) -> Vec<ClassFit> {
        let stage = Stage::Start { vacancy, unavailable };
        let need = self.need();
        let mut fits = Vec::new();
        for (member, class) in self.members() {
            // Nodes outside a complete `--nodelist` are of no interest.
            let listed = self.shape.required.len() >= self.most_nodes();
            let nodes =
                if listed { member.nodes.intersection(&self.shape.required) } else { member.nodes.clone() };
            let (excluded, rest) =
                (nodes.intersection(&self.shape.excluded), nodes.difference(&self.shape.excluded));
            for (used, nodes) in self.states(member.class, rest.difference(unavailable), stage) {
                let tasks = self.tasks_on(class, used, stage);
                let mut shortfalls = self.shortfalls(class, used, need);
                if shortfalls.is_empty() && tasks == 0 {
                    shortfalls.push(self.hidden_shortfall(class, used, need));
                }
                fits.push(ClassFit { class: member.class, nodes, shortfalls, tasks });
            }
            for (nodes, resource) in
                [(excluded, Resource::Excluded), (rest.intersection(unavailable), Resource::Unavailable)]
            {
                if !nodes.is_empty() {
                    let shortfalls = vec![Shortfall { resource, asked: 1, used: 0, capacity: 0 }];
                    fits.push(ClassFit { class: member.class, nodes, shortfalls, tasks: 0 });
                }
            }
        }
        fits
    }

    fn most_nodes(&self) -> u32 {
        let limits = [self.shape.counts.max_nodes, self.partition.max_nodes, self.tasks];
        limits
            .into_iter()
            .flatten()
            .fold(self.partition.nodes.len(), u32::min)
            .max(self.shape.min_nodes())
            .max(1)
    }

    fn need(&self) -> Need {
        let nodes = u64::from(self.most_nodes());
        let tasks = match self.tasks {
            Some(tasks) if !self.overcommit() => {
                u64::from(tasks).div_ceil(nodes).max(self.least_tasks().into())
            }
            _ => self.least_tasks().into(),
        };
        let for_gres = u64::from(self.gres_cpus_in_job(narrow(nodes), self.tasks.unwrap_or(1)))
            .div_ceil(nodes)
            .max(self.gres_cpus_per_node.into());
        let cpus =
            |per_task: u32, floor: u32| tasks.saturating_mul(per_task.into()).max(floor.into()).max(for_gres);
        let own = if self.resized_for_memory { self.shape.size } else { self.size };
        Need {
            own_cpus: cpus(own.cpus_per_task, own.pn_min_cpus),
            cpus: cpus(self.size.cpus_per_task, self.size.pn_min_cpus),
            nodes,
        }
    }

    /// The most tasks that the selector would put on one such node.
    fn tasks_on(&self, class: &'d NodeClass, used: Option<&'d InUse>, stage: Stage) -> u32 {
        let offer = || {
            self.capacity(class, None, Stage::Submission)?;
            let kind = Kind { class_id: 0, class, used, capacity: self.capacity(class, used, stage)? };
            let tally = Tally::new(self, NodeRange { min: 1, wanted: 1, max: self.most_nodes() });
            self.offer(&kind, tally.pass(false))
        };
        offer().map_or(0, |offer| offer.tasks.min((offer.cpus / self.cpus_per_task()).max(1)))
    }

    fn shortfalls(&self, class: &NodeClass, used: Option<&InUse>, need: Need) -> Vec<Shortfall> {
        let desc = self.shape.desc;
        let mut found = Vec::new();
        let mut compare = |resource, asked: u64, used: u64, capacity: u64| {
            if asked > capacity.saturating_sub(used) {
                found.push(Shortfall { resource, asked, used, capacity });
            }
        };
        if self.constraint.is_some_and(|constraint| !constraint.admits(&class.features)) {
            compare(Resource::Features, 1, 0, 0);
        }
        let (resource, asked, capacity) = self.cpu_measure(class, need);
        compare(resource, asked, self.busy_cpus(class, used), capacity);
        let capacity = if self.consumes_memory { class.usable_memory() } else { class.real_memory };
        compare(
            Resource::Memory,
            self.memory_on(class, need),
            used.map_or(0, |used| used.memory).min(capacity),
            capacity,
        );
        for ask in &self.shape.gres {
            let gres = class.gres(ask.name);
            let free = gres
                .into_iter()
                .flat_map(|gres| free_devices(class, gres, used))
                .filter(|(devices, _)| devices.is(ask.kind));
            let (capacity, free) = if ask.is_shared() && !self.select.multiple_sharing_gres {
                free.fold((0, 0), |(all, most), (devices, free)| (devices.count.max(all), free.max(most)))
            } else {
                (
                    gres.map_or(0, |gres| gres.count(ask.kind)),
                    free.fold(0, |sum: u64, (_, free)| sum.saturating_add(free)),
                )
            };
            let resource = Resource::Gres { name: ask.name.to_owned(), kind: ask.kind.map(str::to_owned) };
            compare(resource, self.units_on(ask, need), capacity.saturating_sub(free), capacity);
        }
        compare(Resource::TmpDisk, desc.pn_min_tmp_disk.unwrap_or(0), 0, class.tmp_disk);
        for (resource, asked, capacity) in [
            (Resource::Sockets, self.shape.counts.sockets_per_node, class.sockets),
            (Resource::CoresPerSocket, desc.cores_per_socket, class.cores_per_socket),
            (Resource::ThreadsPerCore, desc.threads_per_core, class.cpus_per_core()),
        ] {
            compare(resource, asked.unwrap_or(0).into(), 0, capacity.into());
        }
        found
    }

    fn busy_cpus(&self, class: &NodeClass, used: Option<&InUse>) -> u64 {
        used.map_or(0, |used| u64::from(used.busy_cores()) * u64::from(class.cpus_per_core()))
    }

    /// The CPUs asked and on hand, under the first heading by which they fall short.
    fn cpu_measure(&self, class: &NodeClass, need: Need) -> (Resource, u64, u64) {
        let cores = self.schedulable_cores(class);
        let all = u64::from(cores.iter().sum::<u32>()) * u64::from(class.cpus_per_core());
        let per_socket =
            self.partition.max_cpus_per_socket.map(|cap| u64::from(cap) * u64::from(class.sockets));
        let allowed = [self.partition.max_cpus_per_node.map(u64::from), per_socket]
            .into_iter()
            .flatten()
            .fold(all, u64::min);
        let on_socket = |&cores: &u32| {
            let tasks = self
                .shape
                .counts
                .tasks_per_socket
                .map_or(u32::MAX, |tasks| tasks.saturating_mul(self.cpus_per_task()));
            u64::from(cores.saturating_mul(self.threads(class)).min(tasks))
        };
        let spread = if self.linear { all } else { cores.iter().map(on_socket).sum() };
        let own = if self.whole_nodes { need.own_cpus.max(all) } else { need.own_cpus };
        if own > all {
            (Resource::Cpus, own, all)
        } else if own > allowed && !self.linear {
            (Resource::CpusAllowed, own, allowed)
        } else if need.own_cpus > spread {
            (Resource::CpusAsSpread, need.own_cpus, spread)
        } else if let (true, Some(Memory::PerCpu(max_mem_per_cpu))) = (need.cpus > own, self.max_memory) {
            (
                Resource::CpusForMemory { memory: self.asked_memory, max_mem_per_cpu },
                need.cpus,
                allowed.min(spread),
            )
        } else {
            (Resource::Cpus, own, all)
        }
    }

    fn units_on(&self, ask: &GresAsk, need: Need) -> u64 {
        self.on_each_node(ask).max(ask.per_job.div_ceil(need.nodes)).max(ask.per_task)
    }

    fn memory_on(&self, class: &NodeClass, need: Need) -> u64 {
        if !self.consumes_memory {
            return self.size.memory.mib();
        }
        let units = |ask: &GresAsk| match class.gres(ask.name) {
            Some(gres) if self.whole_nodes => gres.count(ask.kind),
            _ => self.units_on(ask, need),
        };
        let for_gpus = self
            .shape
            .gres
            .iter()
            .map(|ask| units(ask).saturating_mul(self.memory_per_unit(ask)))
            .max()
            .unwrap_or(0);
        let cores = match self.unit {
            _ if self.whole_nodes => self.schedulable_cores(class).iter().sum(),
            Unit::Socket => self
                .packing(class)
                .cores_for(narrow(need.cpus))
                .checked_next_multiple_of(class.cores_per_socket)
                .unwrap_or(u32::MAX),
            _ => self.packing(class).cores_for(narrow(need.cpus)),
        };
        let cpus = if self.unit == Unit::Cpu && !self.whole_nodes {
            need.cpus
        } else {
            u64::from(cores) * u64::from(self.counted_threads(class))
        };
        for_gpus.max(match self.size.memory {
            _ if self.memory_follows_gpus() => 0,
            Memory::PerNode(0) if self.linear => class.real_memory,
            Memory::PerNode(0) => class.usable_memory(),
            Memory::PerNode(mib) => mib,
            // CPUs that are not there are a shortfall of their own, and are not counted again here.
            Memory::PerCpu(each) => each.saturating_mul(cpus.min(class.cpus.into())),
        })
    }

    /// What rules out a node that has enough of everything when each is looked at alone.
    fn hidden_shortfall(&self, class: &NodeClass, used: Option<&InUse>, need: Need) -> Shortfall {
        let cpus = self.cpu_capacity(class, used, &[]).map_or(0, |(cpus, _)| cpus);
        let served = self.cpus_with_memory(class, cpus, free_memory(class, used));
        let (memory, in_use) = (class.usable_memory(), used.map_or(0, |used| used.memory));
        let unbound = self.linear && !self.shape.gres.iter().all(|ask| reaches_every_core(ask, class));
        if self.consumes_memory && !unbound && u64::from(served) < need.cpus && served < cpus {
            let asked = self
                .size
                .memory
                .mib()
                .saturating_mul(need.cpus)
                .max(memory.saturating_sub(in_use).saturating_add(1));
            return Shortfall { resource: Resource::Memory, asked, used: in_use, capacity: memory };
        }
        let bound = |ask: &GresAsk| {
            class
                .gres(ask.name)
                .is_some_and(|gres| gres.devices.iter().any(|devices| !devices.sockets.is_empty()))
        };
        if (self.binding || unbound) && self.shape.gres.iter().any(bound) {
            let sockets = self.shape.gres.iter().filter_map(|ask| {
                let gres = class.gres(ask.name)?;
                let per_socket = gres.count(ask.kind).div_ceil(class.sockets.max(1).into()).max(1);
                Some(self.units_on(ask, need).div_ceil(per_socket))
            });
            let near = sockets.max().unwrap_or(1)
                * u64::from(class.cores_per_socket)
                * u64::from(self.threads(class));
            let asked = if self.whole_nodes { class.cpus.into() } else { need.cpus };
            return Shortfall {
                resource: Resource::CpusNearGres,
                asked,
                used: self.busy_cpus(class, used),
                capacity: near,
            };
        }
        let for_all_gres = self.shape.gres.iter().filter_map(|ask| {
            Some(class.gres(ask.name)?.count(ask.kind).saturating_mul(self.cpus_with_unit(ask)))
        });
        let asked = for_all_gres.filter(|_| self.whole_nodes).fold(need.cpus, u64::max);
        Shortfall { resource: Resource::CpusAsSpread, asked, used: 0, capacity: cpus.into() }
    }
}

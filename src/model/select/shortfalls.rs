//! How each class of a partition's nodes measures up to a job: every shortfall, for explanations.

use smallvec::smallvec;

use super::node::{Kinds, NodeKind, free_devices, free_memory, memory_of_whole_node, reaches_every_core};
use super::search::Remaining;
use super::{Demand, NodeRange, Stage};
use crate::job::Memory;
use crate::model::gres::GresAsk;
use crate::model::inventory::Definition;
use crate::model::vacancy::{InUse, Vacancy};
use crate::model::{ClassFit, Resource, Shortfall, Shortfalls};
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

struct Survey<'s, 'd> {
    demand: &'s Demand<'d>,
    need: Need,
    stage: Stage<'d>,
    at_submission: Kinds<'d>,
    at_start: Kinds<'d>,
    /// For each kind at the start, the most tasks that the selector would put on one such node.
    tasks: Vec<u32>,
    fits: Vec<ClassFit>,
}

impl<'d> Survey<'_, 'd> {
    fn add(&mut self, definition: &Definition<'d>, used: Option<&'d InUse>, nodes: NodeSet) {
        if nodes.is_empty() {
            return;
        }
        let (demand, class) = (self.demand, definition.class);
        let tasks = self.tasks_on(definition, used).unwrap_or(0);
        self.fits.push(ClassFit { class: definition.id, nodes, shortfalls: Shortfalls::new(), tasks });
        let Some(ClassFit { shortfalls, .. }) = self.fits.last_mut() else { return };
        demand.list_shortfalls(class, used, self.need, shortfalls);
        if shortfalls.is_empty() && tasks == 0 {
            shortfalls.push(demand.hidden_shortfall(class, used, self.need));
        }
    }

    fn add_withheld(&mut self, definition: &Definition, nodes: NodeSet, resource: Resource) {
        if !nodes.is_empty() {
            let shortfalls = smallvec![Shortfall { resource, asked: 1, used: 0, capacity: 0 }];
            self.fits.push(ClassFit { class: definition.id, nodes, shortfalls, tasks: 0 });
        }
    }

    fn tasks_on(&mut self, definition: &Definition<'d>, used: Option<&'d InUse>) -> Option<u32> {
        let demand = self.demand;
        // For any other job, an idle node that passes the test at the start passes that at submission.
        if used.is_some() || demand.memory_follows_gpus {
            self.at_submission.find(demand, Stage::Submission, definition, None)?;
        }
        let kind = self.at_start.find(demand, self.stage, definition, used)?;
        if kind == self.tasks.len() {
            self.tasks.push(demand.most_tasks_on(&self.at_start.all[kind]));
        }
        self.tasks.get(kind).copied()
    }
}

impl<'d> Demand<'d> {
    pub fn survey(&self, vacancy: Option<&'d Vacancy>, unavailable: &'d NodeSet) -> Vec<ClassFit> {
        let mut survey = Survey {
            demand: self,
            need: self.need(),
            stage: Stage::Start { vacancy, unavailable },
            at_submission: Kinds::new(self),
            at_start: Kinds::new(self),
            tasks: Vec::new(),
            fits: Vec::with_capacity(self.inventory.definitions.len()),
        };
        // Nodes outside a complete `--nodelist` are of no interest.
        let listed = Some(&self.shape.required).filter(|required| required.len() >= self.most_nodes());
        let withheld = self.shape.excluded.union(unavailable);
        for each in &self.inventory.definitions {
            let listed = listed.map(|required| each.nodes.intersection(required));
            let nodes = listed.as_ref().unwrap_or(each.nodes);
            match vacancy {
                None => survey.add(each, None, nodes.difference(&withheld)),
                Some(vacancy) => (vacancy.states(each.id, nodes.difference(&withheld)))
                    .for_each(|(used, nodes)| survey.add(each, used, nodes)),
            }
            if !withheld.is_empty() {
                let down = nodes.difference(&self.shape.excluded).intersection(unavailable);
                survey.add_withheld(each, nodes.intersection(&self.shape.excluded), Resource::Excluded);
                survey.add_withheld(each, down, Resource::Unavailable);
            }
        }
        survey.fits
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

    fn most_tasks_on(&self, kind: &NodeKind) -> u32 {
        let remaining = Remaining::new(self, NodeRange { min: 1, wanted: 1, max: self.most_nodes() });
        let offer = self.offer(kind, remaining.progress(false));
        offer.map_or(0, |offer| offer.tasks.min((offer.cpus / self.cpus_per_task()).max(1)))
    }

    fn list_shortfalls(&self, class: &NodeClass, used: Option<&InUse>, need: Need, found: &mut Shortfalls) {
        let desc = self.shape.desc;
        let mut compare = |asked: u64, used: u64, capacity: u64, resource: &dyn Fn() -> Resource| {
            if asked > capacity.saturating_sub(used) {
                found.push(Shortfall { resource: resource(), asked, used, capacity });
            }
        };
        compare((!self.has_features(class)).into(), 0, 0, &|| Resource::Features);
        let (resource, asked, capacity) = self.cpu_measure(class, need);
        compare(asked, self.busy_cpus(class, used), capacity, &|| resource.clone());
        let capacity = if self.consumes_memory { class.usable_memory() } else { class.real_memory };
        let in_use = used.map_or(0, |used| used.memory).min(capacity);
        compare(self.memory_on(class, need), in_use, capacity, &|| Resource::Memory);
        for ask in &self.shape.gres {
            let (capacity, free) = self.gres_measure(ask, class, used);
            let resource = || Resource::Gres { name: ask.name.to_owned(), kind: ask.kind.map(str::to_owned) };
            compare(self.units_on(ask, need), capacity.saturating_sub(free), capacity, &resource);
        }
        let count = |asked: Option<u32>| u64::from(asked.unwrap_or(0));
        compare(desc.pn_min_tmp_disk.unwrap_or(0), 0, class.tmp_disk, &|| Resource::TmpDisk);
        compare(count(self.shape.counts.sockets_per_node), 0, class.sockets.into(), &|| Resource::Sockets);
        compare(count(desc.cores_per_socket), 0, class.cores_per_socket.into(), &|| Resource::CoresPerSocket);
        compare(count(desc.threads_per_core), 0, class.cpus_per_core().into(), &|| Resource::ThreadsPerCore);
    }

    /// The units that the job could have of an idle node, and those that it can have now.
    fn gres_measure(&self, ask: &GresAsk, class: &NodeClass, used: Option<&InUse>) -> (u64, u64) {
        let from_one_device = ask.is_shared() && !self.select.multiple_sharing_gres;
        let join = if from_one_device { u64::max } else { u64::saturating_add };
        free_devices(ask, class, used)
            .fold((0, 0), |(all, left), (devices, free)| (join(all, devices.count), join(left, free)))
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
        let per_node = self.partition.max_cpus_per_node.map_or(all, u64::from);
        let allowed = all.min(per_node).min(per_socket.unwrap_or(all));
        let (threads, tasks) = (self.threads(class), self.shape.counts.tasks_per_socket.unwrap_or(u32::MAX));
        let on_socket = |cores: &u32| {
            u64::from(cores.saturating_mul(threads).min(tasks.saturating_mul(self.cpus_per_task())))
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
        let for_gpus = self.shape.gres.iter().map(|ask| units(ask).saturating_mul(self.memory_per_unit(ask)));
        let own = match self.size.memory {
            _ if self.memory_follows_gpus => 0,
            Memory::PerNode(0) => memory_of_whole_node(class, self.linear),
            Memory::PerNode(mib) => mib,
            // CPUs that are not there are a shortfall of their own, and are not counted again here.
            Memory::PerCpu(each) => {
                each.saturating_mul(self.cpus_charged(class, need).min(class.cpus.into()))
            }
        };
        for_gpus.fold(own, u64::max)
    }

    /// The CPUs that per-CPU memory would go by.
    fn cpus_charged(&self, class: &NodeClass, need: Need) -> u64 {
        let touched = self.packing(class).cores_for(narrow(need.cpus));
        let cores = match self.unit {
            _ if self.whole_nodes => self.schedulable_cores(class).iter().sum(),
            Unit::Cpu => return need.cpus,
            Unit::Core => touched,
            Unit::Socket => touched.checked_next_multiple_of(class.cores_per_socket).unwrap_or(u32::MAX),
        };
        u64::from(cores) * u64::from(self.counted_threads(class))
    }

    /// What rules out a node that has enough of everything when each is looked at alone.
    fn hidden_shortfall(&self, class: &NodeClass, used: Option<&InUse>, need: Need) -> Shortfall {
        let cpus = self.cpus_for_tasks(class, used, &[]).map_or(0, |(cpus, _)| cpus);
        let served = self.cpus_served_by(free_memory(class, used), class, cpus);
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

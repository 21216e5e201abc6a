//! The requests that a site itself suggests: each partition, account and QOS, and each limit, at and just past it.

use std::collections::BTreeSet;

use super::knob::{Goes, KnobSetting};
use super::probe::Probe;
use crate::job::{Memory, TimeLimit};
use crate::site::accounting::{Bounds, Limit, Tres};
use crate::site::{Access, Partition, Site};

const MOST_ASSOCIATIONS: usize = 200;
/// Of the licences, and of the names in one list.
const MOST_NAMES: usize = 200;
/// Stands for every group, account or QOS that the site does not name.
const OTHER: &str = "any-other";
/// Of the kinds of node in one partition.
const MOST_CLASSES: usize = 8;

/// An option, and the most that can be given for it.
type Most = (&'static str, u64);

/// Each of the site's names, as a setting.
pub(super) fn names(site: &Site) -> BTreeSet<KnobSetting> {
    let partitions = site.partitions.iter().map(|partition| partition.name.clone());
    let two = site.partitions.get(..2).map(|two| format!("{},{}", two[0].name, two[1].name));
    let mut names: BTreeSet<_> =
        partitions.chain(two).filter_map(|it| KnobSetting::option("--partition=", it)).collect();
    names.extend(
        site.accounting
            .qos
            .iter()
            .flat_map(|it| &it.all)
            .filter_map(|it| KnobSetting::option("--qos=", &it.name)),
    );
    for class in site.nodes.classes.iter().take(MOST_CLASSES) {
        names.extend(
            class.features.iter().filter_map(|feature| KnobSetting::option("--constraint=", feature)),
        );
        let kinds =
            class.gres("gpu").into_iter().flat_map(|gpus| &gpus.devices).filter_map(|it| it.kind.as_ref());
        names.extend(kinds.filter_map(|kind| KnobSetting::option("--gres=gpu:", format!("{kind}:1"))));
    }
    names.extend(
        site.config
            .licenses
            .iter()
            .take(MOST_CLASSES)
            .filter_map(|it| KnobSetting::option("--licenses=", &it.name)),
    );
    names.extend(site.partitions.iter().flat_map(groups).take(MOST_CLASSES));
    names
}

/// One outside its AllowGroups, and those in it.
fn groups(partition: &Partition) -> impl Iterator<Item = KnobSetting> {
    let lists = partition.allow_groups.iter();
    let names = lists.flat_map(|list| [OTHER].into_iter().chain(list.iter().map(String::as_str)));
    names.take(MOST_NAMES).filter_map(|name| KnobSetting::of(Goes::Group, name))
}

/// All there is of something with a name, and one more.
fn all_and_more(option: &str, name: &str, count: u64) -> impl Iterator<Item = KnobSetting> + use<> {
    let counts = [count, count.saturating_add(1)];
    counts.map(|count| KnobSetting::option(option, format!("{name}:{count}"))).into_iter().flatten()
}

/// Who may use it, and the features and GRES of its nodes.
fn names_in(site: &Site, partition: &Partition) -> BTreeSet<KnobSetting> {
    let mut names: BTreeSet<_> = groups(partition).collect();
    for (option, access) in [("--account=", &partition.accounts), ("--qos=", &partition.qos_access)] {
        if let Access::Allow(list) | Access::Deny(list) = access {
            let list = list.iter().map(String::as_str).take(MOST_NAMES);
            names.extend(list.chain([OTHER]).filter_map(|name| KnobSetting::option(option, name)));
        }
    }
    for class in partition.members.iter().take(MOST_CLASSES).map(|member| &site.nodes.classes[member.class]) {
        names.extend(class.features.iter().filter_map(|it| KnobSetting::option("--constraint=", it)));
        for gres in &class.gres {
            names.extend(all_and_more("--gres=", &gres.name, gres.count(None)));
            for kind in gres.devices.iter().filter_map(|it| it.kind.as_deref()) {
                names.extend(all_and_more(
                    "--gres=",
                    &format!("{}:{kind}", gres.name),
                    gres.count(Some(kind)),
                ));
            }
        }
    }
    names
}

/// The option for it, unless it is the default.
fn place_of(partition: &Partition) -> Option<KnobSetting> {
    KnobSetting::option("--partition=", &partition.name).filter(|_| !partition.default)
}

/// Up to three of the options that lay a job out, in each partition: that is where releases differ most.
pub fn layouts(site: &Site) -> Vec<Probe> {
    #[rustfmt::skip]
    const OPTIONS: [(&str, &str); 21] = [
        ("--nodes=", "2"), ("--ntasks=", "1"), ("--ntasks=", "5"), ("--ntasks-per-node=", "3"),
        ("--ntasks-per-socket=", "2"), ("--ntasks-per-core=", "2"), ("--ntasks-per-gpu=", "2"),
        ("--cpus-per-task=", "3"), ("--cpus-per-gpu=", "2"), ("--mincpus=", "8"), ("--threads-per-core=", "1"),
        ("--gres=gpu:", "1"), ("--gpus=", "2"), ("--gpus-per-node=", "1"), ("--ntasks=1 --gpus-per-task=", "1"),
        ("--mem=", "32768"), ("--mem-per-cpu=", "16384"), ("--exclusive", ""), ("--spread-job", ""),
        ("--gres-flags=enforce-binding", ""), ("--segment=", "3"),
    ];
    let mut sets = BTreeSet::from([Probe::default()]);
    for _ in 0..3 {
        sets = sets.iter().flat_map(|set| OPTIONS.map(|(option, value)| set.and(option, value))).collect();
    }
    // The simplest first, in case there is no room for all.
    let mut sets = Vec::from_iter(sets);
    sets.sort_by_key(Probe::size);
    let placed = sets.iter().flat_map(|set| site.partitions.iter().map(|it| set.with(&place_of(it))));
    placed.take(super::A_STAGE).collect()
}

pub(super) fn at_limits(site: &Site) -> Vec<Probe> {
    let mut probes = Vec::new();
    let mut add = |place: &[Option<KnobSetting>], limits: Vec<Most>| {
        let place = Probe::default().with(place.iter().flatten());
        for (option, most) in limits {
            let settings = [most, most.saturating_add(1)].map(|value| KnobSetting::option(option, value));
            probes.extend(settings.iter().map(|setting| place.with(setting)));
        }
        probes.push(place);
    };
    let qos = site.accounting.qos.as_ref();
    for partition in &site.partitions {
        let own_qos = partition.qos.as_ref().and_then(|name| qos?.get(name));
        let limits =
            [of_partition(site, partition), own_qos.map(|qos| of_bounds(&qos.bounds)).unwrap_or_default()];
        add(&[place_of(partition)], limits.concat());
        if let Some(tasks) = site.config.max_tasks_per_node {
            let step = KnobSetting::of(Goes::Script, "srun hostname");
            add(&[place_of(partition), step], vec![("--ntasks-per-node=", tasks.into())]);
        }
        // A script may let only jobs with a GPU in.
        if partition.members.iter().any(|member| site.nodes.classes[member.class].gres("gpu").is_some()) {
            add(&[place_of(partition), KnobSetting::option("--gres=gpu:", 1)], limits.concat());
        }
        names_in(site, partition)
            .into_iter()
            .for_each(|name| add(&[place_of(partition), Some(name)], vec![]));
    }
    let (config, anywhere) =
        (&site.config, site.default_partition().or(site.partitions.first()).and_then(place_of));
    let arrays = [config.max_array_size, config.max_job_count].map(|most| most?.checked_sub(1));
    let arrays = arrays.into_iter().chain([config.max_array_tasks]).flatten();
    add(std::slice::from_ref(&anywhere), arrays.map(|most| ("--array=1-", most.into())).collect());
    for license in config.licenses.iter().take(MOST_NAMES) {
        all_and_more("--licenses=", &license.name, license.count)
            .for_each(|count| add(&[anywhere.clone(), Some(count)], vec![]));
    }
    for qos in qos.iter().flat_map(|table| &table.all) {
        add(&[], of_bounds(&qos.bounds));
        add(&[KnobSetting::option("--qos=", &qos.name)], of_bounds(&qos.bounds));
    }
    let Some(all) = &site.accounting.associations else { return probes };
    // One user stands for all those of an account who have the same QOS.
    let mut seen = BTreeSet::new();
    let of_users =
        all.iter().filter(|it| it.user.is_some() && seen.insert((&it.account, &it.partition, &it.qos)));
    for own in of_users.take(MOST_ASSOCIATIONS) {
        let mut place = vec![
            own.user.as_ref().and_then(|name| KnobSetting::of(Goes::UserName, name)),
            KnobSetting::option("--account=", &own.account),
            own.partition.as_ref().and_then(|name| KnobSetting::option("--partition=", name)),
        ];
        add(&place, all.lineage(own).flat_map(|above| of_bounds(&above.bounds)).collect());
        for name in own.qos.iter().flatten() {
            place.push(KnobSetting::option("--qos=", name));
            add(
                &place,
                qos.and_then(|table| table.get(name)).map(|qos| of_bounds(&qos.bounds)).unwrap_or_default(),
            );
        }
    }
    probes
}

fn of_partition(site: &Site, partition: &Partition) -> Vec<Most> {
    let memory = |memory| match memory {
        Memory::PerCpu(mib) => ("--mem-per-cpu=", mib),
        Memory::PerNode(mib) => ("--mem=", mib),
    };
    let times = [partition.max_time, partition.default_time.and_then(TimeLimit::minutes)];
    let nodes = [partition.max_nodes, partition.min_nodes.checked_sub(1), Some(partition.nodes.len())];
    let mut limits: Vec<Most> =
        times.into_iter().flatten().map(|minutes| ("--time=", minutes.into())).collect();
    limits.extend(nodes.into_iter().flatten().map(|count| ("--nodes=", count.into())));
    limits.extend(partition.max_cpus_per_node.map(|cpus| ("--cpus-per-task=", cpus.into())));
    limits.extend(partition.max_memory.or(site.config.max_memory).map(memory));
    limits.push(("--ntasks=", site.total_cpus(partition)));
    for class in partition.members.iter().take(MOST_CLASSES).map(|member| &site.nodes.classes[member.class]) {
        let counts = [
            ("--cpus-per-task=", class.usable_cpus()),
            ("--ntasks=", class.cpus),
            ("--sockets-per-node=", class.sockets),
            ("--cores-per-socket=", class.cores_per_socket),
            ("--threads-per-core=", class.threads_per_core),
        ];
        limits.extend(counts.map(|(option, count)| (option, count.into())));
        limits.extend([("--mem=", class.usable_memory()), ("--tmp=", class.tmp_disk)]);
        limits.extend(class.gres("gpu").map(|gpus| ("--gres=gpu:", gpus.count(None))));
    }
    limits
}

fn of_bounds(bounds: &Bounds) -> Vec<Most> {
    let option = |limit: Limit, tres: Option<&Tres>| match tres {
        _ if limit.counts_minutes() || limit == Limit::MaxWall => Some("--time="),
        Some(Tres::Cpu | Tres::Billing) => Some("--ntasks="),
        Some(Tres::Node) => Some("--nodes="),
        Some(Tres::Memory) => Some("--mem="),
        Some(_) => Some("--gpus="),
        None => limit.counts_submissions().then_some("--array=1-"),
    };
    bounds.iter().filter_map(|bound| Some((option(bound.limit, bound.tres.as_ref())?, bound.value))).collect()
}

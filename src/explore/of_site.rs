//! The requests that a site itself suggests: each partition, account and QOS, and each limit, at and just past it.

use std::collections::BTreeSet;

use super::knob::{Goes, KnobSetting};
use super::probe::Probe;
use crate::job::{Memory, TimeLimit};
use crate::site::accounting::{Bounds, Limit, Tres};
use crate::site::{Partition, Site};

const MOST_ASSOCIATIONS: usize = 200;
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
    names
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
        add(
            &[KnobSetting::option("--partition=", &partition.name).filter(|_| !partition.default)],
            limits.concat(),
        );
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
    for class in partition.members.iter().take(MOST_CLASSES).map(|member| &site.nodes.classes[member.class]) {
        limits.extend([("--cpus-per-task=", class.cpus.into()), ("--ntasks=", class.cpus.into())]);
        limits.push(("--mem=", class.real_memory.saturating_sub(class.mem_spec_limit)));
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

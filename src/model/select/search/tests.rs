//! A plain selector that looks at every node by itself and makes every pass. The short cuts are held to it:
//! ranges of like nodes, trying the lightest alone, sorting rows once, the ceiling, and skipping passes.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::candidates::NodeStretch;
use super::pass::{Pass, Strategy as Picking};
use crate::job::{Flags, JobDesc, Memory, Setting, User};
use crate::model::select::fit::{NodeKind, NodeOffer};
use crate::model::select::{Demand, NodeRange, SelectMode};
use crate::model::{Doubt, Judgement, Model, Occupancy};
use crate::site::Site;
use crate::slurm::{NodeId, NodeSet, Release};

/// The default strategy, with every row counted afresh at every step.
struct PlainFlat;

impl Picking for PlainFlat {
    fn pick(&self, pass: &mut Pass) {
        if !pass.take_required() {
            return;
        }
        let nodes = pass.stretches;
        let offers: Vec<Option<NodeOffer>> =
            nodes.iter().map(|node| pass.offer_now(&pass.kinds[node.kind])).collect();
        let open: Vec<usize> = (0..nodes.len()).filter(|&at| offers[at].is_some()).collect();
        let rank = |at: usize| pass.kinds[nodes[at].kind].rank;
        let goes_on =
            |&a: &usize, &b: &usize| nodes[a].nodes.end == nodes[b].nodes.start && rank(a) == rank(b);
        let mut rows: Vec<(u64, &[usize])> = open.chunk_by(goes_on).map(|row| (rank(row[0]), row)).collect();
        let cpus = |row: &[usize]| {
            row.iter().flat_map(|&at| &offers[at]).map(|offer| i64::from(offer.cpus)).sum::<i64>()
        };
        while let Some(lightest) = rows.iter().map(|row| row.0).min().filter(|_| pass.needs.wants_more()) {
            let needs = pass.needs.clone();
            let has_all = |row: &[usize]| {
                let units = |ask: usize| {
                    row.iter().flat_map(|&at| &offers[at]).map(|offer| offer.gres[ask]).sum::<u64>()
                };
                cpus(row) >= needs.cpus && (0..needs.gres.len()).all(|ask| units(ask) >= needs.gres[ask])
            };
            let will_do = |at: usize| has_all(rows[at].1) && rows[at].1.len() as i64 >= needs.least_nodes;
            let better = |best: usize, at: usize| match (cpus(rows[at].1), cpus(rows[best].1)) {
                (own, other) if will_do(at) && (!will_do(best) || own < other) => at,
                (own, other) if !will_do(at) && own > other => at,
                _ => best,
            };
            let best = (0..rows.len()).filter(|&at| rows[at].0 == lightest).reduce(better).unwrap();
            let (_, row) = rows.remove(best);
            let last = row
                .chunks(1)
                .filter(|node| {
                    needs.nodes <= 1 && has_all(node) && cpus(node) >= pass.demand.size.pn_min_cpus.into()
                })
                .min_by_key(|node| cpus(node));
            for &at in last.unwrap_or(row) {
                if pass.needs.wants_more() && (pass.needs.most_nodes > 1 || cpus(&[at]) >= pass.needs.cpus) {
                    let (kind, offer) = (&pass.kinds[nodes[at].kind], offers[at].as_ref().unwrap());
                    pass.take_alike(&mut nodes[at].clone(), kind, offer, 1, false);
                }
            }
        }
    }
}

/// Each node with its CPUs and GRES.
type Taken = Vec<(NodeId, u32, Vec<u64>)>;

fn node_by_node(picks: &[super::Picked], kinds: &[NodeKind]) -> Taken {
    let each = picks.iter().flat_map(|picked| picked.nodes.clone().map(move |node| (node, picked)));
    let cpus = |picked: &super::Picked| {
        picked.portion.cpus.min(picked.cores.iter().sum::<u32>() * kinds[picked.kind].class.cpus_per_core())
    };
    let mut taken: Taken =
        each.map(|(node, picked)| (node, cpus(picked), picked.portion.gres.to_vec())).collect();
    taken.sort();
    taken
}

fn plain<'d>(demand: &Demand<'d>, range: NodeRange) -> Option<Taken> {
    let (mut kinds, mut nodes) = (Vec::new(), Vec::new());
    for node in demand.partition.nodes.difference(&demand.shape.excluded).iter() {
        let definition = demand.definitions().find(|each| each.nodes.contains(node)).unwrap();
        let (least, mut shortfalls) = (demand.least_on(u32::MAX), crate::model::Shortfalls::new());
        let kind = demand.fit(&definition, None, least, SelectMode::Submission, &mut shortfalls);
        if shortfalls.is_empty() {
            nodes.push(NodeStretch { nodes: node..node + 1, kind: kinds.len(), required: false });
            kinds.push(kind);
        }
    }
    let (own, release) = (demand.strategy(range), demand.release);
    let strategy = if own.can_exceed_tasks() { &PlainFlat } else { own };
    let (mut range, later) = demand.pass_ranges(range, own);
    let worth = |kind: &NodeKind| match release.drops_nodes_by_product {
        true => kind.gpus.max(1) * u64::from(kind.cpus),
        false => kind.gpus + u64::from(kind.cpus),
    };
    let mut worths: Vec<u64> = kinds.iter().map(worth).collect();
    let (mut threshold, mut richest) = (1, None);
    loop {
        let outcome = Pass::run(demand, &kinds, &nodes, range, strategy, richest.is_none());
        if outcome.found {
            return Some(node_by_node(&outcome.picks, &kinds));
        }
        let cut = outcome.cut.iter().map(|(node, cpus)| (node.kind, *cpus, true, *cpus > 0));
        let picked = outcome
            .picks
            .iter()
            .map(|each| (each.kind, each.portion.cpus, each.portion.is_cut, !demand.whole_nodes));
        for (kind, cpus, shrinks, is_poorer) in cut.chain(picked) {
            kinds[kind].cpus = if shrinks { cpus } else { kinds[kind].cpus };
            if is_poorer && !release.drops_nodes_by_product {
                worths[kind] = kinds[kind].gpus + u64::from(cpus);
            }
        }
        let (was_first, left) = (richest.is_none(), || nodes.iter().map(|node| worths[node.kind]));
        let richest = *richest.get_or_insert(left().max()?);
        if !was_first {
            threshold = left().min()?.max(threshold + u64::from(release.drops_like_nodes_together));
        }
        let in_reach = if release.drops_nodes_by_product { !was_first } else { threshold < richest };
        let (spare, mut dropped) = (nodes.len().checked_sub(later.min as usize)?, 0);
        nodes.retain(|node| {
            let one_more = dropped == 0 || release.drops_like_nodes_together;
            let goes = in_reach && dropped < spare && worths[node.kind] < threshold + u64::from(one_more);
            dropped += usize::from(goes);
            !goes
        });
        if dropped == 0 && !was_first {
            return None;
        }
        range = later;
    }
}

fn sites() -> impl Strategy<Value = String> {
    let nodes = (1..25_u32, 1..4_u32, 1..3_u32, 1..3_u32, prop::sample::select(vec![0, 2, 4]));
    (prop::collection::vec(nodes, 1..5), prop::bool::weighted(0.15)).prop_map(|(classes, least_loaded)| {
        let line = |(at, &(count, cores, threads, weight, gpus)): (usize, &(u32, u32, u32, u32, u32))| {
            let gres = if gpus > 0 { format!("Gres=gpu:{gpus}") } else { String::new() };
            let size = format!("Sockets=2 CoresPerSocket={} ThreadsPerCore={threads}", cores * 2);
            format!("NodeName=c{at}n[1-{count}] {size} RealMemory=9000 Weight={weight} {gres}\n")
        };
        let lln = if least_loaded { "YES" } else { "NO" };
        classes.iter().enumerate().map(line).collect::<String>()
            + "SelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\nGresTypes=gpu\n"
            + &format!("PartitionName=all Nodes=ALL Default=YES LLN={lln}\n")
    })
}

fn jobs() -> impl Strategy<Value = JobDesc> {
    let counts =
        (prop::option::of((2..7_u32, 0..3_u32)), 2..60_u32, 1..4_u32, prop::option::weighted(0.2, 1..6_u32));
    let others = (0..4_u32, 1..13_u32, prop::sample::select(vec![100, 1000]), prop::bool::weighted(0.1));
    (counts, others).prop_map(|((nodes, tasks, each, per_node), (form, gpus, memory, spread_job))| JobDesc {
        min_nodes: nodes.map(|(min, _)| min),
        max_nodes: nodes.map(|(min, more)| min + more),
        num_tasks: Setting::Given(tasks),
        cpus_per_task: Setting::Given(each),
        min_cpus: Some(tasks * each),
        ntasks_per_node: per_node,
        pn_min_memory: Some(Memory::PerCpu(memory)),
        tres_per_job: (form == 0).then(|| format!("gres/gpu:{gpus}").into()),
        tres_per_node: (form == 1).then(|| "gres/gpu:2".into()),
        flags: Flags { spread_job, ..Flags::default() },
        ..JobDesc::default()
    })
}

#[test]
fn every_short_cut_picks_what_the_plain_selector_picks() {
    let config = Config { cases: 4000, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let (releases, gaps) = (vec!["22.05", "24.11", "26.05"], prop::collection::vec(0..60_u32, 0..6));
    let cases = (sites(), jobs(), prop::sample::select(releases), gaps);
    let compared = std::cell::Cell::new([0, 0]);
    let result = runner.run(&cases, |(conf, mut desc, release, gaps)| {
        let (site, release, user) =
            (Site::from_conf(&conf, "").unwrap(), Release::named(release), User::default());
        for list in [&mut desc.tres_per_job, &mut desc.tres_per_node].into_iter().flatten() {
            *list = list.replace("gres/", release.gres_prefix()).into();
        }
        let model = Model::new(&site, release);
        let Ok(mut job) = model.admit(&desc, &user, false, &mut Vec::new()) else { return Ok(()) };
        job.shape.excluded = gaps.into_iter().collect::<NodeSet>();
        let route = job.routes().next().unwrap();
        let (Ok(size), Ok(range)) = (model.recheck(route), model.node_range(route)) else { return Ok(()) };
        let demand = Demand::new(&model, &job.shape, route.partition, size, None);
        if range.max > 1 {
            let short = demand
                .select(range, SelectMode::Submission, None)
                .map(|found| node_by_node(&found.picks, &found.kinds));
            let mut counts = compared.get();
            counts[usize::from(short.is_some())] += 1;
            compared.set(counts);
            prop_assert_eq!(short, plain(&demand, range));
        }
        Ok(())
    });
    result.unwrap();
    assert!(compared.get().iter().all(|&count| count > 500), "{compared:?} found no nodes, and some");
}

/// A job that only the two heaviest nodes can hold, behind 1,000 lighter ones of so many Weights.
fn behind_small_nodes(weights: u32) -> Judgement {
    let small = |at| format!("NodeName=s{at}n[1-{}] CPUs=8 Weight={at}\n", 1000 / weights);
    let conf = (1..=weights).map(small).collect::<String>()
        + "NodeName=z[1-2] CPUs=64 Weight=5000\nSelectTypeParameters=CR_Core\n\
           PartitionName=all Nodes=ALL Default=YES\n";
    let site = Site::from_conf(&conf, "").unwrap();
    let (min_nodes, max_nodes, min_cpus) = (Some(2), Some(2), Some(128));
    let job =
        JobDesc { min_nodes, max_nodes, min_cpus, num_tasks: Setting::Given(128), ..JobDesc::default() };
    Model::new(&site, Release::newest()).judge(&job, &User::default(), Occupancy::Idle)
}

#[test]
fn a_long_search_is_followed_to_its_end_or_said_to_be_estimated() {
    for (weights, estimated) in [(2, false), (500, true)] {
        let outcome = behind_small_nodes(weights);
        assert_eq!(outcome.verdict.allocation().map(|held| held.cpus), Some(128));
        assert_eq!(outcome.unchecked.contains(&Doubt::LongSearch), estimated);
    }
}

#[test]
fn a_bound_gpu_brings_its_whole_socket_under_cr_socket() {
    let conf = "NodeName=n[1-8] Sockets=2 CoresPerSocket=16 Gres=gpu:2\nGresTypes=gpu\n\
                SelectTypeParameters=CR_Socket\nPartitionName=all Nodes=ALL Default=YES DefCpuPerGPU=2\n";
    let gres = "Name=gpu File=/dev/nvidia0 Cores=0-15\nName=gpu File=/dev/nvidia1 Cores=16-31\n";
    let site = Site::from_conf(conf, gres).unwrap();
    let cpus = |job: &JobDesc| {
        let outcome = Model::new(&site, Release::newest()).judge(job, &User::default(), Occupancy::Idle);
        outcome.verdict.allocation().map(|held| held.cpus)
    };
    let tasks =
        |count| JobDesc { min_cpus: Some(count), num_tasks: Setting::Given(count), ..JobDesc::default() };
    let gpu = || Some("gres/gpu:1".into());
    assert_eq!(cpus(&JobDesc { tres_per_job: gpu(), ..tasks(16) }), Some(16));
    assert_eq!(
        cpus(&JobDesc { tres_per_task: gpu(), min_nodes: Some(2), max_nodes: Some(2), ..tasks(4) }),
        Some(32)
    );
}

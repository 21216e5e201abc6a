//! The promises that adjustments and fixes make, on invented sites and requests. The seeds are fixed.
//!
//! Each is checked from the words that would be submitted, and with none of the rules' own arithmetic.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestCaseResult, TestRng, TestRunner};
use proptest::{option, sample};

use super::{cluster, report, request};
use crate::engine::Engine;
use crate::job::User;
use crate::predict::Job;
use crate::report::{Allocation, Report};
use crate::site::Site;

const CASES: u32 = 1000;

#[derive(Debug, Clone)]
struct Scene {
    release: &'static str,
    conf: String,
    /// MaxMemPerCPU of `a` and of `b`.
    limits: [u64; 2],
    asked: SceneRequest,
}

#[derive(Debug, Clone)]
struct SceneRequest {
    partition: &'static str,
    nodes: Option<u32>,
    tasks: Option<u32>,
    per_node: Option<u32>,
    width: Option<u32>,
    /// Whether it is per CPU, and MiB.
    memory: (bool, u64),
    other: &'static str,
}

impl SceneRequest {
    fn words(&self) -> Vec<String> {
        let counts = [
            ("nodes", self.nodes),
            ("ntasks", self.tasks),
            ("ntasks-per-node", self.per_node),
            ("cpus-per-task", self.width),
        ];
        let mut words = vec![format!("--partition={}", self.partition)];
        words.extend(counts.into_iter().filter_map(|(name, count)| Some(format!("--{name}={}", count?))));
        words.push(format!("--{}={}", if self.memory.0 { "mem-per-cpu" } else { "mem" }, self.memory.1));
        words.extend(self.other.split_whitespace().map(String::from));
        words
    }

    fn task_count(&self) -> u32 {
        self.tasks.unwrap_or(self.nodes.unwrap_or(1) * self.per_node.unwrap_or(1))
    }

    fn is_served_by(&self, held: &Allocation) -> bool {
        let cpus = self.task_count() * self.width.unwrap_or(1);
        let memory = self.memory.1 * u64::from(if self.memory.0 { cpus } else { held.nodes });
        held.cpus >= cpus && held.memory_mib >= memory
    }
}

fn requests() -> impl Strategy<Value = SceneRequest> {
    let partition = sample::select(&["a", "a", "a", "b", "a,b", "b,a"][..]);
    let counts = (
        option::of(1..5u32),
        option::of(1..70u32),
        option::weighted(0.3, 1..13u32),
        option::weighted(0.4, 1..7u32),
    );
    let memory = prop_oneof![2 => (Just(false), 500..130_000u64), 1 => (Just(true), 500..20_000u64)];
    let others = [
        "",
        "",
        "",
        "",
        "--time=120",
        "--exclusive",
        "--gpus-per-node=1",
        "--hint=nomultithread",
        "--gpus=2 --cpus-per-gpu=2",
    ];
    (partition, counts, memory, sample::select(others.to_vec())).prop_map(
        |(partition, counts, memory, other)| {
            let (nodes, tasks, per_node, width) = counts;
            let tasks = tasks.map(|tasks| tasks.max(nodes.unwrap_or(1)));
            SceneRequest {
                partition,
                nodes,
                tasks,
                per_node: per_node.filter(|_| nodes.and(tasks).is_none()),
                width,
                memory,
                other,
            }
        },
    )
}

fn scenes() -> impl Strategy<Value = Scene> {
    let release = sample::select(&["22.05", "24.11", "26.05"][..]);
    let choices = (
        sample::select(&["CR_Core_Memory", "CR_Core_Memory", "CR_CPU_Memory"][..]),
        sample::select(&["NO", "ANY", "ALL"][..]),
        sample::select(
            &["", "", "MaxNodes=2", "MinNodes=2", "MaxTime=60", "TRESBillingWeights=CPU=1,Mem=0.25G"][..],
        ),
    );
    (release, choices, 4..17u32, 1..3u32, [2000..8000u64, 2000..8000u64], requests()).prop_map(
        |(release, (unit, enforce, extra), cores, threads, limits, asked)| {
            let conf = format!(
                "SelectType=select/cons_tres\nSelectTypeParameters={unit}\nEnforcePartLimits={enforce}\nGresTypes=gpu\n\
                 NodeName=n[1-8] Sockets=2 CoresPerSocket={cores} ThreadsPerCore={threads} RealMemory=128000 Gres=gpu:2\n\
                 PartitionName=a Nodes=n[1-8] DefMemPerCPU=1000 MaxMemPerCPU={} {extra}\n\
                 PartitionName=b Nodes=n[1-4] DefMemPerCPU=1000 MaxMemPerCPU={}\n",
                limits[0], limits[1]
            );
            Scene { release, conf, limits, asked }
        },
    )
}

/// Two engines for one scene: the usual one, and one that predicts as written.
struct EnginePair<'a> {
    scene: &'a Scene,
    adjusting: Engine<'a>,
    plain: Engine<'a>,
}

impl EnginePair<'_> {
    fn as_written(&self, words: &[String]) -> Option<Allocation> {
        report(&self.plain, words).outcome.allocation
    }

    fn is_charged(&self, held: &Allocation) -> bool {
        held.memory_mib <= u64::from(held.cpus) * self.scene.limits[usize::from(held.partition == "b")]
    }
}

/// Checks a promise on each scene whose report it applies to, and that there were enough of those.
fn holds(applies: fn(&Report) -> bool, promise: impl Fn(&EnginePair<'_>, &Report) -> TestCaseResult) {
    let config = Config { cases: CASES, failure_persistence: None, ..Config::default() };
    let met = std::cell::Cell::new(0);
    let outcome = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha)).run(
        &scenes(),
        |scene| {
            let site = Site::from_conf(&scene.conf, "Name=gpu File=/dev/nvidia[0-1]").unwrap();
            let cluster = cluster(&site, scene.release);
            let plain = Engine { adjust: false, suggest: false, ..Engine::new(&cluster) };
            let bench = EnginePair { scene: &scene, adjusting: Engine::new(&cluster), plain };
            let report = report(&bench.adjusting, &scene.asked.words());
            met.set(met.get() + u32::from(applies(&report)));
            if applies(&report) { promise(&bench, &report) } else { Ok(()) }
        },
    );
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(met.get() > CASES / 10, "only {} scenes tested the promise", met.get());
}

fn adjusted(report: &Report) -> bool {
    !report.adjustments.is_empty()
}

#[test]
fn an_adjusted_job_starts_as_reported_with_nothing_taken_away() {
    holds(adjusted, |bench, report| {
        let asked = &bench.scene.asked;
        let held = bench.as_written(&report.submit.args);
        prop_assert_eq!(&held, &report.outcome.allocation);
        let held = held.ok_or_else(|| TestCaseError::fail("it does not start"))?;
        prop_assert!(asked.is_served_by(&held) && held.tasks >= asked.task_count(), "{held:?}");
        prop_assert!(held.cpus_per_task >= asked.width.unwrap_or(1));
        prop_assert!(asked.nodes.is_none_or(|nodes| nodes == held.nodes));
        let mut others = asked.other.split_whitespace().filter(|word| !word.contains("cpus-per-gpu"));
        prop_assert!(others.all(|word| report.submit.args.iter().any(|kept| kept == word)));
        Ok(())
    });
}

#[test]
fn a_job_that_had_all_it_asked_for_is_billed_no_more_in_any_partition() {
    holds(adjusted, |bench, report| {
        let asked = &bench.scene.asked;
        if bench.as_written(&asked.words()).is_none() {
            return Ok(());
        }
        for partition in asked.partition.split(',').chain([asked.partition]) {
            let alone =
                |words: &[String]| bench.as_written(&[words, &[format!("--partition={partition}")]].concat());
            let Some(before) = alone(&asked.words()) else { continue };
            let after =
                alone(&report.submit.args).ok_or_else(|| TestCaseError::fail("it no longer starts"))?;
            prop_assert!(
                !asked.is_served_by(&before) || after.billing <= before.billing,
                "{before:?} {after:?}"
            );
        }
        Ok(())
    });
}

#[test]
fn an_adjusted_job_pays_for_its_memory() {
    holds(adjusted, |bench, report| {
        prop_assert!(report.outcome.allocation.as_ref().is_some_and(|held| bench.is_charged(held)));
        Ok(())
    });
}

#[test]
fn a_second_pass_changes_nothing() {
    holds(adjusted, |bench, first| {
        prop_assert_eq!(
            report(&bench.adjusting, &first.submit.args).adjustments,
            [],
            "after {:?}",
            first.submit.args
        );
        Ok(())
    });
}

#[test]
fn no_other_width_and_floor_would_serve_with_fewer_cpus() {
    holds(adjusted, |bench, report| {
        let (asked, chosen) = (&bench.scene.asked, report.outcome.allocation.as_ref().unwrap());
        if asked.memory.0 || asked.partition.contains(',') || asked.other.contains("cpus-per-gpu") {
            return Ok(());
        }
        let needed = asked.memory.1.div_ceil(bench.scene.limits[usize::from(asked.partition == "b")]);
        for width in asked.width.unwrap_or(1)..=chosen.cpus_per_task {
            for floor in [1, needed] {
                let words = [
                    SceneRequest { width: Some(width), ..asked.clone() }.words(),
                    vec![format!("--mincpus={floor}")],
                ];
                let job = request(&bench.plain, &words.concat()).into();
                let prediction = bench.plain.predictor.predict(&job, &User::default());
                let Some(other) = prediction.allocation() else { continue };
                let each_node_pays = other.shares.iter().all(|share| u64::from(share.cpus) >= needed);
                let serves =
                    each_node_pays && asked.is_served_by(&other.into()) && other.cpus_per_task >= width;
                prop_assert!(
                    !serves || other.cpus >= chosen.cpus || other.billing > chosen.billing,
                    "{words:?} beats {:?}",
                    report.submit.args
                );
            }
        }
        Ok(())
    });
}

#[test]
fn the_controllers_fields_are_adjusted_to_the_same_effect_as_options() {
    holds(adjusted, |bench, report| {
        let (engine, model) = (&bench.adjusting, bench.adjusting.predictor.model());
        let mut desc = request(engine, &bench.scene.asked.words()).job(0).unwrap();
        model.check_gres_in_sbatch(&mut desc).unwrap();
        let sent = engine.report_for(Job::sent(desc, model.release), &User::default()).unwrap();
        let size = |report: &Report| report.outcome.allocation.as_ref().map(Allocation::size);
        prop_assert_eq!(size(&sent), size(report), "{:?} and {:?}", sent.adjustments, report.submit.args);
        Ok(())
    });
}

#[test]
fn every_fix_starts_as_promised() {
    holds(
        |report| !report.fixes.is_empty(),
        |bench, report| {
            for fix in &report.fixes {
                prop_assert_eq!(bench.as_written(&fix.submit.args), Some(fix.allocation.clone()));
            }
            Ok(())
        },
    );
}

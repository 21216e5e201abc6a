//! What the targets share: sites to predict on, and what must hold for every answer.

#![allow(clippy::unwrap_used, reason = "a panic is a finding")]

pub mod cli_filter;
pub mod feature;
pub mod gres_conf;
pub mod hostlist;
pub mod json;
pub mod lua;
pub mod sacct;
pub mod sacctmgr;
pub mod script;
pub mod service;
pub mod slurm_conf;
pub mod snapshot;
pub mod steps;
pub mod test_only;
pub mod values;
pub mod words;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::engine::Engine;
use crate::job::User;
use crate::predict::Cluster;
use crate::report::text::Text;
use crate::report::{self, Report, escape};
use crate::request::{Request, Submission};
use crate::site::Site;
use crate::slurm::release::RELEASES;
use serde::Serialize;

/// Between them: GPUs, threads, whole nodes, accounting limits and load.
const SITES: [&str; 5] = [
    "steps-gpus",
    "steps-linear",
    "generated-03",
    "busy-limits/snapshot-24.11",
    "busy-sharing/snapshot-24.11.5",
];

/// Put to a site that was read from the input.
const REQUESTS: [&str; 8] = [
    "-n1",
    "-N2 --ntasks-per-node=3 --mem=9G -t 90",
    "-n70 -c2 --mem-per-cpu=9G",
    "--gres=gpu:1 -c3 --hint=nomultithread",
    "-n4 --gpus-per-task=1 --mem-per-gpu=20G",
    "-N1-3 --exclusive --mem=0 --qos=long",
    "-G3 --cpus-per-gpu=5 -p gpu,batch --gres-flags=enforce-binding",
    "-a 1-9 -C intel -L matlab:2 -A arts -t 9-0",
];

fn recorded_site(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/sites").join(name)
}

/// The first byte, which picks a site, a release or the like, and the rest.
fn choice(input: &[u8]) -> (usize, &[u8]) {
    input.split_first().map_or((0, input), |(first, rest)| (usize::from(*first), rest))
}

/// One of a few sites under one of the releases.
fn cluster(choice: usize) -> &'static Cluster {
    static OPENED: LazyLock<Vec<Site>> = LazyLock::new(|| {
        let paths = [PathBuf::from("demo")].into_iter().chain(SITES.map(recorded_site));
        paths.map(|path| Site::open(&path).unwrap()).collect()
    });
    static CLUSTERS: LazyLock<Vec<Cluster>> = LazyLock::new(|| {
        OPENED.iter().flat_map(|site| (0..RELEASES.len()).map(|release| under(site, release))).collect()
    });
    &CLUSTERS[choice % CLUSTERS.len()]
}

fn under(site: &Site, choice: usize) -> Cluster {
    Cluster::unfiltered(site.clone().into(), Some(RELEASES[choice % RELEASES.len()].version))
}

fn alice() -> User {
    User { name: Some("alice".into()), ..User::default() }
}

fn submit(cluster: &Cluster, submission: Submission) {
    answer(cluster, Request::read(submission, cluster.dialect.clone()), &alice());
}

/// Predicts, adjusts, explains and prints.
fn answer(cluster: &Cluster, request: Request, user: &User) {
    let report = match Engine::new(cluster).report(request.clone(), user) {
        Ok(report) => report,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    assert_fit_for_a_terminal(&Text::default().report(&report));
    assert_one_line_of_json(&report);
    // A word with a control character is written as `$'...'`, which shlex does not know.
    let line = escape::command_line(&report.submit.args);
    if !line.contains("$'") {
        assert_eq!(shlex::split(&line).as_ref(), Some(&report.submit.args));
    }
    if !report.adjustments.is_empty() && !request.is_body() {
        assert_adjusted_words_give_the_outcome(cluster, request.submission(), user, &report);
    }
}

fn assert_adjusted_words_give_the_outcome(
    cluster: &Cluster,
    typed: &Submission,
    user: &User,
    report: &Report,
) {
    let submit = report.submit.clone();
    let submission = Submission {
        args: submit.args,
        script: submit.script.map(String::into_bytes).or(typed.script.clone()),
        env: submit.env.map_or(typed.env.clone(), |env| env.into_iter().collect()),
        ..typed.clone()
    };
    let engine = Engine { adjust: false, suggest: false, ..Engine::new(cluster) };
    let again = engine.report(Request::read(submission, cluster.dialect.clone()), user).unwrap();
    assert_eq!(again.outcome.allocation, report.outcome.allocation);
}

/// Examines a site, and puts a request to it.
fn visit(site: &Site, choice: usize) {
    let cluster = under(site, choice);
    for finding in crate::doctor::examine(site, cluster.model().release, &[], &alice()).findings {
        assert_fit_for_a_terminal(&Text::default().coded(&finding.diagnostic));
    }
    let args = REQUESTS[choice % REQUESTS.len()].split(' ').map(String::from).collect();
    submit(&cluster, Submission { args, ..Submission::default() });
}

/// Whether a configuration might send the reader to this machine's files.
fn may_include(text: &str) -> bool {
    text.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphabetic(), "").contains("include")
}

/// No control character but new lines and sfit's own colours.
fn assert_fit_for_a_terminal(text: &str) {
    let is_colour =
        |rest: &str| rest.trim_start_matches(|c| matches!(c, '0'..='9' | ';' | '[')).starts_with('m');
    for (at, control) in text.match_indices(char::is_control) {
        assert!(
            control == "\n" || (control == "\x1b" && is_colour(&text[at + 1..])),
            "{control:?} in {text:?}"
        );
    }
}

fn assert_one_line_of_json(value: &impl Serialize) {
    let mut line = Vec::new();
    report::json::write_line(&mut line, value).unwrap();
    let line = String::from_utf8(line).unwrap();
    assert!(!line.trim_end_matches('\n').contains(char::is_control), "{line:?}");
    serde_json::from_str::<serde::de::IgnoredAny>(&line).unwrap();
}

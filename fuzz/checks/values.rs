//! Memory, times, arrays, dependencies, TRES, versions, dates and `--extra`.

use crate::model::extra;
use crate::request::{Request, Submission};
use crate::slurm::clock::Clock;
use crate::slurm::release::Version;
use crate::slurm::when::When;
use crate::slurm::{Release, array, dependency, memory, time, tres};

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Some(mib) = memory::parse(&text) {
        assert_eq!(memory::parse(&memory::Mib(mib).to_string()), Some(mib));
    }
    if let Some(limit) = time::parse(&text) {
        assert_eq!(time::parse(&limit.to_string()), Some(limit));
    }
    if let Some(array) = array::parse(&text) {
        assert!((1..=array.highest + 1).contains(&array.tasks));
    }
    if let Ok(version) = text.parse::<Version>() {
        assert_eq!(version.to_string().parse().ok(), Some(version));
    }
    if let Some(clock) = Clock::read(&text) {
        let _ = (clock.written(clock.now), clock.said(clock.now).to_string());
    }
    if let Some(when) = When::parse(&text) {
        let clock = Clock { now: 1_800_000_000, ..Clock::default() };
        let _ = (clock.written(when.at(clock)), clock.said(when.at(clock)).to_string());
    }
    extra::is_constraint(&text);
    let _ = dependency::check(&text);
    tres::parse(&text).for_each(drop);
    // These are read only as the values of options.
    for option in ["begin", "signal", "cpu-freq", "distribution", "nodes", "mem", "time"] {
        let args = vec![format!("--{option}={text}")];
        Request::read(Submission { args, ..Submission::default() }, Release::newest()).errors();
    }
}

//! Snapshots, and the cache that holds one. A form feed parts the files, and the first line of each is its name.

// It is a part of the command line, which is not built here.
#[path = "../../src/cli/cluster/cache_format.rs"]
mod cache_format;

use std::path::Path;

use super::{assert_fit_for_a_terminal, assert_one_line_of_json, choice, may_include, under, visit};
use crate::engine::{Engine, why};
use crate::report::text::Text;
use crate::site::{Site, SiteSource, Snapshot};

pub fn check(input: &[u8]) {
    let (choice, text) = choice(input);
    let text = String::from_utf8_lossy(text);
    // Past the digest, which no guess would match.
    cache_format::decode_body(&text, 0);
    let snapshot = Snapshot { files: files(&text).collect() };
    assert_eq!(cache_format::decode(&cache_format::encode(&snapshot, 0), 0).as_ref(), Some(&snapshot));
    match snapshot.site(Path::new("no-such-folder"), SiteSource::Snapshot) {
        Ok(site) => {
            visit(&site, choice);
            explain_last_job(site, choice);
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

pub(super) fn files(text: &str) -> impl Iterator<Item = (&'static str, String)> {
    text.split('\x0c').filter_map(|file| {
        let (name, text) = file.split_once('\n')?;
        let name = Snapshot::names().find(|&known| known == name)?;
        let is_conf = name.ends_with(".conf") || name == Snapshot::TOPOLOGY;
        (!is_conf || !may_include(text)).then(|| (name, text.into()))
    })
}

pub(super) fn explain_last_job(mut site: Site, choice: usize) {
    let Some(job) = site.load.as_ref().and_then(|load| load.jobs.last()).cloned() else { return };
    why::rewind(&mut site, &job);
    if let Ok(answer) = why::explain(&mut Engine::new(&under(&site, choice)), &job) {
        assert_fit_for_a_terminal(&Text::default().why(&answer));
        assert_one_line_of_json(&answer);
    }
}

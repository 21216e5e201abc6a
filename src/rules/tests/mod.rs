mod interface;
mod promises;

use crate::engine::Engine;
use crate::job::User;
use crate::predict::Cluster;
use crate::report::Report;
use crate::request::{Request, Submission};
use crate::site::Site;

fn cluster(site: &Site, release: &str) -> Cluster {
    Cluster::new(site, Some(release.parse().unwrap()))
}

fn request(engine: &Engine<'_>, words: &[impl AsRef<str>]) -> Request {
    let args = words.iter().map(|word| word.as_ref().to_owned()).collect();
    Request::read(Submission { args, ..Submission::default() }, engine.predictor.cluster().dialect.clone())
}

fn report(engine: &Engine<'_>, words: &[impl AsRef<str>]) -> Report {
    engine.report(request(engine, words), &User::default()).unwrap()
}

//! Checks a request with the library: `cargo run --example check -- -n 64 --mem=8G`

use std::error::Error;
use std::path::Path;

use sfit::engine::Engine;
use sfit::job::User;
use sfit::predict::Cluster;
use sfit::request::{Request, Submission};
use sfit::site::Site;

fn main() -> Result<(), Box<dyn Error>> {
    // Read the site once. Threads can share a `Cluster`, and each makes its own `Engine`.
    let site = Site::open(Path::new("demo"))?;
    let cluster = Cluster::new(&site, None);
    let engine = Engine::new(&cluster);

    let submission = Submission { args: std::env::args().skip(1).collect(), ..Submission::default() };
    let report = engine.report(Request::read(submission, cluster.dialect.clone()), &User::default())?;

    println!("verdict: {}", report.verdict().name());
    if let Some(allocation) = &report.outcome.allocation {
        println!("submit {:?} for {} CPUs", report.submit.args, allocation.cpus);
    }
    if let Some(cause) = report.cause() {
        println!("cause: {}", cause.message);
    }
    for fix in &report.fixes {
        println!("fix: {}", fix.summary);
    }
    Ok(())
}

//! What `sbatch --test-only` prints, on a site with a filter that sfit cannot run.

use std::sync::LazyLock;

use super::{REQUESTS, alice, assert_fit_for_a_terminal, assert_one_line_of_json, choice};
use crate::engine::Engine;
use crate::predict::{Cluster, DryRun};
use crate::report::text::Text;
use crate::request::{Request, Submission};
use crate::site::Site;

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let mut site = Site::open("demo".as_ref()).unwrap();
    site.config.job_submit_plugins.push("own".into());
    Cluster::with_scripts(site.into(), None, None, None)
});

pub fn check(input: &[u8]) {
    let (choice, text) = choice(input);
    let Some(said) = DryRun::read(&String::from_utf8_lossy(text), choice >= 128) else { return };
    let args = REQUESTS[choice % REQUESTS.len()].split(' ').map(String::from).collect();
    let request = Request::read(Submission { args, ..Submission::default() }, CLUSTER.dialect.clone());
    let engine = Engine::new(&CLUSTER);
    engine.predictor.hear(&request, &alice(), Some(said));
    let report = engine.report(request, &alice()).unwrap();
    assert_fit_for_a_terminal(&Text::default().report(&report));
    assert_one_line_of_json(&report);
}

//! The output of `sacct -P`, replayed. After a form feed comes that of `sacct -B`, or the use of each step.

use std::io::Write;

use super::{alice, assert_fit_for_a_terminal, assert_one_line_of_json, choice, cluster, under};
use crate::engine::Engine;
use crate::replay::sacct::{Heading, Rows};
use crate::replay::{Comparison, Replay, Scripts, Summary, review};
use crate::report::text::Text;

pub fn check(input: &[u8]) {
    let (choice, text) = choice(input);
    let text = String::from_utf8_lossy(text);
    let (jobs, scripts) = text.split_once('\x0c').unwrap_or((&text, ""));
    let Some((heading, rows)) = jobs.split_once('\n') else { return };
    let Ok(heading) = Heading::new(heading) else { return };
    for ended in review(&Engine::new(cluster(choice)), jobs, scripts) {
        assert_fit_for_a_terminal(&Text::default().why(&ended));
    }
    let scripts = Some(scripts).filter(|text| !text.is_empty()).and_then(saved);
    let site = cluster(choice).model().site;
    let (today, changed) = (under(site, choice), under(site, choice / 3));
    let engine = |cluster| Engine { suggest: false, ..Engine::new(cluster) };
    let replay = Replay {
        comparison: Comparison { today: engine(&today), changed: engine(&changed) },
        scripts: scripts.as_ref(),
        anyone: alice(),
    };
    let mut summary = Summary::default();
    for (line, row) in Rows::new(rows.as_bytes(), heading.clone(), 1).flat_map(Result::unwrap) {
        if let Err(invalid) = replay.add_row(&mut summary, &heading, &row) {
            summary.add_unreadable(line, invalid);
        }
    }
    assert_fit_for_a_terminal(&summary.to_string());
    assert_one_line_of_json(&summary);
}

fn saved(scripts: &str) -> Option<Scripts> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(scripts.as_bytes()).unwrap();
    Scripts::open(file.path()).ok()
}

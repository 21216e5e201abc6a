//! A whole site, saved as editors and Windows save it, gives the reports of the clean one.

use std::fs;
use std::path::Path;

use crate::{feed, root, sfit, site};

/// It takes a file's text, and how a comment begins in it if it can have one.
type Way = fn(&str, Option<&str>) -> Vec<u8>;

const WAYS: [Way; 5] = [
    |text, _| text.replace('\n', "\r\n").into(),
    |text, _| format!("\u{feff}{text}").into(),
    |text, _| format!("{text}\n \n\n").into(),
    |text, _| text.trim_end().into(),
    |text, mark| {
        [text.as_bytes(), &mark.map_or(vec![], |mark| [mark.as_bytes(), b" Ren\xe9\n"].concat())].concat()
    },
];

fn assert_every_way_gives_the_same(folder: &Path, cases: &Path) {
    let cases: String = fs::read_to_string(cases).unwrap().split_inclusive('\n').take(20).collect();
    let reports = |way: Way| {
        let copy = tempfile::tempdir().unwrap();
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        for file in files.chain([root().join("policies/cpu-gpu-ratio.lua")]) {
            let mark = match file.extension().and_then(|end| end.to_str()) {
                Some("conf") => Some("#"),
                Some("lua") => Some("--"),
                Some("txt") => None,
                _ => continue,
            };
            let saved = way(&fs::read_to_string(&file).unwrap(), mark);
            fs::write(copy.path().join(file.file_name().unwrap()), saved).unwrap();
        }
        let mut filter = sfit("filter --site . --user alice --policy ./cpu-gpu-ratio.lua");
        String::from_utf8(feed(filter.current_dir(copy.path()), &cases).stdout).unwrap()
    };
    let clean = reports(|text, _| text.into());
    assert_eq!(clean.matches("\n{\"id\"").count(), 19);
    for (index, way) in WAYS.into_iter().enumerate() {
        assert!(reports(way) == clean, "way {index} changes the reports");
    }
}

#[test]
fn a_configuration_with_its_script_and_a_policy() {
    assert_every_way_gives_the_same(&site("lua-policy"), &site("lua-policy/cases.jsonl"));
}

#[test]
fn a_snapshot_with_its_jobs_and_accounts() {
    assert_every_way_gives_the_same(&site("busy-limits/snapshot-24.11"), &site("busy-limits/cases.jsonl"));
}

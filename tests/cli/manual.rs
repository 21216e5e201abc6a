//! The pages of the manual that are generated from the code.

use std::fmt::Write;

use schemars::generate::SchemaSettings;
use sfit::report::why::Why;
use sfit::report::{Code, Invalid, Report};
use sfit::request::JsonRequest;
use sfit::rules::Rules;
use sfit::slurm::release::{DIFFERENCES, RELEASES};

use crate::{assert_generated, root, sfit};

const MARK: &str = "<!-- The rest is generated from the code by `UPDATE_DOCS=1 cargo test`. -->\n";

/// A page's own introduction, and then this.
fn assert_page_ends_with(path: &str, generated: &str) {
    let page = std::fs::read_to_string(root().join(path)).unwrap();
    assert_generated(path, &format!("{}{MARK}{generated}", page.split_once(MARK).unwrap().0));
}

#[test]
fn the_rules_are_documented() {
    let mut text = String::new();
    for entry in Rules::default().entries() {
        let (first, rest) = entry.rule.summary().split_at(1);
        let summary = first.to_uppercase() + rest;
        write!(text, "\n## `{}`\n\n{summary}.\n\n{}", entry.name, entry.rule.documentation()).unwrap();
    }
    assert_page_ends_with("docs/rules.md", &text);
}

#[test]
fn the_codes_are_documented() {
    let mut text = String::new();
    for (area, codes) in Code::AREAS {
        write!(text, "\n## {area}\n\n| Code | Severity | Meaning |\n|---|---|---|\n").unwrap();
        for code in *codes {
            writeln!(text, "| `{}` | {} | {} |", code.name(), code.severity().name(), code.meaning())
                .unwrap();
        }
    }
    assert_page_ends_with("docs/diagnostics.md", &text);
}

#[test]
fn the_differences_between_releases_are_documented() {
    let mut text = String::new();
    for rows in DIFFERENCES.chunk_by(|a, b| a.area == b.area) {
        let [a, b, c] = RELEASES.each_ref().map(|release| release.version);
        write!(text, "\n## {}\n\n| Behaviour | {a} | {b} | {c} |\n|---|---|---|---|\n", rows[0].area)
            .unwrap();
        for row in rows {
            let [a, b, c] = row.holds.map(|holds| if holds { "yes" } else { "no" });
            writeln!(text, "| {} | {a} | {b} | {c} |", row.behaviour.replace('|', "\\|")).unwrap();
        }
    }
    assert_page_ends_with("docs/releases.md", &text);
}

#[test]
fn the_schemas_are_current() {
    let written = || SchemaSettings::default().for_serialize().into_generator();
    let schemas = [
        ("request", schemars::schema_for!(JsonRequest)),
        ("report", written().into_root_schema_for::<Report>()),
        ("invalid", written().into_root_schema_for::<Invalid>()),
        ("why", written().into_root_schema_for::<Why>()),
    ];
    for (name, schema) in schemas {
        assert_generated(
            &format!("docs/schema/{name}.json"),
            &(serde_json::to_string_pretty(&schema).unwrap() + "\n"),
        );
    }
}

/// In a `console` block, each line that starts with `$ sfit` is followed by what it prints.
#[test]
fn the_examples_show_what_sfit_prints() {
    const FENCE: &str = "```console\n";
    let pages = std::fs::read_dir(root().join("docs")).unwrap();
    let pages = pages.map(|page| format!("docs/{}", page.unwrap().file_name().to_string_lossy()));
    let mut examples = 0;
    for path in pages.filter(|path| path.ends_with(".md")).chain(["README.md".to_owned()]) {
        let page = std::fs::read_to_string(root().join(&path)).unwrap();
        let mut parts = page.split(FENCE);
        let mut current = parts.next().unwrap().to_owned();
        for (block, rest) in parts.map(|part| part.split_once("```").unwrap()) {
            current += FENCE;
            for line in block.lines().filter(|line| line.starts_with("$ ")) {
                let words = line.strip_prefix("$ sfit ").expect("a console block may run only sfit");
                let output = sfit(words).output().unwrap();
                let printed = [output.stdout, output.stderr].concat();
                write!(current, "{line}\n{}", String::from_utf8(printed).unwrap()).unwrap();
                examples += 1;
            }
            write!(current, "```{rest}").unwrap();
        }
        assert_generated(&path, &current);
    }
    assert!(examples >= 2);
}

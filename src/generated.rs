//! The pages and schemas that are made from the code are current.

use std::collections::BTreeMap;
use std::fmt::Write;

use schemars::generate::SchemaSettings;

use crate::model::PATCH_FAULTS;
use crate::report::why::Why;
use crate::report::{Code, Invalid, Report};
use crate::request::{JsonRequest, Opt};
use crate::rules::Rules;
use crate::slurm::release::{DIFFERENCES, RELEASES, Release, Span, Version};
use files::{assert_generated, root};

#[path = "../tests/cli/files.rs"]
pub mod files;
mod python;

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
    assert_page_ends_with("docs/reference/rules.md", &text);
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
    assert_page_ends_with("docs/reference/diagnostics.md", &text);
}

/// The versions at which something comes or goes within a release, each with whether it comes.
fn turns_in(release: &Release, spans: &[Span]) -> Vec<(Version, bool)> {
    let bounds = spans.iter().flat_map(|span| [(span.since, true), (span.until, false)]);
    bounds.filter_map(|(at, comes)| Some((at.filter(|at| at.series() == release.version)?, comes))).collect()
}

fn changes_in(release: &Release) -> String {
    let mut lists = BTreeMap::<_, String>::new();
    for row in DIFFERENCES {
        for (at, comes) in turns_in(release, row.spans) {
            let behaviour = row.behaviour.replace("Otherwise", if comes { "Before," } else { "Since then," });
            writeln!(lists.entry((at, !comes)).or_default(), "- {}: {behaviour}", row.area).unwrap();
        }
    }
    let mut text = format!("\n## {}\n", release.version);
    for (comes, label) in [(true, "New options"), (false, "Options removed")] {
        let options = Opt::all()
            .filter(|option| turns_in(release, &[option.span()]).iter().any(|turn| turn.1 == comes));
        let names: Vec<_> = options.map(|option| format!("`{option}`")).collect();
        if !names.is_empty() {
            write!(text, "\n{label}: {}.\n", names.join(", ")).unwrap();
        }
    }
    for ((at, goes), list) in lists {
        let heading =
            if goes { format!("**Ended in {at}.** Until then:") } else { format!("**New in {at}**") };
        write!(text, "\n{heading}\n\n{list}").unwrap();
    }
    text
}

#[test]
fn the_differences_between_releases_are_documented() {
    let mut text: String = RELEASES[1..].iter().rev().map(changes_in).collect();
    text += "\n## Faults of early patch levels\n\n\
        sfit does not model these, or has only Slurm's changelog to go by. Each is listed under `unchecked` for the requests\n\
        that it could touch.\n\n| Versions | Requests with |\n|---|---|\n";
    for fault in PATCH_FAULTS {
        writeln!(text, "| {} | {} |", fault.span, fault.with).unwrap();
    }
    assert_page_ends_with("docs/reference/releases.md", &text);
}

#[test]
fn the_schemas_and_their_python_types_are_current() {
    let written = || SchemaSettings::default().for_serialize().into_generator();
    let schemas = [
        ("request", schemars::schema_for!(JsonRequest)),
        ("report", written().into_root_schema_for::<Report>()),
        ("invalid", written().into_root_schema_for::<Invalid>()),
        ("why", written().into_root_schema_for::<Why>()),
    ];
    let [(_, request), (_, report), ..] = &schemas;
    assert_generated("python/sfit/schema.py", &python::module(request.as_value(), report.as_value()));
    for (name, schema) in schemas {
        assert_generated(
            &format!("docs/schema/{name}.json"),
            &(serde_json::to_string_pretty(&schema).unwrap() + "\n"),
        );
    }
}

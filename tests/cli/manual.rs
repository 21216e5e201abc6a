//! The manual says what the code does: its generated pages are current, and its commands run.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use schemars::generate::SchemaSettings;
use sfit::model::PATCH_FAULTS;
use sfit::report::why::Why;
use sfit::report::{Code, Invalid, Report};
use sfit::request::{JsonRequest, Opt};
use sfit::rules::Rules;
use sfit::slurm::release::{DIFFERENCES, RELEASES, Release, Span, Version};

use crate::{assert_generated, folder, root, sfit};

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

/// The versions at which something comes or goes within a release, each with whether it comes.
fn turns_in(release: &Release, spans: &[Span]) -> Vec<(Version, bool)> {
    let bounds = spans.iter().flat_map(|span| [(span.since, true), (span.until, false)]);
    bounds.filter_map(|(at, comes)| Some((at.filter(|at| at.series() == release.version)?, comes))).collect()
}

fn changes_in(release: &Release) -> String {
    let mut lists = BTreeMap::<_, String>::new();
    for row in DIFFERENCES {
        for (at, comes) in turns_in(release, row.spans) {
            writeln!(lists.entry((at, !comes)).or_default(), "- {}: {}", row.area, row.behaviour).unwrap();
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
        write!(text, "\n**{} {at}**\n\n{list}", if goes { "No longer so from" } else { "New in" }).unwrap();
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

/// The path and the text of each.
fn pages() -> impl Iterator<Item = (String, String)> {
    let files = std::fs::read_dir(root().join("docs")).unwrap();
    let files = files.map(|file| format!("docs/{}", file.unwrap().file_name().to_string_lossy()));
    let paths = files.filter(|path| path.ends_with(".md")).chain(["README.md".to_owned()]);
    paths.map(|path| (path.clone(), std::fs::read_to_string(root().join(path)).unwrap()))
}

/// In a `console` block, each line that starts with `$ sfit` is followed by what it prints.
#[test]
fn the_examples_show_what_sfit_prints() {
    const FENCE: &str = "```console\n";
    let mut examples = 0;
    for (path, page) in pages() {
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

/// The lines that need a cluster, a compiler or another tool are left to the live tests.
#[test]
fn the_commands_in_sh_blocks_run() {
    let home = folder(&[("job.sh", "#!/bin/sh\n#SBATCH -n 2\ntrue\n")]);
    let history = root().join("tests/cli/history");
    for (name, file) in [
        ("tests", root().join("tests")),
        ("proposed", history.clone()),
        ("jobs.txt", history.join("jobs.txt")),
        ("scripts.txt", history.join("scripts.txt")),
        ("sbatch", "/bin/true".into()),
    ] {
        symlink(file, home.path().join(name)).unwrap();
    }
    let bin = Path::new(env!("CARGO_BIN_EXE_sfit")).parent().unwrap();
    let path = format!("{}:{}:/usr/bin:/bin", bin.display(), home.path().display());
    let is_ours = |line: &&str| {
        ["sfit ", "mkdir ", "ln "].iter().any(|word| line.starts_with(word))
            || ["| sfit ", "$(sfit "].iter().any(|words| line.contains(words))
    };
    let mut commands = 0;
    for (page, text) in pages() {
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
        for line in blocks.flat_map(str::lines).filter(is_ours) {
            let mut bash = Command::new("bash");
            bash.args(["-c", line]).current_dir(&home).env_clear().env("PATH", &path);
            let output = bash.env("HOME", home.path()).env("SFIT_SITE", &history).output().unwrap();
            let stderr = String::from_utf8_lossy(&output.stderr);
            // 1 is a verdict, which some examples are there to show.
            assert!(
                matches!(output.status.code(), Some(0 | 1)) && stderr.is_empty(),
                "{page}: {line}\n{stderr}"
            );
            commands += 1;
        }
    }
    assert!(commands >= 10);
}

#[test]
fn links_between_pages_lead_somewhere() {
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for target in targets.filter(|target| !target.starts_with("http")) {
            let (file, heading) = target.split_once('#').unwrap_or((target, ""));
            let here = root().join(&page);
            let there = if file.is_empty() { here } else { here.with_file_name(file) };
            assert!(there.exists(), "{page}: {target}");
            let anchor = |line: &str| {
                let words = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
                words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
            };
            let has_heading =
                |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            assert!(
                heading.is_empty() || has_heading(std::fs::read_to_string(there).unwrap()),
                "{page}: {target}"
            );
        }
    }
}

//! The manual says what the code does: its examples are current, and its commands run.

use std::fmt::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::{assert_generated, folder, root, sfit};

/// The path and the text of each.
fn pages() -> impl Iterator<Item = (String, String)> {
    let files = ["docs", "docs/reference"].into_iter().flat_map(|folder| {
        let files = std::fs::read_dir(root().join(folder)).unwrap();
        files.map(move |file| format!("{folder}/{}", file.unwrap().file_name().to_string_lossy()))
    });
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

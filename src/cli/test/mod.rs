//! `sfit test`: runs tests of a policy or of a site's job_submit.lua.

mod coverage;
mod junit;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};

use self::coverage::covered;
use self::junit::suite;
use super::output::{self, Failure, Status};
use super::shared::Shared;
use crate::report::escape::visible;
use crate::report::words::count;
use crate::sandbox::{self, Coverage};
use crate::testing::{self, Defaults, TestOutcome, TestResult};

const GOOD: Style = AnsiColor::Green.on_default();
const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
const BAD: Style = AnsiColor::Red.on_default();
const EMPTY: &str = "it ran no `expect` or `assert`";

#[derive(Debug, clap::Args)]
pub struct TestArgs {
    /// Test files, or folders to search for `*_test.lua` and `test_*.lua`
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the tests whose names contain this
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Show which lines of the scripts and policies did not run
    #[arg(long)]
    coverage: bool,
    /// Fail if less than this share of their lines ran
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(..=100))]
    min_coverage: Option<u8>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn run(args: &TestArgs, shared: &Shared) -> Result<Status, Failure> {
    let coverage = (args.coverage || args.min_coverage.is_some()).then(Coverage::default);
    let mut script = shared.script_options()?;
    script.sandbox.coverage.clone_from(&coverage);
    let defaults = Defaults {
        site: shared.site.clone(),
        slurm: shared.slurm,
        user: shared.user.clone(),
        idle: shared.idle,
        policies: shared.policies()?.to_vec(),
        script,
        cli_filter: shared.cli_filter.clone(),
    };

    let mut junit = quick_junit::Report::new("sfit test");
    for file in files(&args.paths)? {
        let results = testing::run(&file, &defaults, args.only.as_deref().unwrap_or_default());
        let results = results.unwrap_or_else(|failure| vec![TestResult::failed("the file", failure)]);
        output::print(&show(&file, &results))?;
        junit.add_test_suite(suite(&file.display().to_string(), &results));
    }
    if let (0, Some(only)) = (junit.tests, &args.only) {
        return Err(Failure::new(format!("no test has `{only}` in its name")));
    }
    let mut summary = totals(&junit);
    if let Some(coverage) = &coverage {
        let (table, shortfall) = covered(coverage, args.min_coverage.unwrap_or(0));
        summary = format!("{table}\n{summary}");
        if let Some(shortfall) = shortfall {
            let _ = writeln!(summary, "{BAD}{shortfall}{BAD:#}");
            let result = TestResult::failed("coverage", sandbox::LuaError::new(shortfall));
            junit.add_test_suite(suite("coverage", &[result]));
        }
    }
    output::print(&summary)?;
    if let Some(path) = &args.junit {
        let xml = junit.to_string()?;
        let written =
            path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, xml));
        written.map_err(|error| Failure::new(format!("cannot write `{}`: {error}", path.display())))?;
    }
    Ok(if junit.failures == 0 { Status::Good } else { Status::Bad })
}

fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    for path in paths {
        let found = testing::find(path).map_err(|error| Failure::unreadable(path, &error))?;
        if found.is_empty() {
            let help = "name each test file `*_test.lua` or `test_*.lua`";
            return Err(Failure::new(format!("there are no test files in `{}`", path.display())).help(help));
        }
        files.extend(found.iter().map(|file| file.strip_prefix(".").unwrap_or(file).to_owned()));
    }
    Ok(files)
}

fn show(file: &Path, results: &[TestResult]) -> String {
    let mut text = format!("{}\n", visible(&file.display().to_string()));
    for result in results {
        let (style, label, note) = match result.outcome {
            TestOutcome::Passed => (GOOD, "ok", String::new()),
            TestOutcome::Empty => (DOUBTFUL, "EMPTY", format!(": {EMPTY}")),
            TestOutcome::Failed(_) => (BAD, "FAIL", String::new()),
        };
        let padding = " ".repeat(6 - label.len());
        let _ = writeln!(text, "  {style}{label}{style:#}{padding}{}{note}", visible(&result.name));
        let TestOutcome::Failed(failure) = &result.outcome else { continue };
        for line in explain(failure, &result.output).lines() {
            let style = match line.get(..2) {
                Some("- ") => BAD,
                Some("+ ") => GOOD,
                _ => Style::new(),
            };
            let indent = if line.is_empty() { "" } else { "        " };
            let _ = writeln!(text, "{indent}{style}{}{style:#}", visible(line));
        }
    }
    if results.is_empty() { String::new() } else { text + "\n" }
}

fn totals(junit: &quick_junit::Report) -> String {
    let (failed, empty) =
        (junit.failures, junit.test_suites.iter().map(|suite| suite.disabled).sum::<usize>());
    let passed = count((junit.tests - failed - empty) as u64, "test");
    let (style, rest) = match empty {
        0 => (GOOD, String::new()),
        _ => (DOUBTFUL, format!(", {empty} checked nothing")),
    };
    let style = if failed > 0 { BAD } else { style };
    format!("{style}{passed} passed, {failed} failed{rest}{style:#}\n")
}

fn explain(failure: &sandbox::LuaError, output: &[String]) -> String {
    let place = failure.place.as_ref().map(|place| format!("--> {place}"));
    let printed = output.iter().map(|line| format!("printed: {line}"));
    place.into_iter().chain([failure.fault.to_string()]).chain(printed).collect::<Vec<_>>().join("\n")
}

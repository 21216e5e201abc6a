//! Runs tests, written in Lua, of a policy or of a site's `job_submit.lua`.

mod answer;
mod bench;
mod modify;
mod setup;

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use mlua::{Lua, Table, Value};
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;

use bench::Bench;
use setup::{LuaWords, Setup};

use crate::job_submit;
use crate::report::Report;
use crate::sandbox::{LuaError, LuaFile, OwnWork, Sandbox, SandboxSettings, json, own_lua};
use crate::slurm::release::Version;
use crate::slurm::spelling;

type BenchResult<T> = Result<T, Box<dyn std::error::Error>>;

/// One test may submit thousands of requests.
const SECONDS_A_TEST: u64 = 60;

/// What holds where a test file does not say.
#[derive(Debug, Clone, Default)]
pub struct Defaults {
    pub site: Option<PathBuf>,
    pub slurm: Option<Version>,
    pub user: Option<String>,
    pub idle: bool,
    pub policies: Vec<LuaFile>,
    /// Coverage is tallied if its sandbox has a tally.
    pub script: job_submit::ScriptOptions,
    pub cli_filter: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct TestResult {
    pub name: String,
    pub outcome: TestOutcome,
    /// What the test printed.
    pub output: Vec<String>,
    pub time: Duration,
}

#[derive(Debug, Clone)]
pub enum TestOutcome {
    Passed,
    /// It ran to its end without `expect` or `assert`, so it shows nothing.
    Empty,
    Failed(LuaError),
}

impl TestResult {
    /// For a failure that belongs to no test.
    pub fn failed(name: &str, failure: LuaError) -> Self {
        Self {
            name: name.into(),
            outcome: TestOutcome::Failed(failure),
            output: Vec::new(),
            time: Duration::ZERO,
        }
    }
}

/// The test files in a folder and below it, in order: `*_test.lua` and `test_*.lua`. A file is itself.
pub fn find(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in path.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_test = name
            .strip_suffix(".lua")
            .is_some_and(|stem| stem.ends_with("_test") || stem.starts_with("test_"));
        // A link to a folder is not followed, so there are no rings.
        if !name.starts_with('.') && (is_test || entry.file_type()?.is_dir()) {
            found.extend(find(&entry.path())?);
        }
    }
    found.sort();
    Ok(found)
}

/// Runs the file's tests whose names contain `only`. A file that does not load, or has no tests, is an error.
pub fn run(file: &Path, defaults: &Defaults, only: &str) -> Result<Vec<TestResult>, LuaError> {
    let source = LuaFile::open(file)?;
    let (mut tests, mut sandbox) = load(file, &source, defaults)?;
    // A check that is written as `if ... then error(...) end` leaves no trace when it holds, here or in a helper.
    let checks_by_hand = ["error(", "require", "dofile"].iter().any(|word| source.text.contains_str(word));
    let mut results = Vec::new();
    for number in 1..=tests.raw_len() {
        if sandbox.is_spent() {
            (tests, sandbox) = load(file, &source, defaults)?;
        }
        let test: Table = tests.raw_get(number)?;
        let name = test.raw_get::<mlua::String>("name")?.to_string_lossy();
        if !name.contains(only) {
            continue;
        }
        let started = Instant::now();
        let outcome = match sandbox.call::<bool>(&test.raw_get("run")?, ()) {
            Ok(asserted) if asserted || checks_by_hand => TestOutcome::Passed,
            Ok(_) => TestOutcome::Empty,
            Err(failure) => TestOutcome::Failed(failure),
        };
        results.push(TestResult { name, outcome, output: sandbox.take_notes().log, time: started.elapsed() });
    }
    Ok(results)
}

/// Runs the file, for the list of its tests.
fn load(file: &Path, source: &LuaFile, defaults: &Defaults) -> Result<(Table, Sandbox), LuaError> {
    let bench = Bench::new(file, defaults);
    let folder = Some(bench.path(Path::new(".")));
    let sandbox =
        Sandbox::new(&SandboxSettings { folder, seconds: SECONDS_A_TEST, ..SandboxSettings::default() })?;
    let tests = install(&sandbox, bench)?;
    sandbox.call::<()>(&sandbox.load(source)?, ())?;
    if tests.is_empty() {
        let problem = r#"there are no tests in it; add one with `test("name", function() ... end)`"#;
        return Err(LuaError::in_file(file, problem));
    }
    sandbox.take_notes();
    Ok((tests, sandbox))
}

/// Defines the globals of a test file, and returns the list that its tests are added to.
fn install(sandbox: &Sandbox, bench: Bench) -> Result<Table, LuaError> {
    let send = move |lua: &Lua, (command, args, change, options): (Value, Value, Value, Value)| {
        let split = |words: LuaWords| words.split().map_err(mlua::Error::runtime);
        let change = read::<Option<LuaWords>>(&change)?.map(split).transpose()?;
        let answer = bench.send(read(&command)?, split(read(&args)?)?, change, &read::<Setup>(&options)?);
        let answer = answer.map_err(mlua::Error::runtime)?;
        Ok((json::to_lua(lua, &answer.result)?, answer.story))
    };
    let nearest = |_: &Lua, (typed, known): (String, Vec<String>)| {
        Ok(spelling::nearest(&typed, known.iter().map(String::as_str)).map(str::to_owned))
    };
    let lua = sandbox.lua();
    let nearest = lua.create_function(nearest)?;
    let fields = lua.create_sequence_from(job_submit::fields::JOB_DESC.iter().map(|field| field.name))?;
    let schema = SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<Report>();
    let expect = sandbox.load_own(own_lua!("testing/expect.lua"))?;
    let matchers: Table = sandbox.call(&expect, (&nearest, sandbox.show_tables()?))?;
    sandbox.call(
        &sandbox.load_own(own_lua!("testing/api.lua"))?,
        (
            lua.create_function(move |lua, request| OwnWork::run(|| send(lua, request)))?,
            matchers,
            nearest,
            fields,
            json::to_lua(lua, schema.as_value())?,
        ),
    )
}

fn read<T: DeserializeOwned>(value: &Value) -> mlua::Result<T> {
    serde_json::from_value(json::from_lua(value)?).map_err(mlua::Error::runtime)
}

/// One name for each file, so that its lines are tallied together: from the current folder if it is in that.
fn tidy(path: &Path) -> PathBuf {
    let Ok(real) = Path::new(".").join(path).canonicalize() else { return path.to_owned() };
    match std::env::current_dir().ok().and_then(|here| real.strip_prefix(here).ok()) {
        Some(within) if within.as_os_str().is_empty() => ".".into(),
        Some(within) => within.to_owned(),
        None => real,
    }
}

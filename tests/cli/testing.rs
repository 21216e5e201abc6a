//! `sfit test`, on the example of its guide.

use insta::assert_snapshot;
use tempfile::TempDir;

use crate::{folder, seen, sfit};

const GUIDE: &str = include_str!("../../docs/testing.md");
const CRASH: &str = "function slurm_job_modify() end
    function slurm_job_submit(job) return job.name == 'env' and os.getenv('HOME') or job.account:len() end";

/// The guide's files, each a block whose first line names it, and then these.
pub fn example(more: &[(&str, &str)]) -> TempDir {
    let blocks = GUIDE.split("```").skip(1).step_by(2).filter_map(|block| Some(block.split_once('\n')?.1));
    let named = blocks.filter_map(|text| {
        let first = text.lines().next()?;
        Some((first.strip_prefix("-- ").or(first.strip_prefix("# "))?, text))
    });
    folder(&named.chain(more.iter().copied()).collect::<Vec<_>>())
}

fn run(options: &str, test_file: &str) -> String {
    seen(
        sfit(&format!("test {options}"))
            .current_dir(example(&[("job_submit_test.lua", test_file), ("crash.lua", CRASH)]).path()),
    )
}

#[test]
fn the_guide_shows_what_happens() {
    let passing = seen(sfit("test --coverage").current_dir(example(&[]).path()));
    assert!(GUIDE.contains(passing.strip_suffix("[exit 0]\n").unwrap()), "{passing}");

    let failing = run(
        "--user alice",
        "test('GPU jobs stay where they are', function()\nexpect(sbatch('--gpus=1'), { allocation = { partition = 'cpu' } }) end)",
    );
    let shown = failing
        .strip_prefix("job_submit_test.lua\n")
        .unwrap()
        .strip_suffix("\n0 tests passed, 1 failed\n[exit 1]\n");
    assert!(GUIDE.contains(shown.unwrap()), "{failing}");
}

#[test]
fn failures_say_what_differs_and_where() {
    assert_snapshot!(run(
        "",
        r#"setup { user = "alice", slurm = 24.11 }
        test("several", function() print("a clue") expect(sbatch("-n 2"), { allocation = { cpus = 3, nodes = at_least(2) }, messages = { "x" } }) end)
        test("a crash that Slurm would admit", function() sbatch("-G 1", { job_submit = "crash.lua" }) end)
        test("a missing stub", function() sbatch("-J env", { job_submit = "crash.lua" }) end)
        test("a faulty stub", function() sbatch("-G 1", { stubs = { commands = { ["id -Gn alice"] = false } } }) end)
        test("a misspelt option", function() sbatch("", { usr = "bob" }) end)
        test("a misspelt change", function() modify("", "TimeLimt=5") end)
        test("no job", function() modify("-p nowhere", "TimeLimit=5") end)
        test("no site", function() sbatch("", { site = "elsewhere" }) end)
        test("an assertion", function() assert(sbatch().verdict == "refused", "it should not run") end)"#
    ));
}

#[test]
fn a_test_that_asserts_nothing_is_not_counted_as_passed() {
    let tests = "test('a', function() assert(sbatch()) end) test('b', function() sbatch() end)";
    assert_snapshot!(run("", tests), @r"
    job_submit_test.lua
      ok    a
      EMPTY b: it ran no `expect` or `assert`

    1 test passed, 0 failed, 1 checked nothing
    [exit 0]
    ");
    let by_hand = "test('a', function() if sbatch().verdict ~= 'runs' then error('no') end end)";
    assert!(run("", by_hand).ends_with("1 test passed, 0 failed\n[exit 0]\n"));
}

#[test]
fn options_reach_the_request_and_the_script() {
    let tests = r##"
        setup { user = "bob" }
        test("stubs add up, within one test", function()
          setup { stubs = { commands = { ["id -Gn bob"] = "gpu" } } }
          expect(salloc({ "-G", 2 }), { verdict = "runs", job_desc = { partition = "gpu", time_limit = absent } })
        end)
        test("and not after it", function()
          expect(sbatch("-G 1"), { error = "Access/permission denied", job_submit = { edits = {} } })
        end)
        test("scripts and variables", function()
          expect(sbatch("job.sh").allocation, { cpus = 3 })
          expect(sbatch(nil, { script = "#!/bin/sh\n#SBATCH -n 2\n", env = { SBATCH_TIMELIMIT = 5 } }).allocation,
            { cpus = 2, time_limit_minutes = 5 })
        end)
        test("a site in place, adjusted", function()
          setup { slurm_conf = "NodeName=n[1-2] CPUs=32 RealMemory=128000\nPartitionName=p Nodes=ALL Default=YES MaxMemPerCPU=4000" }
          expect(sbatch("-n 64 --mem=8000"), { verdict = "refused", adjustments = {} })
          expect(sbatch("-n 64 --mem=8000", { adjust = true }), { verdict = "runs", as_written = { verdict = "refused" } })
        end)
        test("errors can be what is tested", function()
          expect(sbatch("", { job_submit = "bad.lua", slurm = "24.11", allow_errors = true }),
            { verdict = "runs", diagnostics = contains({ code = "job-submit-failed-silently" }), messages = lacks("x") })
        end)"##;
    let bad = "function slurm_job_submit() error('x') end function slurm_job_modify() end";
    let site =
        example(&[("job_submit_test.lua", tests), ("job.sh", "#!/bin/sh\n#SBATCH -c 3\n"), ("bad.lua", bad)]);
    let shown = seen(sfit("test").current_dir(site.path()));
    assert!(shown.ends_with("5 tests passed, 0 failed\n[exit 0]\n"), "{shown}");
}

#[test]
fn nothing_to_run_is_never_a_pass() {
    let shown = [
        run("", "-- to do"),
        run("", "test('a', function() end"),
        run("--only b", "test('a', function() end)"),
        run("--min-coverage 1", "test('a', function() end)"),
        seen(sfit("test").current_dir(folder(&[]).path())),
    ];
    assert_snapshot!(shown.join("\n"));
}

#[test]
fn coverage_has_a_threshold_and_junit_has_every_result() {
    let tests = "test('<plain>', function() sbatch() end) test('wrong', function() expect(1, 2) end)";
    let site = example(&[("job_submit_test.lua", tests)]);
    let shown = seen(sfit("test --min-coverage 80 --junit reports/out.xml").current_dir(site.path()));
    let xml = std::fs::read_to_string(site.path().join("reports/out.xml")).unwrap();
    let timeless: Vec<_> = xml
        .split(' ')
        .map(|word| {
            word.strip_prefix("time=\"").and_then(|rest| rest.split_once('"')).map_or(word, |(_, end)| end)
        })
        .collect();
    assert_snapshot!(shown + &timeless.join(" "));
}

#[test]
fn junit_has_no_character_that_xml_forbids() {
    let tests = r"test('a\u{ffff}\0\u{fffe}\27', function() error('b\u{ffff}\1') end)";
    let site = example(&[("job_submit_test.lua", tests)]);
    sfit("test --junit out.xml").current_dir(site.path()).output().unwrap();
    let xml = std::fs::read_to_string(site.path().join("out.xml")).unwrap();
    assert!(
        xml.contains("name=\"a") && !xml.contains(['\u{ffff}', '\u{fffe}', '\0', '\u{1}', '\u{1b}']),
        "{xml}"
    );
}

#[test]
fn a_typo_in_a_test_is_never_a_pass() {
    assert_snapshot!(run(
        "",
        r#"test("an option", function() expect(sbatch("--tmie=5"), { verdict = "refused" }) end)
        test("unless it is meant", function() expect(sbatch("--tmie=5", { allow_errors = true }), { verdict = "refused" }) end)
        test("a field", function() expect(sbatch(), { job_desc = { partiton = absent } }) end)
        test("a field that is read", function() assert(not sbatch().job_desc.wall) end)
        test("a field that is not set", function() assert(not sbatch().job_desc.max_nodes) end)"#
    ));
}

#[test]
fn a_key_that_no_result_has_is_an_error() {
    let run = |check: &str| run("", &format!("test('a', function() {check} end)"));
    for (check, error) in [
        (
            "expect(sbatch(), { alocation = absent })",
            "the result has no `alocation`; did you mean `allocation`?",
        ),
        ("expect(sbatch(), { partition = absent })", "the result has no `partition`"),
        ("expect(sbatch().allocation.partiton, nil)", "`allocation` has no `partiton`"),
        ("expect(sbatch('-N99').diagnostics, lacks { cod = 'x' })", "an item of `diagnostics` has no `cod`"),
    ] {
        let shown = run(check);
        assert!(shown.contains(error) && shown.ends_with("[exit 1]\n"), "{shown}");
    }
    let unset = run("expect(sbatch(), { error = absent, allocation = { gres = { gpu = absent } } })");
    assert!(unset.ends_with("[exit 0]\n"), "{unset}");
}

"""The controller module in a real controller, with plain sbatch; and in the other Luas that it is built for."""

import json
import os
import subprocess
import sys

import pytest
from lab import HERE, LAB_ROOT, RELEASE, ROOT

SITES = ROOT / "tests/conformance/sites"
STUCK = "sbatch -N 2 -n 7 --mem=20G --wrap 'sleep 60'"


def build(folder, *options):
    """Returns the module, in a folder that also has its loader. It is built as on the lab's controller."""
    path = f"{os.environ['PATH']}:{LAB_ROOT / 'usr/sbin'}"
    subprocess.run([ROOT / "lua/build-module", "--debug", *options, folder], env=os.environ | {"PATH": path}, check=True)
    return folder / "libsfit.so"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("module"))


def script(settings):
    return f"""
package.path = debug.getinfo(1, "S").source:match("^@(.*/)") .. "?.lua;" .. package.path
local sfit = require "sfit"
sfit.setup {settings}
function slurm_job_submit(job_desc, part_list) return sfit.submit(job_desc, part_list) end
function slurm_job_modify(...) return sfit.modify(...) end
"""


def site_with_module(name, folder, library, settings):
    for file in (*(SITES / name).glob("*.conf"), ROOT / "lua/sfit.lua", library):
        (folder / file.name).write_bytes(file.read_bytes())
    (folder / "slurm.conf").write_text((folder / "slurm.conf").read_text() + "JobSubmitPlugins=lua\n")
    (folder / "job_submit.lua").write_text(script(settings))
    return folder


@pytest.fixture(scope="module")
def story(start_lab, library, tmp_path_factory):
    site = site_with_module("story-memory-per-cpu", tmp_path_factory.mktemp("site"), library, "{}")
    return start_lab(site, slurmd=True)


@pytest.fixture
def lab(story):
    yield story
    story.cancel_all()


def set_up(lab, settings):
    """The controller loads its script again once that is newer."""
    file = lab.etc / "job_submit.lua"
    newer = int(file.stat().st_mtime) + 2
    file.write_text(script(settings))
    lab.must(f"touch -d @{newer} {file}", user="root")


def log(lab):
    return (lab.etc / "slurmctld.log").read_text()


def test_at_first_it_only_logs(lab):
    set_up(lab, "{}")
    done = lab.run("sbatch -n 64 --mem=8G --wrap true")
    assert "Requested node configuration is not available" in done.stderr
    assert "sfit" not in done.stderr
    assert "sfit: uid 2001: would adjust --mincpus=2" in log(lab)


@pytest.mark.parametrize(("line", "tasks"), [("sbatch -n 64 --mem=8G --wrap 'sleep 60'", "64"), (STUCK, "7")])
def test_what_slurm_mishandles_starts(lab, line, tasks):
    set_up(lab, "{ adjust = true }")
    done = lab.run(line)
    assert "sfit: adjusted " in done.stderr
    assert lab.started(done.stdout.split()[-1])["NumTasks"] == tasks


@pytest.mark.parametrize("command", ["sbatch --wait -o out {} --wrap 'srun echo task' && cat out", "srun {} echo task"])
@pytest.mark.parametrize(
    ("options", "tasks"),
    [("-N 2 -n 7 --mem=20G", 7), ("-n 1 -c 2 --mem=16G", 1), ("-n 2 -c 4 --mem-per-cpu=5G", 2), ("--mem=16G", 1)],
)
def test_steps_run_in_an_adjusted_job(lab, command, options, tasks):
    set_up(lab, "{ adjust = true }")
    assert lab.must(command.format(options)).split().count("task") == tasks


def test_a_job_that_gets_all_it_asks_for_is_left_alone(lab):
    set_up(lab, "{ adjust = true }")
    done = lab.run("sbatch --wait -o out --mem=16G --wrap 'N=4; srun -n $N echo task' && cat out")
    assert (done.stdout.split().count("task"), done.stderr) == (4, "")


def test_it_refuses_what_would_never_start_with_the_cause(lab):
    set_up(lab, "{ refuse = true }")
    done = lab.run(STUCK)
    assert "sfit: this job would never start: " in done.stderr
    assert "sfit: try --cpus-per-task=2 --mincpus=5" in done.stderr
    assert lab.queue() == []


def test_it_goes_by_the_limits_of_the_moment(lab):
    set_up(lab, "{ adjust = true }")
    lab.must("scontrol create PartitionName=new Nodes=o[0001-0002] MaxMemPerCPU=1024", user="root")
    assert "5G needs 5 CPUs at MaxMemPerCPU=1024" in lab.run("sbatch -p new -N 2 -n 7 --mem=5G --wrap true").stderr
    lab.must("scontrol update PartitionName=new MaxMemPerCPU=8192", user="root")
    assert lab.run("sbatch -p new -N 2 -n 7 --mem=5G --wrap true").stderr == ""


def test_a_policy_runs_in_its_sandbox(lab):
    (lab.etc / "own.lua").write_text("""
        sfit.use("require-time")
        sfit.rule("own", function(job)
          if job.job_name == "command" then os.execute("true") end
          while job.job_name == "loop" do end
          if job.job_name == "match" then ("a"):rep(60):find(("a*"):rep(30) .. "b") end
          if job.job_name == "print" then print(job) end
          job.time = math.min(job.time, 5)
        end)
    """)
    set_up(lab, '{ adjust = true, refuse = true, policies = { "own.lua" } }')
    assert "needs a time limit" in lab.run("sbatch --wrap true").stderr
    for name, logged in [("command", "outside the sandbox"), ("loop", "own.lua:5: the"), ("match", "own.lua:6: the")]:
        assert lab.job(lab.submit(f"sbatch -H -t 9 -J {name} --wrap true"))["TimeLimit"] == "00:09:00"
        assert logged in log(lab)
    assert lab.job(lab.submit("sbatch -H -t 9 --wrap true"))["TimeLimit"] == "00:05:00"
    assert 'job_name = "print", ' in lab.run("sbatch -H -t 9 -J print --wrap true").stderr


def test_a_policy_knows_the_groups_and_the_command(lab):
    rule = 'sfit.rule("own", function(job) if job.interactive then sfit.refuse("not for " .. job.groups[1]) end end)'
    (lab.etc / "own.lua").write_text(rule)
    set_up(lab, '{ refuse = true, policies = { "own.lua" } }')
    lab.submit("sbatch --wrap true")
    said = lab.run("srun true").stderr
    assert "not for alice" in said
    assert "Access/permission denied" in said


def test_a_policy_sets_comment_and_nice_and_judges_updates(lab):
    (lab.etc / "own.lua").write_text("""
        sfit.rule("mark", function(job) job.comment, job.nice = "seen", (job.nice or 0) + 5 end)
        sfit.rule("own", { updates = true }, function(job)
          local before = sfit.before()
          if before and job.nodes > before.nodes then
            sfit.refuse(("%s has %d for %d, %s"):format(job.user, before.nodes, job.time, tostring(job.interactive)))
          end
        end)
    """)
    set_up(lab, '{ adjust = true, refuse = true, policies = { "own.lua" } }')
    job = lab.submit("sbatch -H -t 9 --nice=2 --wrap true")
    assert (lab.job(job)["Comment"], lab.job(job)["Nice"]) == ("seen", "7")
    assert "Access/permission denied" in lab.run(f"scontrol update JobId={job} NumNodes=2").stderr
    assert "sfit: uid 2001: refused: alice has 1 for 9, false" in log(lab)
    lab.must(f"scontrol update JobId={job} JobName=other")
    lab.must(f"scontrol update JobId={job} NumNodes=2", user="root")


def test_a_mistake_in_its_settings_costs_no_job(lab):
    set_up(lab, "{ ajust = true }")
    lab.submit("sbatch --wrap true")
    assert "unknown field `ajust`" in log(lab)


@pytest.mark.parametrize("name", ["story-memory-per-cpu", "generated-00"])
def test_no_job_that_started_without_it_fails_with_it(name, library, tmp_path):
    site = site_with_module(name, tmp_path, library, "{ adjust = true, refuse = true }")
    cases, answers = ((SITES / name / file).read_text().splitlines() for file in ("cases.jsonl", f"answers-{RELEASE}.jsonl"))
    started = [case for case, answer in zip(cases, answers, strict=True) if json.loads(answer)["verdict"] == "runs"]
    record = [sys.executable, ROOT / "tests/conformance/slurmlab.py", "record", RELEASE, site]
    lines = subprocess.run(record, input="\n".join(started), text=True, stdout=subprocess.PIPE, check=True).stdout
    now = [json.loads(line) for line in lines.splitlines()]
    assert [answer for answer in now if answer["verdict"] != "runs"] == []
    assert len(now) == len(started)
    assert any("sfit: adjusted" in line for answer in now for line in answer.get("stderr", []))


@pytest.mark.parametrize("version", ["5.3", "5.4"])
def test_it_works_in_the_luas_of_red_hat(version, tmp_path):
    """The lab has no controller that is linked to these, so their interpreters load it."""
    build(tmp_path, "--lua", version)
    (tmp_path / "slurm.conf").write_text("""
        SelectTypeParameters=CR_Core_Memory
        NodeName=n[1-8] CPUs=28 RealMemory=120000
        PartitionName=main Nodes=ALL
    """)
    (tmp_path / "own.lua").write_text("""
        sfit.rule("own", function(job)
          if job.job_name == "command" then os.execute("true") end
          while job.job_name == "loop" do end
          if job.job_name == "match" then ("a"):rep(60):find(("a*"):rep(30) .. "b") end
          if job.job_name == "memory" then local _ = ("x"):rep(1e9) end
          job.time = 5
        end)
    """)

    def submit(name):
        command = [f"lua{version}", HERE / "stand_in.lua", tmp_path, "own.lua", name]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    said = submit("plain")
    assert "sfit: uid 2001: adjusted --mincpus=2" in said
    assert said.endswith(f"Lua {version}: code 0, pn_min_cpus 2, time_limit 5\n")
    stops = {"command": "outside the sandbox", "loop": "of CPU time", "match": "of CPU time", "memory": "MiB of memory"}
    for name, logged in stops.items():
        said = submit(name)
        assert logged in said
        assert said.endswith("code 0, pn_min_cpus 0, time_limit 0\n")

"""`sfit sbatch` where its prediction is wrong, or where a job that is stuck now can start later."""

import pytest

SHORT_CHANGED = "-N 1 -n 4 -c 2 --mem=12000"
WRAPPER = '#!/bin/sh\nSBATCH_PARTITION=${SBATCH_PARTITION:-long} exec /usr/bin/sbatch "$@"\n'


@pytest.fixture(scope="module")
def cluster(start_lab):
    lab = start_lab("harm", slurmd=True)
    (lab.home / "site-bin").mkdir()
    (lab.home / "site-bin/sbatch").write_text(WRAPPER)
    (lab.home / "site-bin/sbatch").chmod(0o755)
    lab.must("sfit check")  # fills the cache, which then goes out of date
    return lab


@pytest.fixture
def lab(cluster):
    yield cluster
    cluster.cancel_all()


def submit(lab, options, before=""):
    return lab.submit(f"{before} sfit sbatch -o /dev/null {options} --wrap 'sleep 600'")


@pytest.mark.parametrize(
    "options", ["-t 3-0", "-N 3", "-q small -n 5", "-t 3-0 --wait", "-t 3-0 -Q", "-t 3-0 -a 1-9", "-n 1 : -N 3", "-q small -N 2 --exclusive"]
)
@pytest.mark.parametrize("is_busy", [False, True])
def test_a_job_over_a_limit_fails_fast_and_leaves_nothing(lab, options, is_busy):
    others = [lab.submit("sbatch -N 2 --exclusive --wrap 'sleep 600'", user="bob") for _ in range(2 * is_busy)]
    done = lab.run(f"sfit sbatch {options} --wrap true")
    assert (done.returncode, done.stdout, sorted(lab.queue())) == (1, "", sorted(others)), done.stderr
    assert "fix: " in done.stderr


@pytest.mark.parametrize("is_busy", [False, True])
def test_resources_is_slurms_word_only_where_no_node_is_in_use(lab, is_busy):
    others = [lab.started(lab.submit("sbatch --wrap 'sleep 600'", user="bob")) for _ in range(is_busy)]
    done = lab.run("sfit sbatch --no-adjust -N 2 -n 3 --mem=16000 --wrap true")
    assert (done.returncode, len(lab.queue())) == ((0, len(others) + 1) if is_busy else (1, 0)), done.stderr


@pytest.mark.parametrize(
    ("options", "before"),
    [("-t 3-0 --time-min=60", ""), ("-t 3-0 -J routed", ""), ("-t 3-0", "PATH=~/site-bin:$PATH")],
    ids=["backfill", "stubs", "wrapper"],
)
def test_a_job_that_something_else_saves_is_not_stopped(lab, options, before):
    lab.started(submit(lab, options, before))


def test_a_group_that_was_joined_since_login_counts(lab):
    with open(lab.etc / "group", "a") as groups:
        groups.write("project:x:3000:alice\n")
    lab.must("scontrol create PartitionName=project Nodes=n[1-3] DefMemPerCPU=100 AllowGroups=project", user="root")
    assert lab.started(submit(lab, "-p batch,project -t 3-0"))["Partition"].startswith("project")


def test_a_job_may_queue_through_a_pause(lab):
    lab.must("sacctmgr -i modify user alice set MaxJobs=0; rm -r .cache", user="root")
    job = submit(lab, "")
    lab.must("sacctmgr -i modify user alice set MaxJobs=-1; rm -r .cache", user="root")
    lab.started(job)


@pytest.mark.parametrize(
    ("options", "before", "is_adjusted"),
    [("", "", True), ("-J routed", "", False), ("", "PATH=~/site-bin:$PATH", False)],
    ids=["lands as assumed", "filter", "wrapper"],
)
def test_a_job_is_adjusted_only_for_the_partition_that_it_lands_in(lab, options, before, is_adjusted):
    job = lab.started(submit(lab, f"{SHORT_CHANGED} {options}", before))
    assert (job["NumCPUs"], job["MinCPUsNode"]) == ("8", "3" if is_adjusted else "2")


@pytest.mark.parametrize(("name", "cpus"), [("plain", "14"), ("capped", "7")])
def test_a_stranded_job_is_adjusted_only_if_the_filter_leaves_it_stranded(lab, name, cpus):
    (lab.etc / "job_submit.lua").chmod(0o600)
    job = lab.started(submit(lab, f"-J {name} -N 2 -n 7 --mem=20000"))
    (lab.etc / "job_submit.lua").chmod(0o644)
    assert (job["NumCPUs"], lab.queue()) == (cpus, [job["JobId"]])


def test_a_step_that_sfit_cannot_judge_runs_as_without_it(lab):
    script = "srun -n $(echo 4) echo task"
    assert lab.must(f"sfit sbatch -Q -W -o out --mem=16000 --wrap '{script}' && cat out").split() == ["task"] * 4


def test_if_sfit_is_killed_halfway_the_job_is_queued(lab):
    (lab.home / "slow").mkdir()
    lab.must("cp /usr/bin/{scontrol,sbatch,sacctmgr} slow; printf '#!/bin/sh\\nkill -9 $PPID\\n' > slow/scancel", user="root")
    (lab.home / "slow/scancel").chmod(0o755)
    assert lab.run("PATH=~/slow:$PATH sfit sbatch -t 3-0 --wrap true").returncode != 0
    [job] = lab.queue()
    assert lab.job(job)["Reason"] == "PartitionTimeLimit"

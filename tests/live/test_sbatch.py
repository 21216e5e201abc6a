"""`sfit sbatch` and `sfit check` in front of a real controller, with no `--site`."""

import json

import pytest


@pytest.fixture(scope="module")
def story(start_lab):
    return start_lab("story-memory-per-cpu")


@pytest.fixture
def lab(story):
    yield story
    story.cancel_all()


def test_a_request_that_slurm_refuses_starts(lab):
    line = "sbatch -n 64 --mem=8G --wrap 'sleep 60'"
    assert "Requested node configuration is not available" in lab.run(line).stderr
    job = lab.started(lab.submit(f"sfit {line}"))
    assert (job["NumTasks"], job["MinMemoryNode"], job["JobName"]) == ("64", "8G", "wrap")
    assert lab.queue() == [job["JobId"]]


def test_a_request_that_slurm_never_starts_starts(lab):
    line = "sbatch -N 2 -n 7 --mem=20G --wrap 'sleep 60'"
    stuck = lab.submit(line)
    lab.wait_for(lambda: lab.job(stuck)["Reason"] != "None", "the scheduler to try the job")
    assert lab.job(stuck)["JobState"] == "PENDING"
    lab.cancel_all()
    job = lab.started(lab.submit(f"sfit {line}"))
    assert (job["NumNodes"], job["NumTasks"]) == ("2", "7")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("sfit sbatch job.sh a b", "job.sh"),
        ("cat job.sh | sfit sbatch", "sbatch"),
        ("cat job.sh | sfit sbatch /dev/stdin", "stdin"),
    ],
)
def test_the_script_and_its_name_arrive_as_without_sfit(lab, line, name):
    script = b"#!/bin/sh\n#SBATCH -n 64 --mem=8G\n# caf\xe9\nsleep 60\n"
    (lab.home / "job.sh").write_bytes(script)
    job = lab.started(lab.submit(line))
    plain = lab.job(lab.submit(line.replace("sfit sbatch", "sbatch -n 1")))
    assert (job["JobName"], job["Command"]) == (plain["JobName"], plain["Command"])
    assert job["JobName"] == name
    lab.must(f"scontrol write batch_script {job['JobId']} sent.sh")
    assert (lab.home / "sent.sh").read_bytes() == (lab.home / "job.sh").read_bytes() == script


def test_slurms_refusal_gets_a_cause_and_fixes(lab):
    done = lab.run("sfit sbatch --mem=200G --wrap true")
    assert (done.returncode, done.stdout) == (1, "")
    said = ["Batch job submission failed", "no node in `serial` has 200G", "fix: --partition=gpuserial"]
    places = [done.stderr.index(text) for text in said]
    assert places == sorted(places)


def test_outdated_limits_change_no_job(lab):
    """sfit is told of a MaxMemPerCPU at which the job would be short-changed."""
    (lab.home / "old.conf").write_text((lab.site / "slurm.conf").read_text().replace("=4315", "=500"))
    done = lab.run("sfit sbatch --site old.conf --slurm 24.11 -N 1 -n 4 -c 2 --mem=1500 --wrap 'sleep 60'")
    assert (done.stdout, done.stderr) == (f"Submitted batch job {lab.queue()[0]}\n", "")
    assert lab.started(lab.queue()[0])["MinCPUsNode"] == "2"


def test_check_and_snapshot_agree_with_the_controller(lab):
    words = "-p gpuserial-48core -N 1 --ntasks-per-node=4 --gpus-per-node=1 --mem=32G"
    report = json.loads(lab.must(f"sfit check --format json {words}"))
    job = lab.started(lab.submit(f"sfit sbatch {words} --wrap 'sleep 60'"))
    assert (report["slurm"][:5], report["allocation"]["cpus"]) == ("24.11", int(job["NumCPUs"]))

    lab.must("sfit snapshot saved")
    whole_partition = "--no-adjust --format json -p gpuserial-48core -N 4 --gpus-per-node=2"
    verdicts = [
        json.loads(lab.must(f"sfit check {site} {whole_partition}"))["verdict"]
        for site in ("", "--now", "--site saved", "--site saved --idle")
    ]
    assert verdicts == ["runs", "waits", "waits", "runs"]


def test_why_explains_a_job_that_is_stuck(lab):
    job = lab.submit("sbatch -N 2 -n 7 --mem=20G --wrap 'sleep 60'")
    lab.wait_for(lambda: lab.job(job)["Reason"] != "None", "the scheduler to try the job")
    done = lab.run(f"sfit why {job}")
    assert done.returncode == 1, done
    assert "blocked" in done.stdout

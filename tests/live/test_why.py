"""`sfit why` on a live controller: each fix that it prints is run, and must start the job."""

import json
import shlex

import pytest


@pytest.fixture(scope="module")
def limited(start_lab):
    return start_lab("limits-16")


@pytest.fixture
def lab(limited):
    yield limited
    limited.cancel_all()


@pytest.mark.parametrize(
    ("options", "reason", "verdict"),
    [
        ("--account=biology -n 32 --mem=1G", "AssocGrpCpuLimit", "blocked"),
        ("--qos=short --time=2:00:00", "QOSMaxWallDurationPerJobLimit", "blocked"),
        ("--hold", "JobHeldUser", "blocked"),
        ("--begin=now+1day", "BeginTime", "waits"),
    ],
)
def test_the_first_fix_starts_the_job(lab, options, reason, verdict):
    job = lab.submit(f"sbatch {options} --wrap 'sleep 60'")
    lab.wait_for(lambda: lab.job(job)["Reason"] == reason, "the job's reason")
    answer = json.loads(lab.run(f"sfit why {job} --format json").stdout)
    assert (answer["verdict"], answer["reason"]) == (verdict, reason)
    fix = answer["fixes"][0]
    for command in fix["commands"]:
        lab.must(shlex.join(command))
    assert lab.started(job)["NumCPUs"] == str(fix["allocation"]["cpus"])


def test_a_job_waits_for_what_its_user_already_has(lab):
    line = "sbatch --qos=short -n 20 --mem=1G --wrap 'sleep 60'"
    lab.started(lab.submit(line))
    job = lab.submit(line)
    answer = json.loads(lab.must(f"sfit why {job} --format json"))
    assert answer["verdict"] == "waits"
    assert answer["diagnostics"][0]["message"].startswith("QOS `short` allows 32 CPUs for each user")
    assert "other jobs already use 20 CPUs" in answer["diagnostics"][0]["message"]

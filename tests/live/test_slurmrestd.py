"""Bodies that `sfit filter` has judged and adjusted, posted to a real slurmrestd."""

import json
import shutil

import pytest
from lab import HERE


def number(value):
    return {"set": True, "infinite": False, "number": value}


@pytest.fixture(scope="module")
def lab(start_lab):
    lab = start_lab("story-memory-per-cpu")
    shutil.copy(HERE / "clients/post.py", lab.home)
    lab.must("slurmrestd -a rest_auth/local -s slurmctld unix:$HOME/rest.sock &")
    lab.wait_for(lambda: lab.run("python3 post.py rest.sock v0.0.40", input="{}").returncode == 0, "slurmrestd")
    return lab


@pytest.mark.parametrize("version", ["v0.0.40", "v0.0.41", "v0.0.42"])
@pytest.mark.parametrize(
    ("job", "as_written"),
    [
        ({"tasks": 4, "cpus_per_task": 2, "time_limit": 30}, "runs"),
        ({"tasks": 64, "memory_per_node": 8192}, "refused"),
        ({"tasks": 64, "memory_per_node": number(8192), "time_limit": number(90)}, "refused"),
        ({"partition": "gpuserial-40core", "tres_per_node": "gres/gpu:2", "memory_per_node": number(30000)}, "runs"),
    ],
)
def test_slurmrestd_does_as_predicted(lab, version, job, as_written):
    def post(body):
        return json.loads(lab.must(f"python3 post.py rest.sock {version}", input=json.dumps(body)))

    rest = {"script": "#!/bin/sh\nsleep 60\n", "environment": ["A=1"], "current_working_directory": "/tmp"}
    body = {"job": job | rest}
    report = json.loads(lab.must("sfit filter", input=json.dumps(body)))
    before = report.get("as_written", report)
    assert (before["verdict"], report["verdict"]) == (as_written, "runs")
    if as_written == "refused":
        assert before["error"] in [error["error"] for error in post(body)["errors"]]

    answer = post(report["body"])
    assert answer["errors"] == []
    shown, predicted = lab.started(str(answer["job_id"])), report["allocation"]
    assert (int(shown["NumNodes"]), int(shown["NumCPUs"])) == (predicted["nodes"], predicted["cpus"])
    lab.cancel_all()


@pytest.mark.parametrize("missing", ["environment", "current_working_directory"])
def test_a_job_that_lacks_a_key_is_refused_in_slurms_words(lab, missing):
    job = {"script": "#!/bin/sh\n", "environment": ["A=1"], "current_working_directory": "/tmp"}
    del job[missing]
    body = json.dumps({"job": job})
    report = json.loads(lab.run("sfit filter", input=body).stdout)
    answer = json.loads(lab.must("python3 post.py rest.sock v0.0.42", input=body))
    assert [report["error"]] == [error["error"] for error in answer["errors"]]

"""Real pipeline tools, set up as docs/recipes.md says.

A node has 16 CPUs, each worth 4000M. Slurm refuses Snakemake's 20 tasks with 8G, and itself resizes the
others' 2 CPUs with 16G, which sfit leaves alone. Each job reports the CPUs that it has.
"""

import json
import re
import shlex
import shutil

import pytest
from lab import HERE, LAB_ROOT, ROOT, install_clients

MINUTES, TOO_LONG = 10, 5 * 24 * 60
CLIENTS = {
    "snakemake": "python3 -m snakemake -s Snakefile --executor slurm --jobs 1 --scheduler greedy --latency-wait 30"
    " --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2 --config minutes={} >&2"
    " && cat cpus.txt",
    "submitit": "python3 with_submitit.py {}",
    "dask": "python3 with_dask.py {}",
    "parsl": "python3 with_parsl.py {}",
    "toil": "bash with_toil.sh --slurmTime {}:00 --slurmPartition cpu --statePollingWait 1",
}


def recipe(heading, language="sh"):
    """The first block of code after a heading of the page."""
    section = (ROOT / "docs/recipes.md").read_text().split(f"## {heading}\n")[1]
    return re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1]


@pytest.fixture(scope="module")
def cluster(start_lab):
    python_path = install_clients()
    lab = start_lab("pipelines", slurmd=True)
    # Snakemake unsets SLURM_CONF before it runs srun.
    lab.must(f"mount --bind {lab.etc} /etc/slurm", user="root")
    shutil.copytree(ROOT / "python", lab.home / "python")
    lab.env["PYTHONPATH"] = f"{python_path}:{lab.home}/python"
    # Parsl and Toil start these by name, and pip made them for a Python outside the lab.
    for name in ("interchange.py", "process_worker_pool.py", "_toil_worker"):
        code = (LAB_ROOT / python_path[1:] / "bin" / name).read_text()
        (lab.home / "bin" / name).write_text(f"#!/usr/bin/python3\n{code}")
        (lab.home / "bin" / name).chmod(0o755)
    lab.linked_path = lab.must(recipe("The link") + 'printf %s "$PATH"')
    return lab


@pytest.fixture
def run(cluster, tmp_path):
    """Runs a line in a new copy of clients/, through the link unless told otherwise."""
    folder = cluster.home / tmp_path.name
    shutil.copytree(HERE / "clients", folder)
    folder.chmod(0o777)
    (folder / "with_toil.sh").write_text(recipe("Toil").replace("workflow.py", 'with_toil.py "$@"'))

    def run(line, linked=True):
        env = {"XDG_STATE_HOME": str(folder)} | ({"PATH": cluster.linked_path} if linked else {})
        return cluster.run(f"cd {shlex.quote(str(folder))} && {line}", env=env)

    run.folder = folder
    run.log = lambda: [json.loads(line) for log in folder.glob("sfit/*.log") for line in log.read_text().splitlines()]
    yield run
    cluster.cancel_all()


@pytest.mark.parametrize("client", CLIENTS)
def test_a_job_runs_to_completion(run, client):
    done = run(CLIENTS[client].format(MINUTES))
    assert done.returncode == 0, done.stderr
    *job, cpus = done.stdout.split()
    if client == "snakemake":
        [entry] = run.log()
        assert (entry["outcome"], [each["option"] for each in entry["adjustments"]]) == ("submitted", ["--mincpus"])
        assert (job, cpus) == ([], "1")
    else:
        assert (run.log(), cpus) == ([], "5")


def test_snakemakes_job_is_refused_without_sfit(run):
    done = run(CLIENTS["snakemake"].format(MINUTES), linked=False)
    assert done.returncode != 0
    assert "Requested node configuration is not available" in done.stderr


@pytest.mark.parametrize("client", CLIENTS)
def test_a_job_that_would_never_start_fails_at_once(cluster, run, client):
    done = run(CLIENTS[client].format(TOO_LONG))
    assert done.returncode != 0
    assert "`cpu` allows at most 2-00:00:00" in done.stderr
    assert "fix: --time=2-00:00:00" in done.stderr
    assert {"submitit": "FailedJobError", "parsl": "BadStateException"}.get(client, "") in done.stderr
    assert cluster.queue() == []


def test_submitit_takes_the_resources_that_the_package_finds(cluster, run):
    code = recipe("Let sfit choose the resources", "python") + "print(job.result(), job.job_id)"
    (run.folder / "choose.py").write_text(code)
    done = run("python3 choose.py", linked=False)
    assert done.returncode == 0, done.stderr
    partition, job = done.stdout.split()[-2:]
    assert (partition, cluster.job(job)["MinMemoryNode"]) == ("bigmem", "200G")


def test_a_script_as_nextflow_writes_it(cluster, run):
    def output():
        said = run("sbatch nextflow.run 2>&1").stdout
        [job] = re.findall(r"Submitted batch job (\d+)", said)
        cluster.wait_for(lambda: job not in cluster.queue(), "the job to end")
        assert (run.folder / ".exitcode").read_text() == "0"
        return (run.folder / ".command.out").read_text()

    assert output() == "4\n"

    run("sed -i 's/-c 4/-c 1/; s/-n 1/-n 20/' nextflow.run")
    assert "Requested node configuration is not available" in run("sbatch nextflow.run", linked=False).stderr
    assert output() == "1\n" * 20

    done = run("sed -i s/48:00:00/96:00:00/ nextflow.run; sbatch nextflow.run 2>&1")
    assert done.returncode == 1
    assert "nextflow.run:7" in done.stdout


def test_a_submission_as_open_ondemand_makes_it(cluster, run):
    """It runs the override by its path, with the script on stdin, and takes all of stdout for the id."""
    wrapper = recipe("Open OnDemand").replace("/opt/sfit/bin", f"{cluster.home}/bin").replace("/opt/slurm", "/usr")
    (run.folder / "ood-sbatch").write_text(wrapper)
    (run.folder / "ood-sbatch").chmod(0o755)
    words = "-D . -J sys/dashboard/jupyter -t 01:00:00 -c 2 --mem 16G --export NONE --parsable"
    done = run(f"printf '#!/bin/bash\\nsleep 600\\n' | PATH=/nowhere ./ood-sbatch {words}", linked=False)
    assert cluster.started(done.stdout.strip())["CPUs/Task"] == "5"


def test_wait_queues_one_job_and_returns_its_status(cluster, run):
    done = run("sbatch --wait --parsable -n 20 --mem=8G --wrap 'echo ran >> runs; exit 7'")
    assert (done.returncode, (run.folder / "runs").read_text()) == (7, "ran\n")
    assert [entry["job"] for entry in run.log()] == [done.stdout.strip()]

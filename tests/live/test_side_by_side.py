"""Generated requests, each submitted plainly and through the link, with backfill on.

SEED=N picks other sites. `-s` prints the figures.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from lab import ROOT, Lab

sys.path.append(str(ROOT / "tests/conformance"))
from verify import intact, options

SEED, SITES, CASES = int(os.environ.get("SEED", "1100")), 9, 60
BACKFILL = "SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1\n"
SETTLE_SECONDS = 4
WRAPPER = """#!/bin/sh
SBATCH_PARTITION=${SBATCH_PARTITION:-mixed} SBATCH_TIMELIMIT=${SBATCH_TIMELIMIT:-20} exec /usr/bin/sbatch "$@"
"""
FILTER = """
function slurm_job_submit(job)
  if (job.min_mem_per_node or 0) > 60000 and not (job.partition or ""):find("gpu") then job.partition = "bigmem" end
  if job.partition == "gpu" and job.time_limit ~= slurm.NO_VAL then job.time_limit = math.min(job.time_limit, 240) end
  return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""
#: Of an array, only the first task saves its variables.
SCRIPT = """[ "$SLURM_ARRAY_TASK_ID" = "$SLURM_ARRAY_TASK_MIN" ] || exit 0
env > env.new; mv env.new env.${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}; exec sleep 600"""
#: These differ between any two jobs.
OWN_VARIABLES = re.compile(r"SLURM_(JOB_?ID|ARRAY_JOB_ID|TASK_PID|JOB_(START|END)_TIME|JOB_SLUID)=")


def start(seed, folder):
    """Each of limits, a wrapper and a filter that users cannot read is on some sites, alone and together."""
    has_limits, has_wrapper, has_filter = (seed >> bit & 1 for bit in range(3))
    generate = [sys.executable, ROOT / "tests/conformance/generate.py", str(seed), folder, "--cases", str(CASES)]
    subprocess.run([*generate, *["--accounting"] * has_limits], check=True)
    files = {"job_submit.lua": FILTER} if has_filter else {}
    lab = Lab(folder, slurmd=True, conf=BACKFILL + "JobSubmitPlugins=lua\n" * has_filter, files=files)
    if has_filter:
        (lab.etc / "job_submit.lua").chmod(0o600)
    if has_wrapper:
        (lab.home / "bin/sbatch").write_text(WRAPPER)
        (lab.home / "bin/sbatch").chmod(0o755)
    lab.must("mkdir link && ln -s ../bin/sfit link/sbatch")
    return lab


def fate(lab, args, is_linked):
    """`refused`, `stopped` or `stuck`; or else the job's fields, with its variables under `env`."""
    line = shlex.join(["sbatch", "--parsable", "-o", "/dev/null", *args, "--wrap", SCRIPT])
    done = lab.run("PATH=~/link:$PATH " * is_linked + line)
    if done.returncode:
        assert (done.stdout, lab.queue()) == ("", []), done
        return "stopped" if "SFIT_STOP" in done.stderr else "refused"
    job, deadline = done.stdout.strip(), time.monotonic() + SETTLE_SECONDS
    saved = lab.home / f"env.{job}"
    while not saved.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    if not saved.exists() and set(lab.must("squeue -ho %T").split()) == {"PENDING"}:
        reason = lab.job(job)["Reason"]
        lab.cancel_all()
        return f"stuck as {reason[:30]}"
    lab.wait_for(saved.exists, f"job {job} to run: {args}")
    variables = [line for line in saved.read_text().splitlines() if line.startswith("SLURM_")]
    own_id = next(line.partition("=")[2] for line in variables if line.startswith("SLURM_JOB_ID="))
    fields = lab.job(own_id) | {"env": {line for line in variables if not OWN_VARIABLES.match(line)}}
    lab.cancel_all()
    return fields


def held(job, tres):
    match = re.search(rf"\b{tres}=([\d.]+)([MGT]?)", job["AllocTRES"])
    return round(float(match[1]) * 1024 ** "MGT".find(match[2] or "M")) if match else 0


def is_short_changed(case, job):
    asked, cpus = options(case), int(job["NumCPUs"])
    gpus = sum(line.count(",") + 1 for line in job["env"] if line.startswith("SLURM_JOB_GPUS="))
    return (
        not intact(case, {"allocation": {"cpus": cpus, "memory_mib": held(job, "mem")}})
        or int(job["CPUs/Task"]) < int(asked.get("cpus-per-task", 1))
        or cpus < gpus * int(asked.get("cpus-per-gpu", 0))
    )


def compare(seed, folder):
    lab, outcomes = start(seed, folder), []
    try:
        for case in map(json.loads, (folder / "cases.jsonl").read_text().splitlines()):
            plain, linked = fate(lab, case["args"], False), fate(lab, case["args"], True)
            if isinstance(plain, str):
                outcome = f"{plain}, then {linked if isinstance(linked, str) else 'rescued'}"
            elif isinstance(linked, str):
                outcome = f"harmed: {linked}"
            elif plain["env"] == linked["env"] and held(linked, "billing") <= held(plain, "billing"):
                outcome = "the same"
            else:
                outcome = "made whole" if is_short_changed(case, plain) else f"harmed: {plain['env'] ^ linked['env']}"
            outcomes.append((outcome, seed, " ".join(case["args"])))
    finally:
        lab.stop()
    return outcomes


def test_the_link_harms_no_job_and_saves_most_that_never_start(tmp_path):
    with ThreadPoolExecutor(SITES) as pool:
        sites = pool.map(lambda seed: compare(seed, tmp_path / str(seed)), range(SEED, SEED + SITES))
        outcomes = [outcome for site in sites for outcome in site]
    counts = Counter(outcome for outcome, *_ in outcomes)
    print(counts, *(each for each in outcomes if "then stuck" in each[0]), sep="\n")
    assert len(outcomes) >= 500
    assert [each for each in outcomes if each[0].startswith("harmed")] == []
    never_start = sum(count for outcome, count in counts.items() if outcome.startswith("stuck"))
    assert never_start >= 30
    assert sum(count for outcome, count in counts.items() if "then stuck" in outcome) <= 0.1 * never_start

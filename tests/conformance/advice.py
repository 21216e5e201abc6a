#!/usr/bin/env python3
"""Take sfit's advice as a user on a cluster in service, and see that it does what it promises.

    advice.py SFIT RELEASE SITE... [--pause SECONDS] [--need MEASURE=PERCENT ...] [--save FOLDER]

The labs are those of trial.py, and SFIT must be under /tmp. Measures:

    fix       the first fix of `SFIT filter --now` is submitted
    update    the request is submitted as it is; while it is pending, each set of commands that `SFIT why`
              offers is run, on a job of its own
    most      each figure of `SFIT limits` starts, once the cluster is idle
    one-more  one more than that figure is not given in that partition

A fix or an update holds if it starts at once with the allocation that it promised. If it promised a wait,
it must be pending, start on the idle cluster, and be planned by backfill for the time that it promised.

--save keeps the snapshot that each piece of advice was given on.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import score
from slurmlab import Json, describe, run
from trial import Cluster, minutes_until, on_time

Finding = tuple[str, Any, Any, Any]  # the measure, what was tried, what sfit promised and what Slurm did


def promised(advice: Json, answer: Json, whole: bool = True) -> tuple[Json, Json]:
    """What sfit promised and what Slurm did, in the same form. The lab reads back only one component of a job."""
    said, did = {"verdict": advice["verdict"]}, {"verdict": answer["verdict"]}
    if whole and answer["verdict"] == "runs":
        did |= answer["allocation"]
        said |= {key: advice["allocation"].get(key) for key in answer["allocation"]}
    planned, start = answer.get("starts_in_minutes"), advice.get("starts_in_minutes")
    if whole and planned is not None and start is not None and not on_time(planned, start):
        said["starts_in_minutes"], did["starts_in_minutes"] = start, planned
    return said, did


def one_more(args: list[str], most: int) -> list[str]:
    """The figure is in the last option. A job of many tasks or GPUs may have a node for each."""
    wider = [re.sub(rf"^(--nodes=\d+-){most}$", rf"\g<1>{most + 1}", word) for word in args[:-1]]
    return [*wider, re.sub(r"\d+(?=M?$)", str(most + 1), args[-1])]


def figures(partition: Json) -> Iterator[tuple[str, Json]]:
    """Each figure, with its key in an allocation."""
    keys = {"cpus_per_node": "cpus", "memory_mib_per_node": "memory_mib", "time_minutes": "time_limit_minutes"}
    yield from ((keys.get(name, name), partition[name]) for name in ("nodes", "cpus", *keys))
    yield from (("gpu", gpus[per]) for gpus in partition["gpus"] for per in ("per_node", "per_job"))


class AdvisedCluster(Cluster):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(args.release, args.sites[0], slurmd=True)
        self.args = args

    def alice(self, *argv: Any, **options: Any) -> subprocess.CompletedProcess[str]:
        env = {name: os.environ[name] for name in ("PATH", "SLURM_CONF")}
        return run(*argv, user="alice", env=env, cwd=self.dir, **options)

    def ask(self, name: str, *words: str, **options: Any) -> Json:
        """The first line of sfit's answer."""
        answer: Json = json.loads(self.alice(self.args.sfit, *words, **options).stdout.partition("\n")[0] or "{}")
        if self.args.save and answer.get("fixes"):
            self.alice(self.args.sfit, "snapshot", self.dir / name)
            shutil.move(self.dir / name, self.args.save / f"{self.args.sites[0].name}-{name}")
        return answer

    def submit(self, case: Json, *options: str) -> str:
        script = case.get("script", "#!/bin/sh\nsleep 600\n")
        return self.alice("sbatch", "--parsable", *options, *case["args"], input=script).stdout.strip()

    def fate(self, job: str) -> Json:
        """What becomes of a job, which is then cancelled. One that backfill has planned `waits`."""
        if not job:
            return {"verdict": "refused"}
        answer = describe(shown := self.settled(job))
        self.cancel(job)
        if answer["verdict"] == "blocked" and (planned := minutes_until(shown, " StartTime=")) is not None:
            answer |= {"verdict": "waits", "starts_in_minutes": planned}
        return answer

    def updated(self, job: str, update: Json) -> Json:
        commands = [[re.sub(r"^(JobId=)?\d+", rf"\g<1>{job}", word) for word in words] for words in update["commands"]]
        for words in commands:
            if (done := self.alice(*words)).returncode:
                self.cancel(job)
                return {"verdict": done.stderr.strip()}
        return self.fate(job)

    def pending(self, case: Json) -> str:
        self.restore_load()
        job = self.submit(case)
        if job and describe(self.settled(job))["verdict"] == "runs":
            self.cancel(job)
            return ""
        return job

    def follow(self, case: Json) -> Iterator[tuple[str, Json, Json, Json]]:
        """Each piece of advice on one request: its measure, the job to submit, the advice and Slurm's answer."""
        self.restore_load()
        report = self.ask(f"fix-{case['id']}", "filter", "--now", input=json.dumps(case))
        for fix in report.get("fixes", [])[:1]:
            fixed = case | {key: fix[key] for key in ("args", "script") if key in fix}
            yield "fix", fixed | {"was": case["args"]}, fix, self.fate(self.submit(fixed))
        as_written = report.get("as_written", report).get("verdict")
        if as_written in ("runs", "refused") or not (job := self.pending(case)):
            return
        why = self.ask(f"why-{case['id']}", "why", job, "--format=json")
        for update in (update for update in why.get("fixes", []) if update["commands"]):
            if job := job or self.pending(case):
                time.sleep(self.args.pause)
                yield "update", case | {"commands": update["commands"]}, update, self.updated(job, update)
            job = ""
        if job:
            self.cancel(job)

    def answer(self, case: Json) -> Json:
        """On the idle cluster, with the case's updates. `--switches` is left out: it delays a job by some minutes."""
        case = case | {"args": [word for word in case["args"] if not word.startswith("--switches=")]}
        if "commands" not in case:
            return self.fate(self.submit(case))
        job = self.submit(case, "--hold")
        return self.updated(job, {"commands": [*case["commands"], ["scontrol", "release", job]]})

    def limits(self, limits: Json) -> Iterator[Finding]:
        def held(args: list[str], partition: str, key: str) -> float:
            got = self.fate(self.submit({"args": args})).get("allocation", {})
            amount = (got.get("gres", {}) | got).get(key, 0) if got.get("partition") == partition else 0
            return float("inf") if amount is None else amount

        for partition in limits["partitions"]:
            for key, figure in figures(partition):
                args, most = figure["args"], figure["most"]
                yield "most", args, True, held(args, partition["partition"], key) >= (most or 1)
                if most is not None:
                    more = one_more(args, most)
                    yield "one-more", more, False, held(more, partition["partition"], key) > most

    def findings(self, cases: list[Json]) -> Iterator[Finding]:
        limits = self.ask("limits", "limits", "--format=json")
        followed = [advice for case in cases for advice in self.follow(case)]
        reservations = self.clear()
        for measure, case, advice, answer in followed:
            if answer["verdict"] == "blocked" and self.starts_when_idle(case, reservations):
                answer["verdict"] = "waits"
            yield measure, case, *promised(advice, answer, whole=":" not in case["args"])
        yield from self.limits(limits)


def inside(args: argparse.Namespace) -> int:
    if worker := os.fork():  # process 1 only reaps
        while (ended := os.wait())[0] != worker:
            pass
        return os.waitstatus_to_exitcode(ended[1])
    cluster = AdvisedCluster(args)
    cases = score.read_lines(cluster.dir / "cases.jsonl")
    try:
        cluster.start()
        for finding in cluster.findings(cases):
            print(json.dumps(finding), flush=True)
        return 0
    finally:
        shutil.rmtree(cluster.dir, ignore_errors=True)


def isolated(args: argparse.Namespace, site: Path) -> tuple[int, list[Finding]]:
    isolate = ["unshare", "--net", "--mount", "--uts", "--pid", "--kill-child", "--mount-proc"]
    command: list[Any] = [*isolate, sys.executable, Path(__file__).resolve(), Path(args.sfit).resolve(), args.release]
    command += [site.resolve(), f"--pause={args.pause}", *(["--save", args.save.resolve()] if args.save else [])]
    done = subprocess.run(command, stdout=subprocess.PIPE, cwd="/tmp", check=False)
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sfit")
    parser.add_argument("release", help="22.05, 24.11 or an installation prefix")
    parser.add_argument("sites", type=Path, nargs="+")
    parser.add_argument("--pause", type=float, default=0, help="how long the user takes to run an update")
    parser.add_argument("--need", nargs="*", default=[], help="exit 1 below these figures")
    parser.add_argument("--save", type=Path, help="a folder under /tmp for the snapshots")
    parser.add_argument("--labs", type=int, default=6, help="how many run at once")
    args = parser.parse_args()
    if os.getpid() == 1:
        return inside(args)
    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)
    right, total, failed = Counter[str](), Counter[str](), False
    with ThreadPoolExecutor(args.labs) as pool:
        results = pool.map(lambda site: isolated(args, site), args.sites)
        for site, (status, findings) in zip(args.sites, results, strict=True):
            for measure, tried, sfit, slurm in findings:
                total[measure] += 1
                right[measure] += sfit == slurm
                if sfit != slurm:
                    print(f"{site.name} {json.dumps(tried)}\n  {measure}: Slurm {slurm}, sfit {sfit}")
            print(f"{site.name}: {'the lab failed after ' if status else ''}{len(findings)} tries", flush=True)
            failed |= bool(status)
    return score.summarise(right, total, args.need) or int(failed)


if __name__ == "__main__":
    sys.exit(main())

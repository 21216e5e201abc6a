"""Times sfit beside `sbatch --test-only` in the lab, and on inputs of growing size. Prints Markdown tables."""

import argparse
import contextlib
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import inputs
import scaling
import sfit
import stopwatch
from lab import ROOT, Lab

from report import BASELINE, SFIT, median, ms, row, save, table

LARGE = ["--site", str(inputs.SITES / "large"), "--slurm", "24.11"]
RUNS = 300


@contextlib.contextmanager
def running(site: str, conf: str = "", files: dict[str, str] | None = None) -> Iterator[Lab]:
    lab = Lab(site, conf=conf, files=files)
    try:
        shutil.copy(stopwatch.__file__, lab.home)
        yield lab
    finally:
        lab.stop()


def side_by_side(lab: Lab, site: str, commands: dict[str, str]) -> dict[str, float]:
    """Each command's median time for the same requests."""
    requests = list(inputs.requests(site, RUNS))
    lines = {name: [[*line.split(), *args, "--wrap=true"] for args in requests] for name, line in commands.items()}
    lab.run("sfit check")  # fills the cache
    times: dict[str, float] = json.loads(lab.must("python3 stopwatch.py", input=json.dumps(lines)))
    return times


def check(lab: Lab, site: str, label: str, target: int) -> float:
    """Prints the rows of `sfit check`, and returns the time of `sbatch --test-only`."""
    sources = {"from slurm.conf": "sfit check --site site --slurm 24.11", "from the warm cache": "sfit check"}
    others = {"sbatch": "sbatch --test-only"}
    if BASELINE:
        shutil.copy(BASELINE, lab.home / "bin/baseline")
        others["baseline"] = "baseline check --site site --slurm 24.11"
    times = side_by_side(lab, site, others | sources)
    for source in sources:
        measured = f"{times['sbatch'] / times[source]:.1f} times: {ms(times[source])} against {ms(times['sbatch'])}"
        row(f"`sfit check`, {label}, {source}", f"{target} times faster", measured)
    if BASELINE:
        measured = f"{ms(times['from slurm.conf'])} against {ms(times['baseline'])}"
        row("the same from slurm.conf, beside the baseline", "no slower", measured)
    return times["sbatch"]


def in_the_path(lab: Lab, site: str, label: str) -> None:
    """Real submissions. sfit stops none, so that both do the same work."""
    times = side_by_side(lab, site, {"alone": "sbatch", "through": "sfit sbatch --stop=never"})
    added = times["through"] - times["alone"]
    row(f"`sfit sbatch`, {label}", "adds under 2 ms", f"adds {ms(added)} to {ms(times['alone'])}")
    lab.cancel_all()


def module(work: Path) -> None:
    """The controller's own CPU time in the module, which its job_submit.lua logs."""
    for file in (ROOT / "lua/sfit.lua", Path(os.environ["SFIT_MODULE"])):
        shutil.copy(file, work)
    script = (Path(__file__).parent / "job_submit.lua").read_text().replace("FOLDER", str(work))
    with running("large", "JobSubmitPlugins=lua\n", {"job_submit.lua": script}) as lab:
        lines = (shlex.join(["sbatch", "--test-only", *args, "--wrap=true"]) for args in inputs.requests("large", RUNS))
        lab.run("bash", input="\n".join(lines))
        log = (lab.etc / "slurmctld.log").read_text()
    assert "goes through unchanged" not in log, log[-2000:]
    spent = [float(seconds) for seconds in re.findall(r"spent (\S+)", log)]
    row("the controller module, adjusting, `large`", "under 0.1 ms a job", f"{ms(statistics.median(spent))} a job")


def streams(work: Path, sbatch: float, scale: int) -> None:
    count = 200_000 // scale
    large = save(work / "large.jsonl", inputs.json_lines("large", count))
    for label, options in (
        ("`sfit filter --no-adjust`, `large`", ["--no-adjust"]),
        ("`sfit filter` with rules, causes and fixes, `large`", []),
    ):
        rate = count / median("filter", *LARGE, *options, large)
        measured = f"{rate:,.0f} a second, {rate * sbatch:,.0f} times sbatch's rate"
        if BASELINE:
            before = count / median("filter", *LARGE, *options, large, program=BASELINE)
            measured = f"{rate / before:.2f} times: {measured}"
        row(label, "twice the baseline's rate", measured)
    scripted = save(work / "lua.jsonl", inputs.json_lines("lua-policy", count))
    rate = count / median("filter", "--no-adjust", "--site", str(inputs.SITES / "lua-policy"), scripted)
    row(
        "`sfit filter --no-adjust`, with the job_submit.lua of `lua-policy`", "50,000 a second", f"{rate:,.0f} a second"
    )


def python(scale: int) -> None:
    requests = list(inputs.requests("large", 20_000 // scale))
    with sfit.Checker(site=inputs.SITES / "large", slurm="24.11", program=SFIT) as checker:
        start = time.perf_counter()
        for args in requests:
            checker.check(args)
        middle = time.perf_counter()
        checker.check_many(requests)
        end = time.perf_counter()
    singly, together = (ms(taken / len(requests)) for taken in (middle - start, end - middle))
    row("`sfit.Checker` in Python, `large`", "under 1 ms a request", f"{singly} one by one, {together} in a list")


def replay(work: Path, scale: int) -> list[str]:
    """Prints its row, and returns its words."""
    changed = work / "changed"
    shutil.copytree(inputs.SITES / "large", changed)
    save(changed / "slurm.conf", (changed / "slurm.conf").read_text().replace("MaxMemPerCPU=4000", "MaxMemPerCPU=3500"))
    words, count = ["replay", *LARGE, "--new-site", str(changed)], 1_000_000 // scale
    taken = median(*words, save(work / "history.txt", inputs.history(count)), runs=1)
    row(f"`sfit replay` of {count:,} jobs", "20 s for a million", f"{taken:.1f} s")
    return words


def snapshot(folder: Path) -> None:
    save(folder / "jobs.txt", inputs.jobs((folder / "nodes.txt").read_text(), 50_000))
    taken = median("check", "--site", str(folder), "-n", "64", "--mem=8G")
    row("`sfit check` on a snapshot of 10,000 nodes and 50,000 jobs", "0.5 s", f"{taken:.2f} s")


def in_service(work: Path) -> None:
    site, count = ["--site", str(inputs.in_service(work / "in-service", 50_000))], 600
    first = median("check", *site, "-pwide", "-N8", "--exclusive", "--time=12:00:00")
    row("`sfit check` with a start time, 40,000 jobs running and 10,000 planned", "0.5 s", f"{first:.2f} s")
    taken = median("filter", *site, save(work / "waiting.jsonl", inputs.waiting_requests(count)))
    row("each further request there, in `sfit filter`", "5 ms", ms((taken - first) / count))


def unlike_nodes(work: Path) -> None:
    """The slowest of some wide requests, less the time that it takes to read the site."""
    sizes = (f"Sockets=2 CoresPerSocket={(16, 24, 32, 64)[n // 2500]} RealMemory={256000 + n}" for n in range(10_000))
    nodes = [f"NodeName=n{n} {size} Weight={n + 1}\n" for n, size in enumerate(sizes)]
    conf = save(work / "unlike.conf", [*nodes, "PartitionName=all Nodes=ALL Default=YES DefMemPerCPU=1000\n"])
    words = ["check", "--no-adjust", "--slurm", "24.11", "--site", conf]
    requests = ("-N 1000 -n 32000 -c 7", "-n 200000", "-N 5000 --ntasks-per-node=40", "-N 9000 --mem=250G")
    slowest = max(median(*words, *request.split()) for request in requests)
    row("one request on 10,000 idle nodes that all differ", "50 ms", ms(max(0, slowest - median(*words))))


def peak_megabytes(words: list[str], lines: Iterable[str]) -> float:
    """Read just before the input ends: what the system reports afterwards counts this process's memory too."""
    with subprocess.Popen([SFIT, *words], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as child:
        assert child.stdin
        child.stdin.writelines(lines)
        child.stdin.flush()
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())[0]) * 1024 / 1e6


def memory(replay_words: list[str], scale: int) -> None:
    counts = (100_000, 10_000_000 // scale)
    peaks = {
        "filter": [peak_megabytes(["filter", *LARGE], inputs.json_lines("large", count)) for count in counts],
        "replay": [peak_megabytes([*replay_words, "-"], inputs.history(count)) for count in counts],
    }
    for command, (few, many) in peaks.items():
        measured = f"{few:.0f} MB for {counts[0]:,}; {many:.0f} MB for {counts[1]:,}"
        row(f"memory of `sfit {command}`", "under 50 MB, and flat", measured)


def targets(work: Path, scale: int) -> None:
    table("Through", "Target", "Measured")
    with running("story-memory-per-cpu") as lab:
        check(lab, "story-memory-per-cpu", "small site", 4)
        in_the_path(lab, "story-memory-per-cpu", "small site")
    with running("large") as lab:
        sbatch = check(lab, "large", "`large`", 10)
        lab.must("sfit snapshot saved")
        shutil.copytree(lab.home / "saved", work / "snapshot")
        in_the_path(lab, "large", "`large`")
    module(work)
    streams(work, sbatch, scale)
    python(scale)
    unlike_nodes(work)
    snapshot(work / "snapshot")
    in_service(work)
    memory(replay(work, scale), scale)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["targets", "scaling"], help="one half")
    parser.add_argument("--quick", action="store_true", help="a tenth of the requests in the long streams")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="sfit-bench-") as work:
        if args.only != "scaling":
            targets(Path(work), 10 if args.quick else 1)
        if args.only != "targets":
            scaling.sites(Path(work))
            scaling.questions(Path(work))
            scaling.commands(Path(work))


if __name__ == "__main__":
    main()

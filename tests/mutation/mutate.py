#!/usr/bin/env python3
"""Measure how many edits of our own Lua `sfit diff` finds.

    mutate.py SFIT [--seed N] [--mutants N] [--only NAME...] [--jobs N] [--need PERCENT]

Each mutant has one token of a script changed. It changes behaviour if one of thousands of random requests
shows that (behaviour.py). A mutant that neither they nor `sfit diff` tell from its script is listed as `same`:
read those, since chance can miss too. Each script is also reworded, and must then show no difference.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from behaviour import Oracle, Subject
from edits import mutate, reword

ROOT = Path(__file__).resolve().parents[2]
SITES = ["lua-policy", "lua-accounts", "lua-edits", "lua-endings", "lua-view", "lua-fields"]
POLICIES = {
    "limit-interactive": "{ gpus = 2 }",
    "route-by-need": '{ gpu = "gpu", memory = "bigmem" }',
    "require-time": '{ except = { "long" } }',
    "cpu-gpu-ratio": "{}",
    "clamp-to-node": "{}",
}
KINDS = {(True, True): "found", (True, False): "MISSED", (False, True): "only diff", (False, False): "same"}


def subjects() -> list[Subject]:
    sites = [ROOT / "tests/conformance/sites" / name for name in SITES] + [ROOT / "docs/examples/site"]
    found = [Subject(site.name, (site / "job_submit.lua").read_text(), site, "--job-submit") for site in sites]
    client = ROOT / "tests/conformance/service/client-filter/snapshot-0"
    found.append(Subject("client-filter", (client / "cli_filter.lua").read_text(), client, "--cli-filter"))
    for name, settings in POLICIES.items():
        source = (ROOT / f"policies/{name}.lua").read_text().replace("settings = ...", f"settings = {settings}")
        found.append(Subject(name, source, "demo", "--policy"))
    return found


def differs(oracle: Oracle, edited: Path) -> bool:
    subject = oracle.subject
    today = ["--old-policy", str(oracle.original)] if subject.option == "--policy" else []
    command = [oracle.sfit, "diff", "--first", *subject.common(), *today, subject.option, str(edited)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    # 2 is a policy that fails as it loads, which nobody can overlook.
    return done.returncode == 1 or (done.returncode == 2 and edited.name in done.stderr)


def measure(sfit: str, seed: int, subject: Subject, count: int) -> Counter[str]:
    rng, tally, made = random.Random(f"{seed} {subject.name}"), Counter[str](), set[str]()
    with tempfile.TemporaryDirectory() as folder:
        oracle, edited = Oracle(sfit, subject, Path(folder)), Path(folder) / "mutated_.lua"
        edited.write_text(reword(subject.source))
        if witness := oracle.witness(edited):
            print(f"{subject.name}: rewording changes its behaviour, for {witness}", flush=True)
        if differs(oracle, edited):
            tally["alarm"] += 1
            print(f"{subject.name}: FALSE ALARM for the reworded script", flush=True)
        while len(made) < count:
            source, change = mutate(subject.source, rng)
            if change not in made:
                made.add(change)
                edited.write_text(source)
                witness = oracle.witness(edited)
                kind = KINDS[witness is not None, differs(oracle, edited)]
                tally[kind] += 1
                print(f"{subject.name}:{change}: {kind} {witness if kind == 'MISSED' else ''}", flush=True)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sfit")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mutants", type=int, default=200)
    parser.add_argument("--only", nargs="*", help="the names of some scripts")
    parser.add_argument("--jobs", type=int, default=2, help="how many scripts at once")
    parser.add_argument("--need", type=float, default=95, help="exit 1 below this share")
    args = parser.parse_args()
    chosen = [subject for subject in subjects() if not args.only or subject.name in args.only]
    counts = [len(range(index, args.mutants, len(chosen))) for index in range(len(chosen))]
    with ThreadPoolExecutor(args.jobs) as pool:
        tally = sum(pool.map(partial(measure, args.sfit, args.seed), chosen, counts), Counter[str]())
    alarms = tally.pop("alarm", 0)
    changing = tally["found"] + tally["MISSED"]
    share = 100 * tally["found"] / max(changing, 1)
    print(f"{tally.total()} mutants: sfit diff finds {tally['found']} of the {changing} that change behaviour ({share:.1f}%),")
    print(f"and {tally['only diff']} that the random requests miss; {tally['same']} seem to change nothing")
    print(f"{len(chosen)} reworded scripts: {alarms} false alarms")
    return int(share < args.need or alarms > 0)


if __name__ == "__main__":
    sys.exit(main())

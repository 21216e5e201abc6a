#!/usr/bin/env python3
"""Rewrite what .cargo/rustc-wrapper builds by: the profile for this version of rustc, and start-up.ld.

Run it before a release. It needs valgrind, and `rustup component add llvm-tools`.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/live"))

import inputs  # noqa: E402

SFIT = ROOT / "target/release/sfit"
Words = list[str | Path]
CHECKS: list[Words] = [
    ["check", "--site", inputs.SITES / site, "--idle", *request.split()]
    for site in ("story-memory-per-cpu", "generated-00", "busy/snapshot-24.11")
    for request in ("-n4 --mem=8G -t10 --wrap=true", "-n64 --mem=8G", "-pgpu --gpus=1 --mem=900G", "-N2 --gres=gpu:1")
]
HEAD = """\
/* Puts the functions that a check runs side by side, since a page costs more to map than to run.
   Written by tests/bench/train.py. A line that no longer matches does no harm. */
SECTIONS { .text.start : {
"""


def output(*words: str) -> str:
    return subprocess.run(words, cwd=ROOT, capture_output=True, text=True, check=True).stdout.strip()


def build(flags: str) -> None:
    output("cargo", "clean", "--release", "--package", "sfit")
    environment = os.environ | {"SFIT_RUSTFLAGS": flags}
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, env=environment, check=True)


def training(work: Path) -> Iterator[Words]:
    """Work of every kind, but not the streams that the benchmark times."""
    requests = work / "requests.jsonl"
    for cases in sorted(inputs.SITES.glob("*/cases.jsonl")):
        site = cases.parent
        if site.name != "large":
            is_ordinary = site.name.startswith(("generated", "story-memory-per-cpu"))
            recorded = cases.read_text() * (10 if site.name.startswith(("steps", "scripts")) else 1)
            requests.write_text("".join(inputs.json_lines(site.name, 3000)) if is_ordinary else recorded)
            for release in ("22.05", "24.11", "26.05"):
                source = next(site.glob(f"snapshot-{release}"), site)
                for options in ([], ["--no-adjust"], ["--no-adjust"]):
                    yield ["filter", "--site", source, "--slurm", release, "--user", "alice", *options, requests]
    yield from CHECKS * 20
    busy = inputs.unlike_backlog(inputs.in_service(work / "busy", 20_000))
    wide = inputs.site(work / "wide", nodes=20_000, classes=300, partitions=20, associations=20_000)
    requests.write_text("".join(inputs.plain_requests(1000)))
    (script := work / "job.sh").write_text(inputs.script(0, 300))
    (history := work / "past.txt").write_text("".join(inputs.history(30_000)))
    for site, user in ((busy, "bob"), (wide, "user7")):
        commands: list[Words] = [["why"], ["limits"], ["doctor"], ["check", script], ["filter", requests]]
        yield from ([*command, "--site", site, "--user", user] for command in commands)
    yield ["replay", "--site", wide, "--policy", "cpu-gpu-ratio", history]


def write_profile(work: Path) -> None:
    for old in (ROOT / ".cargo").glob("*.profdata"):
        old.unlink()
    build(f"-C profile-generate={work}")
    for words in training(work):
        subprocess.run([SFIT, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
    merger = Path(output("rustc", "--print", "target-libdir")).parent / "bin/llvm-profdata"
    profile = ROOT / ".cargo" / f"{output('rustc', '--version').split()[1]}-{os.uname().machine}.profdata"
    # `--sparse` leaves out what never ran, which is then compiled as usual and not for size.
    subprocess.run([merger, "merge", "--sparse", "-o", profile, *work.glob("*.profraw")], check=True)


def functions(check: Words) -> set[str]:
    """The symbols of those that it runs."""
    with tempfile.NamedTemporaryFile("r") as profile:
        valgrind = ["valgrind", "--tool=callgrind", "--demangle=no", f"--callgrind-out-file={profile.name}"]
        subprocess.run([*valgrind, SFIT, *check], capture_output=True, check=False)
        return set(re.findall(r"^c?fn=\(\d+\) (_(?:ZN|R)[^'\n]+)", profile.read(), re.MULTILINE))


def pattern(symbol: str) -> str:
    """With `*` for the parts that change from one rustc to the next."""
    return re.sub(r"(?<=17h)[0-9a-f]{16}E.*|(?<=Cs)[0-9A-Za-z]{9,11}_|(?<=\w)\.\d+$", "*", symbol)


def write_start_up() -> None:
    build("-C strip=none")
    run: set[str] = set().union(*map(functions, CHECKS))
    # A pattern for one form of a generic function would bring all the others along.
    too_wide = set(map(pattern, set(output("nm", "--format=just-symbols", str(SFIT)).split()) - run))
    names = {re.sub(r"\.\d+$", "", each) + "*" if pattern(each) in too_wide else pattern(each) for each in run}
    # Not `.text.split.`, which has the parts of them that never run.
    lines = "".join(f"*(.text.{name} .text.[hu]*.{name})\n" for name in sorted(names))
    (ROOT / ".cargo/start-up.ld").write_text(f"{HEAD}{lines}}} }} INSERT BEFORE .text;\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        write_profile(Path(work))
    write_start_up()
    # cargo does not see that the flags or the script have changed.
    output("cargo", "clean", "--release", "--package", "sfit")


if __name__ == "__main__":
    main()

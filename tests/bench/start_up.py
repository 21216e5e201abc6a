#!/usr/bin/env python3
"""Rewrite .cargo/start-up.ld, the list of the functions that a check runs. Needs valgrind."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SITES = ROOT / "tests/conformance/sites"
CHECKS: list[list[str | Path]] = [
    ["--site", SITES / site, "--idle", *request.split()]
    for site in ("story-memory-per-cpu", "large", "busy/snapshot-24.11")
    for request in ("-n4 --mem=8G -t10 --wrap=true", "-n64 --mem=8G", "-pgpu --gpus=1 --mem=900G", "-N2 --gres=gpu:1")
]
HEAD = """\
/* Puts the functions that a check runs side by side, since a page costs more to map than to run.
   Written by tests/bench/start_up.py. A line that no longer matches does no harm. */
SECTIONS { .text.start : {
"""


def functions(sfit: str, check: list[str | Path]) -> set[str]:
    """Their symbols, with `*` for the parts that change from build to build."""
    with tempfile.NamedTemporaryFile("r") as profile:
        valgrind = ["valgrind", "--tool=callgrind", "--demangle=no", f"--callgrind-out-file={profile.name}"]
        subprocess.run([*valgrind, sfit, "check", *check], capture_output=True, check=False)
        symbols = re.findall(r"^c?fn=\(\d+\) (_(?:ZN|R)[^'\n]+)", profile.read(), re.MULTILINE)
    return {re.sub(r"(?<=17h)[0-9a-f]{16}E.*|(?<=Cs)[0-9A-Za-z]{9,11}_|(?<=\w)\.\d+$", "*", each) for each in symbols}


def main() -> None:
    if len(sys.argv) > 1:
        sfit = sys.argv[1]
    else:
        with_symbols = os.environ | {"CARGO_PROFILE_RELEASE_STRIP": "false"}
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, env=with_symbols, check=True)
        sfit = str(ROOT / "target/release/sfit")
    found = sorted(set().union(*(functions(sfit, check) for check in CHECKS)))
    lines = "".join(f"*(.text*.{symbol})\n" for symbol in found)
    (ROOT / ".cargo/start-up.ld").write_text(f"{HEAD}{lines}}} }} INSERT BEFORE .text;\n")


if __name__ == "__main__":
    main()

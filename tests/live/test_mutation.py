"""A small run of the measure in tests/mutation. It needs no controller."""

import subprocess
import sys

from lab import ROOT


def test_diff_finds_mutants_of_the_example_script_and_passes_its_rewording():
    tool = [sys.executable, ROOT / "tests/mutation/mutate.py", ROOT / "target/debug/sfit"]
    done = subprocess.run([*tool, "--only", "site", "--mutants", "6"], stdout=subprocess.PIPE, text=True, check=False)
    assert "(100.0%)" in done.stdout
    assert done.returncode == 0

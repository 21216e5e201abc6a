"""The package in python/, with the debug build on PATH: `cargo build && pytest tests/python`. `SFIT` names another."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest
import sfit

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def surroundings(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    program = Path(os.environ.get("SFIT", ROOT / "target/debug/sfit")).resolve(strict=True)
    for name in [name for name in os.environ if name.startswith(("SFIT_", "SBATCH_", "SLURM_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{program.parent}:/usr/bin:/bin")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def checker() -> Iterator[sfit.Checker]:
    with sfit.Checker(site="demo") as checker:
        yield checker

"""What the benchmark's tables are made with."""

import os
import statistics
from collections.abc import Iterable
from pathlib import Path

import stopwatch

SFIT = os.environ["SFIT"]
#: Another build, to time beside it.
BASELINE = os.environ.get("SFIT_BASELINE")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{2 if seconds < 0.1 else 0}f} ms"


def save(path: Path, lines: Iterable[str]) -> str:
    with path.open("w") as file:
        file.writelines(lines)
    return str(path)


def median(*words: str, runs: int = 3, program: str = SFIT) -> float:
    return statistics.median(stopwatch.seconds([program, *words]) for _ in range(runs))

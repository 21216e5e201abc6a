#!/usr/bin/env python3
"""Store each answer once where releases agree.

    fold.py SITE...

The answers of 22.05, 24.11 and 26.05 stay whole. Every other answers-RELEASE.jsonl is moved into
differences.jsonl: one line names the release that it is most like, and one follows for each case
in which it differs. `shown` is not compared. Unfold a site before you change its cases or
record one of the whole releases again.
"""

import argparse
import json
from pathlib import Path

from score import DIFFERENCES, Json, recordings

WHOLE = ("22.05", "24.11", "24.11.5", "26.05")


def differing(answers: list[Json], others: list[Json]) -> list[int]:
    pairs = enumerate(zip(answers, others, strict=True))
    return [case for case, (one, other) in pairs if one | {"shown": None} != other | {"shown": None}]


def write(path: Path, lines: list[Json]) -> None:
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def unfold(site: Path) -> dict[str, list[Json]]:
    """Give every release a file. One that has a file already is the newer recording."""
    for release, answers in recordings(site).items():
        if not (site / f"answers-{release}.jsonl").exists():
            write(site / f"answers-{release}.jsonl", answers)
    (site / DIFFERENCES).unlink(missing_ok=True)
    return recordings(site)


def fold(site: Path) -> None:
    found = unfold(site)
    stored = [release for release in WHOLE if release in found] or list(found)[:1]
    lines: list[Json] = []
    for release in [release for release in found if release not in stored]:
        cases, like = min(((differing(found[release], found[other]), other) for other in stored), key=lambda it: len(it[0]))
        lines.append({"release": release, "like": like})
        lines += [{"release": release, "case": case, "answer": found[release][case]} for case in cases]
        stored.append(release)
    if lines:
        write(site / DIFFERENCES, lines)
    for line in lines:
        (site / f"answers-{line['release']}.jsonl").unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sites", type=Path, nargs="+")
    parser.add_argument("--unfold", action="store_true", help="give every release a file of its own again")
    args = parser.parse_args()
    for site in args.sites:
        (unfold if args.unfold else fold)(site)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Score `sbatch --test-only` against what the same controller really did.

    baseline.py SITE... [--release 24.11]

    verdict  it accepts the requests that start or wait, and only those
    cpus     of the requests that start, those whose CPU count it gave
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from score import recordings, summarise


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sites", type=Path, nargs="+")
    parser.add_argument("--release", default="*")
    args = parser.parse_args()
    right, total = Counter[str](), Counter[str]()
    for answers in (answers for site in args.sites for answers in recordings(site, args.release).values()):
        for answer in answers:
            claimed = answer["test_only"]
            total["verdict"] += 1
            right["verdict"] += claimed["accepted"] == (answer["verdict"] in ("runs", "waits"))
            if answer["verdict"] == "runs":
                total["cpus"] += 1
                right["cpus"] += claimed["cpus"] == answer["allocation"]["cpus"]
    return summarise(right, total, [])


if __name__ == "__main__":
    sys.exit(main())

"""Times whole processes. As a program, it reads {name: [argv, ...]} and prints each name's median in seconds."""

import json
import os
import shutil
import statistics
import sys
import time
from collections.abc import Mapping, Sequence

SILENCE = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
ENVIRONMENT = dict(os.environ)


def seconds(argv: Sequence[str]) -> float:
    program = shutil.which(argv[0]) or argv[0]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(program, list(argv), ENVIRONMENT, file_actions=SILENCE), 0)
    taken = time.perf_counter() - start
    # A verdict is 0, 1 or 3. The time of a command that could not do its job would mean nothing.
    if os.waitstatus_to_exitcode(status) not in (0, 1, 3):
        sys.exit(f"this failed: {' '.join(argv)}")
    return taken


def medians(commands: Mapping[str, Sequence[Sequence[str]]]) -> dict[str, float]:
    """The commands take turns, so that whatever else the machine does falls on all alike."""
    rounds = [[seconds(argv) for argv in each] for each in zip(*commands.values(), strict=True)]
    return dict(zip(commands, map(statistics.median, zip(*rounds, strict=True)), strict=True))


if __name__ == "__main__":
    print(json.dumps(medians(json.load(sys.stdin))))

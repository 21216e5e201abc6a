"""Times each command on an input, and on one ten times as large."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import inputs

from report import median, ms, row, save, table

LARGE = ["--site", str(inputs.SITES / "large")]


def sites(work: Path) -> None:
    requests = save(work / "plain.jsonl", inputs.plain_requests(1000))
    commands = {
        "`check`, adjusted": ["check", "--user", "user7", "-n", "200", "--mem=20G"],
        "`check`, refused": ["check", "--user", "user7", "-n", "4", "--mem=9T"],
        "`filter`, 1,000": ["filter", requests],
        "`doctor`": ["doctor"],
        "`limits`": ["limits", "--user", "user7"],
    }
    table("Site", *commands)
    for what, most in {"nodes": 100_000, "classes": 2000, "partitions": 500, "associations": 50_000}.items():
        for count in (most // 10, most):
            site = str(inputs.site(work / f"{what}-{count}", **{what: count}))
            row(f"{count:,} {what}", *(ms(median("--site", site, *words)) for words in commands.values()))
    site = str(inputs.site(work / "all", 100_000, 2000, 500, 50_000))
    row("the most of all four", *(ms(median("--site", site, *words)) for words in commands.values()))


def questions(work: Path) -> None:
    """What a researcher asks, on a small cluster in service and on a large one."""
    (work / "scripts").mkdir()
    for number in range(100):
        save(work / f"scripts/{number}.sh", [inputs.script(number, 3).replace("=batch", "=wide").replace("=bigmem", "=wide")])
    sites = [inputs.unlike_backlog(inputs.in_service(work / f"asked-{count}", count)) for count in (100, 50_000)]
    asked = {
        "`check srun --pty`": ["check", "srun", "-pwide", "--pty", "bash"],
        "`check salloc`": ["check", "salloc", "-pwide", "-n64"],
        "`why` with no id": ["why"],
        "`limits`": ["limits"],
        "`lint` of a folder of 100 scripts": ["lint", str(work / "scripts")],
    }
    table("Question", "20 nodes, 100 jobs", "10,000 nodes, 50,000 jobs")
    for name, words in asked.items():
        row(name, *(ms(median("--site", str(site), "--user", "bob", *words)) for site in sites))


def commands(work: Path) -> None:
    def lint(count: int) -> list[str]:
        return ["lint", *LARGE, *(save(work / f"{n}.sh", [inputs.script(n, 3)]) for n in range(count))]

    def long_script(count: int) -> list[str]:
        return ["check", *LARGE, save(work / "long.sh", [inputs.script(0, count)])]

    def scripts(count: int, *options: str) -> list[str]:
        lines = (json.dumps({"script": inputs.script(n, 3)}) + "\n" for n in range(count))
        return ["filter", *LARGE, *options, save(work / "scripts.jsonl", lines)]

    def bodies(count: int) -> list[str]:
        return ["filter", *LARGE, save(work / "bodies.jsonl", inputs.bodies(count))]

    def tests(count: int) -> list[str]:
        return ["test", save(work / "many_test.lua", inputs.policy_tests(count))]

    def replay(count: int) -> list[str]:
        return ["replay", *LARGE, "--policy", "cpu-gpu-ratio", save(work / "past.txt", inputs.history(count))]

    def queue(count: int, *words: str) -> list[str]:
        shutil.rmtree(work / "queue", ignore_errors=True)
        return [*words, "--site", str(inputs.snapshot(work / "queue", count))]

    def backlog(count: int) -> list[str]:
        words = queue(count, "why", "--user", "bob")
        inputs.unlike_backlog(work / "queue")
        return words

    def accounts(count: int, *request: str) -> list[str]:
        shutil.rmtree(work / "accounts", ignore_errors=True)
        return ["check", "--site", str(inputs.many_accounts(work / "accounts", count)), "--user", "user7", *request]

    def licenses(count: int, *request: str) -> list[str]:
        shutil.rmtree(work / "licenses", ignore_errors=True)
        return ["check", *request, *inputs.many_licenses(work / "licenses", count)]

    cases: dict[str, tuple[int, Callable[[int], list[str]]]] = {
        "`lint`, scripts": (100, lint),
        "`check`, `srun` lines in a script": (100, long_script),
        "`filter`, scripts with three steps": (5000, scripts),
        "the same with `cheapest-partition`": (5000, lambda count: scripts(count, "--policy", "cheapest-partition")),
        "`filter`, slurmrestd's bodies": (5000, bodies),
        "`test`, tests": (100, tests),
        "`replay` with a policy, jobs": (10_000, replay),
        "`check`, jobs in a snapshot": (5000, lambda count: queue(count, "check", "-n", "64")),
        "`why`, the last of those jobs": (5000, lambda count: queue(count, "why", str(count))),
        "`why` with no id, among those jobs": (5000, lambda count: queue(count, "why", "--user", "bob")),
        "the same, where they all differ": (5000, backlog),
        "`check srun`, jobs in a snapshot": (5000, lambda count: [*queue(count, "check"), "srun", "--pty", "bash"]),
        "`check salloc`, jobs in a snapshot": (5000, lambda count: [*queue(count, "check"), "salloc", "-n", "64"]),
        "`check`, blocked, a user's accounts with 100 QOS each": (100, lambda count: accounts(count, "-n", "64")),
        "the same, with a misspelt account": (100, lambda count: accounts(count, "-A", "acount1")),
        "`check`, licences that a job asks for": (5000, licenses),
        "the same, refused": (5000, lambda count: licenses(count, "--mem=9T")),
        "`doctor`, jobs in a snapshot": (5000, lambda count: queue(count, "doctor")),
    }
    table("Command and input", "Count", "Time", "With ten times as many")
    for name, (count, words) in cases.items():
        row(name, f"{count:,}", *(ms(median(*words(size))) for size in (count, 10 * count)))

"""What a script does with many random requests. None of this uses the search or the comparison of `sfit diff`."""

import json
import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edits import tokens

Json = dict[str, Any]
REQUESTS, UPDATES = 4000, 300
# Where each value comes from: a kind of number, the script's strings, the site's partitions, or the choices given.
OPTIONS = [
    ("--partition={partition}", 50), ("--time={minutes}", 60), ("--time=UNLIMITED", 3), ("--nodes={count}", 25),
    ("--nodes=1-{count}", 4), ("--ntasks={count}", 25), ("--ntasks-per-node={count}", 12), ("--cpus-per-task={count}", 35),
    ("--mem={mib}|--mem={mib}|--mem-per-cpu={mib}|--mem-per-gpu={mib}", 55), ("--exclusive|--oversubscribe", 15),
    ("--gres=gpu:{count}|--gres=gpu|--gres=gpu:a100:1|--gpus={count}|--gpus=1|--gpus-per-node={count}", 35),
    ("--gpus-per-task=1 --ntasks=2|--gpus-per-socket=1 --sockets-per-node=1", 6), ("--account={text}", 15),
    ("--qos={text}", 8), ("--comment={text}", 40), ("--job-name={text}", 30), ("--constraint={text}", 2),
    ("--hold|--nice=5|--no-requeue|--array=1-3|--time-min=5|--mincpus=3|--tmp=5|--mail-type=END|--contiguous", 15),
]  # fmt: skip
CHANGES = ["TimeLimit={minutes}", "QOS={text}", "Partition={partition}", "NumNodes={count}", "Account={text}", "hold"]
WITHOUT_BUILT_IN = """
for name in ("cpus-for-memory mem-per-cpu cpus-per-gpu tasks-per-node partition-list"):gmatch("%S+") do
  sfit.disable(name)
end"""
UPDATE_TEST = """
test("updates", function()
  local lines = {}
  for _, case in ipairs({ %s }) do
    local ok, got = pcall(modify, case[1], case[2], { user = case[3], command = case[4], allow_errors = true })
    lines[#lines + 1] = "@" .. (ok and got.verdict .. tostring(got.error) .. table.concat(got.messages) or "no job")
  end
  error("\\n" .. table.concat(lines, "\\n"), 0)
end)"""


@dataclass
class Subject:
    """A script of ours, and the site that it runs on."""

    name: str
    source: str
    site: Path | str
    option: str

    def common(self) -> list[str]:
        return ["--site", str(self.site), "--slurm", "24.11", "--user", "alice", "--idle"]


class Oracle:
    """Tells whether a mutant treats any request otherwise than its subject does."""

    def __init__(self, sfit: str, subject: Subject, folder: Path):
        self.sfit, self.subject, self.folder = sfit, subject, folder
        self.rng = random.Random(subject.name)
        words = [token[0] for token in tokens(subject.source)]
        self.numbers = sorted({int(word) for word in words if word.isdigit()} | {1})
        keys = {word for word, after in zip(words, words[1:], strict=False) if after == "="}
        self.texts = sorted({word[1:-1] for word in words if re.fullmatch(r'"[\w-]+"', word)} | keys | {"other"})
        limits = self.run("limits", "--format", "json", *subject.common())
        self.partitions = sorted(set(re.findall(r'"partition":"([^"]+)"', limits))) or ["none"]
        self.requests = [self.request() for _ in range(REQUESTS)] + self.recorded()
        self.updates = [self.update() for _ in range(UPDATES)] if re.search(r"job_rec\.|updates", subject.source) else []
        (folder / "plain.lua").write_text(WITHOUT_BUILT_IN)
        (folder / "updates_test.lua").write_text(UPDATE_TEST % ", ".join("{" + json.dumps(it)[1:-1] + "}" for it in self.updates))
        self.original = folder / "original.lua"
        self.original.write_text(subject.source)
        self.lines, self.verdicts = self.answers(self.original), self.update_answers(self.original)
        if len(self.lines) != len(self.requests) or len(self.verdicts) != len(self.updates):
            raise RuntimeError(f"{subject.name} does not run")

    def run(self, *words: str, text: str = "") -> str:
        return subprocess.run([self.sfit, *words], input=text, capture_output=True, text=True, check=False).stdout

    def fill(self, template: str) -> str:
        rng = self.rng

        def near(usual: list[int]) -> int:
            own = rng.choice(self.numbers) * rng.choice([1, 1, 1, 2, 60, rng.choice(self.numbers)])
            return max(0, rng.choice([own, rng.choice(usual)]) + rng.choice([-1, 0, 0, 1]))

        listed = ",".join(rng.sample(self.partitions, min(len(self.partitions), rng.choice([1, 1, 1, 1, 2]))))
        return template.format(
            partition=listed,
            text=rng.choice(self.texts),
            minutes=near([10, 60, 240, 1440, 2880, 10080, 14400]),
            mib=near([1000, 4096, 64000, 128000, 185856, 256000, 371712, 900000, 4000000]),
            count=max(1, near([2, 2, 3, 4, 8, 16, 20, 24, 32, 40, 48, 56, 100]) % 130),
        )

    def request(self) -> Json:
        share = self.rng.choice([0.4, 1])
        chosen = [self.rng.choice(it.split("|")) for it, percent in OPTIONS if self.rng.random() * 100 < percent * share]
        command = self.rng.choice(["sbatch", "sbatch", "salloc"])
        user = {"user": "root", "uid": 0} if self.rng.random() < 0.05 else {"user": "alice", "uid": 2001}
        return {"command": command, "args": " ".join(map(self.fill, chosen)).split()} | user

    def recorded(self) -> list[Json]:
        """The requests that were written for the script, to reach what chance would not."""
        cases = Path(self.subject.site) / "cases.jsonl"
        return [json.loads(line) for line in cases.read_text().splitlines()] if cases.exists() else []

    def update(self) -> list[str]:
        user, command = self.rng.choice(["alice", "alice", "root"]), self.rng.choice(["sbatch", "salloc"])
        return [self.fill("--time={minutes}"), self.fill(self.rng.choice(CHANGES)), user, command]

    def options(self, file: Path) -> list[str]:
        is_policy = self.subject.option == "--policy"
        others = ["--policy", str(self.folder / "plain.lua")] if is_policy else ["--no-adjust"]
        return [*self.subject.common(), self.subject.option, str(file), *others]

    def answers(self, file: Path) -> list[str]:
        text = "".join(json.dumps(request) + "\n" for request in self.requests)
        return self.run("filter", *self.options(file), text=text).replace(file.name, "").splitlines()

    def update_answers(self, file: Path) -> list[str]:
        options = [word for word in self.options(file) if word != "--no-adjust"]
        shown = self.run("test", str(self.folder / "updates_test.lua"), *options) if self.updates else ""
        return re.findall(r"^ *@.*", shown, re.MULTILINE)

    def witness(self, mutant: Path) -> str | None:
        """A request that the mutant treats otherwise."""
        lines = self.answers(mutant)
        if len(lines) != len(self.lines):
            return "any request"
        for request, old, new in zip(self.requests, self.lines, lines, strict=True):
            if old != new and behaviour(json.loads(old)) != behaviour(json.loads(new)):
                return json.dumps(request)
        changed = zip(self.updates, self.verdicts, self.update_answers(mutant), strict=False)
        return next((f"update {update}" for update, old, new in changed if old != new), None)


def behaviour(report: Json) -> list[Any]:
    """What becomes of the job, and what its user is told. The controller's log is no part of it."""
    edits = report.get("job_submit", {}).get("edits", [])
    first, last = ({edit["field"]: edit.get(key) for edit in order} for key, order in (("from", edits[::-1]), ("to", edits)))
    fields = {field: value for field, value in last.items() if value != first[field]}
    said = [it["message"] for it in report.get("diagnostics", []) if it["code"].startswith("policy")]
    job = [fields, report.get("args"), [it["why"] for it in report.get("adjustments", [])]]
    fate = [report.get(key) for key in ("verdict", "error", "allocation", "messages")]
    return [*fate, said, report.get("verdict") != "refused" and job]

"""Makes each target's first inputs and its dictionary, from the tests' data and the words in the source."""

import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SITES = ROOT / "tests/conformance/sites"
SERVICE = ROOT / "tests/conformance/service"
SEEDS = 300

# Where each target's keywords are.
SOURCES = {
    "hostlist": ["slurm/hostlist*"],
    "feature": ["slurm/feature*"],
    "values": ["slurm", "request", "model/extra.rs"],
    "words": ["request"],
    "script": ["request"],
    "json": ["request"],
    "steps": ["steps"],
    "slurm_conf": ["site/read"],
    "gres_conf": ["site/read/gres*"],
    "sacctmgr": ["site/accounting"],
    "snapshot": ["site/read/snapshot"],
    "sacct": ["replay"],
    "lua": ["sandbox", "doctor/misuse.rs", "explore"],
    "topology": ["site/read/topology.rs"],
    "jobs": ["site/read/snapshot"],
    "service": ["site/read/snapshot", "site/read/helpers.rs", "site/accounting/spent.rs"],
    "cli_filter": ["request"],
    "test_only": ["predict/dry_run.rs", "slurm/error.rs"],
}
EDGES = [str(2**bits + step) for bits in (15, 16, 20, 31, 32, 63, 64) for step in (-3, -2, -1, 0)]
ODD_TEXT = ["\x1b[2J", "\u009b", "é", "\u00a0", "\u2013", "\ufeff", "\r\n", "1e308", "nan"]


def texts(pattern: str) -> list[str]:
    return [path.read_text() for path in sorted(ROOT.glob(pattern))]


def of_sites(name: str) -> list[str]:
    return [path.read_text() for path in sorted(SITES.rglob(name))]


def literals(*places: str) -> list[str]:
    """The strings in these parts of the source, unit tests included."""
    found = [path for place in places for path in (ROOT / "src").glob(place)]
    files = [file for path in found for file in ([path] if path.is_file() else path.rglob("*.rs"))]
    quoted = {text for file in files for text in re.findall(r'"((?:[^"\\\n]|\\.)+)"', file.read_text())}
    return sorted(text.replace("\\n", "\n").replace('\\"', '"') for text in quoted)


def snapshots() -> Iterator[str]:
    """Small ones, each with a few of a recorded snapshot's nodes and jobs."""
    for folder in sorted(SITES.glob("*/snapshot*")):
        for _ in range(3):
            files = {path.name: path.read_text() for path in sorted(folder.iterdir())}
            for name in files.keys() & {"nodes.txt", "jobs.txt", "partitions.txt"}:
                records = re.split(r"(?m)^(?=NodeName=|JobId=|PartitionName=)", files[name])[1:]
                files[name] = "".join(records[:2] + random.sample(records[2:], min(1, len(records[2:]))))
            wanted = r"(?m)^(?:Select|Gres|Enforce|AccountingStorage[ET]|\w+MemPer|Priority[TF]|Sched|SLURM_V).*\n"
            files["config.txt"] = "".join(re.findall(wanted, files["config.txt"]))
            yield "\f".join(f"{name}\n{text}" for name, text in files.items())


def in_service(name: str, *texts: str) -> Iterator[str]:
    """Each recorded file of that name, and each of these texts, for the snapshot that it belongs to."""
    for path in sorted(SERVICE.glob(f"*/snapshot-0/{name}")):
        records = path.read_text().split("\n\n")
        for at in range(len(records)):
            yield f"{path.parts[-3]}\f{name}\n" + "\n\n".join(records[at : at + 2])
    yield from (f"{site}\f{name}\n{text}" for site in ("tree", "blocks") for text in texts)


def topologies() -> Iterator[str]:
    wiring = "[{0}: a, nodes: 'cn[01-04]'}}, {0}: b, nodes: 'cn[05-08],ga[01-04]'}}"
    tree = wiring.format("{switch") + ", {switch: top, children: 'a,b'}]"
    entry = "- topology: a\n  cluster_default: true\n  "
    yield from in_service("topology.txt")
    yield from in_service("topology.conf", *(text.replace("=n[", "=cn[") for text in of_sites("topology.conf")))
    yield from in_service(
        "topology.yaml",
        f"{entry}tree:\n    switches: {tree}\n",
        f"{entry}block:\n    block_sizes: [4, 8]\n    blocks: {wiring.format('{block')}]\n",
        f"%YAML 1.1\n---\n{entry}flat: true\n",
    )


def small_files() -> Iterator[str]:
    for name in ("reservations.txt", "shares.txt", "assoc_mgr.txt", "id.txt"):
        yield from in_service(name)
    yield from in_service("federation.txt", "Federation: all\nSelf: lab\nSibling: far\n")
    helpers = "Feature=a,b Helper=/x\nNodeName=cn[01-02] Feature=c Helper=/x\nMutuallyExclusive=a,b\n"
    yield from in_service("helpers.conf", helpers)
    yield from in_service("sbatch-help.txt", "Options provided by plugins:\n      --image=NAME  Use it.\n      --x11=[a]\n")


def histories() -> Iterator[str]:
    heading, *rows = texts("tests/cli/history/jobs.txt")[0].splitlines(keepends=True)
    for at in range(len(rows)):
        yield heading + "".join(rows[at : at + 2])
    yield heading + "".join(rows[:4]) + "\f" + texts("tests/cli/history/scripts.txt")[0][:600]
    for row, state in zip(rows, ["OUT_OF_MEMORY", "TIMEOUT", "COMPLETED"] * 3, strict=False):
        yield f"{heading}{row}\f{row.split('|')[0]}|{state}|01:02.500|cpu=00:01:02,mem=1.5G\n"


def bodies() -> Iterator[str]:
    keys = [word for word in literals("request/body") if re.fullmatch("[a-z_]+", word)]
    values = [2, "2", "gres/gpu:1", True, ["user"], {"set": True, "number": 9000}, {"infinite": True}]
    for key in keys:
        for value in random.sample(values, 3):
            yield json.dumps({"job": {"tasks": 2, "environment": ["A=1"], key: value}, "script": "#!/bin/sh\n"})
    yield json.dumps([{"jobs": [{"tasks": 2}, {"nodes": "1-2"}]}, {"args": ["-n2"]}], indent=1)


def seeds() -> dict[str, list[str]]:
    cases: list[Any] = [json.loads(line) for text in of_sites("cases.jsonl") for line in text.splitlines()]
    words = [word for case in cases for word in case.get("args", [])]
    long_options = [word for word in words if word.startswith("--")]
    scripts = [case["script"] for case in cases if "script" in case]
    tables = [path.parent for path in sorted(SITES.rglob("qos.txt"))]
    lua = texts("lua/**/*.lua") + texts("policies/*.lua") + of_sites("*.lua")
    directives = [text for text in literals("request") if text.startswith("#")]
    return {
        "hostlist": re.findall(r"(?:NodeName|Nodes)=(\S+)", "".join(of_sites("slurm.conf"))),
        "feature": [word.partition("=")[2] for word in words if word.startswith(("--constraint", "--prefer"))],
        "values": [word.partition("=")[2] for word in words] + literals("slurm", "model/extra.rs"),
        "words": [
            "\n".join([f"{name}={value}" for name, value in case.get("env", {}).items()] + case.get("args", []))
            for case in cases
        ],
        "script": [text for text in scripts if "srun" not in text] + [f"#!/bin/sh\n{text}\n" for text in directives],
        "json": [json.dumps(case) for case in random.sample(cases, SEEDS)] + list(bodies()),
        "steps": [text for text in scripts + literals("steps") if "srun" in text],
        "slurm_conf": of_sites("slurm.conf"),
        "gres_conf": of_sites("gres.conf"),
        "sacctmgr": [
            "\f".join((folder / f"{name}.txt").read_text() for name in ("qos", "assoc", "users")) for folder in tables
        ],
        "snapshot": [*snapshots(), "0\nnodes.txt 11\nNodeName=é\nid.txt 5\nuid=1"],
        "sacct": list(histories()),
        "topology": list(topologies()),
        "jobs": list(in_service("jobs.txt")),
        "service": list(small_files()),
        "cli_filter": [
            "\n".join([*case.get("args", []), *(word[2:] for word in random.sample(long_options, 3))]) for case in cases
        ],
        "test_only": [
            "sbatch: lua: moved\nsbatch: Job 7 to start at 2027-01-01T10:00:00 using 2 processors on nodes n1 in partition gpu\n",
            *(f"sbatch: error: QOSMaxNodes\nallocation failure: {text}\n" for text in literals(*SOURCES["test_only"])),
        ],
        "lua": [part for text in lua for part in text.split("\n\n")],
    }


def main() -> None:
    random.seed(1)
    for target, inputs in seeds().items():
        folder = ROOT / "fuzz/corpus" / target
        folder.mkdir(parents=True, exist_ok=True)
        different = sorted(set(inputs))
        for number, text in enumerate(random.sample(different, min(SEEDS, len(different)))):
            # Most targets take a first byte that picks the site and the release.
            choice = b"" if target in ("hostlist", "values", "lua") else random.randbytes(1)
            (folder / f"seed-{number}").write_bytes(choice + text.encode())
        keywords = [text for text in literals(*SOURCES[target]) if len(text.encode()) < 32] + EDGES + ODD_TEXT
        spelt = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in keywords)
        folder.with_suffix(".dict").write_text("".join(f'"{word}"\n' for word in spelt))


if __name__ == "__main__":
    main()

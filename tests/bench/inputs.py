"""What the benchmark feeds sfit. Everything follows from its arguments, so two runs get the same."""

import json
import random
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from lab import ROOT

SITES = ROOT / "tests/conformance/sites"
MEMORY = re.compile(r"(--mem(?:-per-cpu|-per-gpu)?)=([1-9]\d*)(G?)[MB]?")
TIMES = 10007  # minutes, a little under a week


def requests(site: str, count: int) -> Iterator[list[str]]:
    """The site's recorded requests over and over, with times and memory that make no two alike."""
    cases = [json.loads(line) for line in (SITES / site / "cases.jsonl").read_text().splitlines()]
    shapes = list(dict.fromkeys(without_time(case["args"]) for case in cases if case.keys() == {"id", "args"}))
    memories = [[MEMORY.fullmatch(word) for word in shape] for shape in shapes]
    for number in range(count):
        turn, index = divmod(number, len(shapes))
        words = [
            f"{found[1]}={max(1, int(found[2]) * (1024 if found[3] else 1) - turn % 97)}M" if found else word
            for word, found in zip(shapes[index], memories[index], strict=True)
        ]
        # With the niceness, the time differs even where two shapes have come to the same memory.
        yield [f"--time={1 + number % TIMES}", f"--nice={number // TIMES}", *words]


def without_time(args: list[str]) -> tuple[str, ...]:
    pairs = zip(["", *args], args, strict=False)
    return tuple(word for before, word in pairs if "-t" not in (before, word) and not word.startswith("--time="))


def json_lines(site: str, count: int) -> Iterator[str]:
    return (json.dumps({"id": number, "args": args}) + "\n" for number, args in enumerate(requests(site, count)))


def history(count: int) -> Iterator[str]:
    """`sacct -P` for jobs that ran on `large`."""
    yield "JobID|User|Account|Partition|QOS|State|ReqTRES|AllocTRES|Timelimit|Elapsed\n"
    for job in range(count):
        nodes, cpus = 1 + job % 3, 1 + job % 47
        tres = f"billing={nodes * cpus},cpu={nodes * cpus},mem={nodes * cpus * (500 + job % 3499)}M,node={nodes}"
        partition = ("batch", "wide", "bigmem", "scavenge")[job % 4]
        hours, minutes = divmod(60 + job % 1373, 60)
        owner = f"user{job % 1000}|account{job % 200}"
        yield f"{job + 1}|{owner}|{partition}|normal|COMPLETED|{tres}|{tres}|{hours:02}:{minutes:02}:00|00:41:07\n"


def jobs(nodes_text: str, count: int) -> Iterator[str]:
    """`scontrol show jobs`, after a recorded one: up to four run on each node, and the rest wait."""
    running = (SITES / "busy/snapshot-24.11/jobs.txt").read_text().split("\n\n")[0]
    queue = (SITES / "busy-backfill/snapshot-24.11/jobs.txt").read_text().split("\n\n")
    pending = next(job for job in queue if re.search("Reason=(Priority|Resources)", job) and "ArrayJobId" not in job)
    pending = re.sub(r"Partition=\S+", "Partition=wide", pending)
    running = re.sub(r"\b(NumCPUs|NumTasks|MinCPUsNode|cpu|billing)=20\b", r"\1=4", running)
    running = running.replace("Partition=batch", "Partition=scavenge").replace("ReqNodeList=n01", "ReqNodeList=(null)")
    names = re.findall(r"^NodeName=(\S+)", nodes_text, re.MULTILINE)
    for job in range(count):
        slot, node = divmod(job, len(names))
        cpus = f"CPU_IDs={4 * slot}-{4 * slot + 3}"
        text = re.sub(r"CPU_IDs=\S+", cpus, running.replace("=n01", f"={names[node]}")) if slot < 4 else pending
        yield re.sub(r"^JobId=\d+", f"JobId={job + 1}", text.strip()) + "\n\n"


def site(folder: Path, nodes: int = 2000, classes: int = 10, partitions: int = 5, associations: int = 0) -> Path:
    """A site with so many of each. Each partition has a run of classes, and one more has them all."""
    conf = ["SelectType=select/cons_tres", "SelectTypeParameters=CR_Core_Memory", "EnforcePartLimits=ALL"]
    hosts = [f"c{kind}n[1-{nodes // classes}]" for kind in range(classes)]
    for kind, names in enumerate(hosts):
        size = f"Sockets=2 CoresPerSocket={8 + kind % 57} ThreadsPerCore=1 RealMemory={128000 + 250 * kind}"
        conf.append(f"NodeName={names} {size} Features={('intel', 'amd')[kind % 2]},ib,rack{kind % 40}")
    limits = "MaxTime=7-0 DefMemPerCPU=2000 MaxMemPerCPU=8000"
    conf.append(f"PartitionName=all Nodes={','.join(hosts)} {limits} Default=YES")
    for partition in range(partitions - 1):
        members = (hosts[(partition + step) % classes] for step in range(4))
        conf.append(f"PartitionName=p{partition} Nodes={','.join(members)} {limits}")
    files = {"slurm.conf": conf}
    if associations:
        conf += [
            "AccountingStorageType=accounting_storage/slurmdbd",
            "AccountingStorageEnforce=associations,limits,qos",
        ]
        accounts, users = associations // 10, range(associations - associations // 10)
        files["qos.txt"] = (SITES / "limits-17/qos.txt").read_text().splitlines()[:2]
        files["users.txt"] = ["User|Def Acct", *(f"user{user}|account{user % accounts}" for user in users)]
        files["assoc.txt"] = [
            "Account|User|Partition|ParentName|GrpTRES|MaxJobs|QOS|Def QOS",
            "root||||||normal|",
            *(f"account{account}|||root|cpu={1000 + account}||normal|" for account in range(accounts)),
            *(f"account{user % accounts}|user{user}||||{100 + user % 50}|normal|normal" for user in users),
        ]
    folder.mkdir()
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    return folder


def many_accounts(folder: Path, accounts: int, qos: int = 100) -> Path:
    """One user in so many accounts, each with every QOS and a budget. Every QOS allows a job 8 CPUs."""
    site(folder, associations=10)
    names = [f"qos{number}" for number in range(qos)]
    files = {
        "qos.txt": ["Name|Flags|MaxTRES", *(f"{name}||cpu=8" for name in names)],
        "users.txt": ["User|Def Acct", "user7|account0"],
        "assoc.txt": [
            "Account|User|ParentName|GrpTRESMins|QOS|Def QOS",
            "root|||||",
            *(f"account{account}||root|cpu=900000000||" for account in range(accounts)),
            *(f"account{account}|user7|||{','.join(names)}|qos0" for account in range(accounts)),
        ],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    return folder


def many_licenses(folder: Path, count: int) -> list[str]:
    """The options for a site with so many licences, and for a script that asks for one of each."""
    names = ",".join(f"l{number}" for number in range(count))
    with (site(folder) / "slurm.conf").open("a") as conf:
        conf.write(f"Licenses={names}\n")
    (folder / "job.sh").write_text(f"#!/bin/sh\n#SBATCH --licenses={names}\n")
    return ["--site", str(folder), str(folder / "job.sh")]


def plain_requests(count: int) -> Iterator[str]:
    """For the sites above: a mix that runs, is adjusted and is refused."""
    for number in range(count):
        args = [f"-n{1 + number % 61}", f"-c{1 + number % 3}", f"--mem={1000 + number * 7919 % 900000}M"]
        yield json.dumps({"user": f"user{number % 100}", "args": args}) + "\n"


def script(number: int, steps: int) -> str:
    """A batch script as people write them, for `large`. Some are adjusted, and a few refused."""
    directives = [
        f"--job-name=run{number}",
        f"--partition={('batch', 'wide', 'bigmem')[number % 3]}",
        f"--nodes={1 + number % 4} --ntasks-per-node={1 + number % 37}",
        f"--cpus-per-task={1 + number % 5}",
        f"--mem={2000 + number * 7919 % 300000}M",
        f"--time={10 + number % TIMES}",
        "--output=logs/%x-%j.out",
    ]
    lines = ["#!/bin/bash", *(f"#SBATCH {each}" for each in directives), "set -eu", "module load gcc openmpi"]
    for step in range(steps):
        lines += [f'echo "stage {step} at $(date)"', f"srun -n 1 --exact ./solve --stage {step} > out.{step}"]
    return "\n".join(lines) + "\n"


def bodies(count: int) -> Iterator[str]:
    for number in range(count):
        size = {"tasks": 1 + number % 211, "memory_per_node": {"set": True, "number": 1000 + number * 7919 % 300000}}
        job = {**size, "environment": ["PATH=/bin"], "current_working_directory": "/tmp"}
        yield json.dumps({"job": job, "script": "#!/bin/sh\ntrue\n"}) + "\n"


def policy_tests(count: int) -> Iterator[str]:
    yield 'setup { site = "demo", policy = "require-time" }\n'
    for number in range(count):
        yield f'test("{number}", function() expect(sbatch("-t {1 + number}").verdict, "runs") end)\n'


def snapshot(folder: Path, count: int) -> Path:
    """After a recorded one: a node for every five jobs, of which four run and one waits."""
    recorded = SITES / "busy/snapshot-24.11"
    nodes = count // 5
    folder.mkdir()
    (folder / "config.txt").write_text((recorded / "config.txt").read_text())
    node = re.findall(r"^NodeName=n01 .*?(?=^NodeName=)", (recorded / "nodes.txt").read_text(), re.M | re.S)[0]
    node = re.sub(r"Partitions=\S+", "Partitions=scavenge,wide", node)
    nodes_text = "".join(node.replace("=n01", f"=n{number}") for number in range(1, nodes + 1))
    (folder / "nodes.txt").write_text(nodes_text)
    partition = re.findall(r"^PartitionName=batch.*?\n\n", (recorded / "partitions.txt").read_text(), re.M | re.S)[0]
    partition = re.sub(r" Nodes=\S+", f" Nodes=n[1-{nodes}]", partition)
    (folder / "partitions.txt").write_text("".join(partition.replace("=batch", f"={n}") for n in ("scavenge", "wide")))
    (folder / "jobs.txt").write_text("".join(jobs(nodes_text, count)))
    return folder


def in_service(folder: Path, count: int) -> Path:
    """The same, but nearly full, with jobs of many sizes that end over two days and a plan for each that waits."""
    snapshot(folder, count)
    config = (folder / "config.txt").read_text()
    (folder / "config.txt").write_text(config.replace("bf_interval=-1", "bf_window=10080,bf_max_job_test=10000"))
    now, chance, nodes = datetime.fromisoformat(config.split()[4]), random.Random(count), count // 5
    records, free = (folder / "jobs.txt").read_text().split("\n\n")[:count], [now] * nodes
    for job, text in enumerate(records):
        slot, node = divmod(job, nodes)
        if slot < 4:
            end = now + timedelta(seconds=chance.randrange(600, 2 * 86400))
            free[node] = max(free[node], end)
            cpus = f"{8 * slot}-{8 * slot + (chance.randrange(7) if chance.random() < 0.02 else 7)}"
            fields = {"CPU_IDs": cpus, "Mem": 1000 * chance.randint(1, 15), "EndTime": end.isoformat()}
        else:
            first = chance.randrange(nodes - 2)
            start = max(free[first : first + 2])
            free[first : first + 2] = [start + timedelta(hours=4)] * 2
            fields = {"StartTime": start.isoformat(), "SchedNodeList": f"n[{first + 1}-{first + 2}]", "TimeLimit": "4:00:00"}
            fields["LastSchedEval"] = now.isoformat()
        for key, value in fields.items():
            text = re.sub(rf"(?<= ){key}=\S*", f"{key}={value}", text)
        records[job] = text + "\n\n"
    (folder / "jobs.txt").write_text("".join(records))
    return folder


def unlike_backlog(folder: Path) -> Path:
    """Gives each job that waits in such a snapshot a time limit of its own, so that no answer serves for two."""
    records = (folder / "jobs.txt").read_text().split("\n\n")
    for job, text in enumerate(records):
        if "JobState=PENDING" in text:
            records[job] = re.sub(r"TimeLimit=\S+", f"TimeLimit={1 + job // 60 % 4}:{job % 60:02}:00", text)
    (folder / "jobs.txt").write_text("\n\n".join(records))
    return folder


def waiting_requests(count: int) -> Iterator[str]:
    """For that cluster: of one CPU to 64 nodes, of which most wait."""
    for number in range(count):
        size = (f"-c{1 + number % 32}", f"-n{1 + number % 509}", f"-N{1 + number % 64} --exclusive")[number % 3]
        yield json.dumps({"args": ["-pwide", *size.split(), f"--time={10 + number * 37 % 1400}"]}) + "\n"

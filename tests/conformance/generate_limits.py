"""Invent accounts, QOS and their limits for a generated site, and jobs to keep it busy."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from generate import Generator, Partition

JOB_QOS = ["normal", "short", "long", "wide"]
PARTITION_QOS = ["first", "second"]
PARENTS = {"science": "root", "physics": "science", "optics": "physics", "biology": "science", "arts": "root"}

# Each limit with its weight: how often sites use it.
GROUP = {"GrpTRES": 6, "GrpTRESMins": 1, "GrpTRESRunMins": 1.5, "GrpJobs": 1, "GrpSubmitJobs": 1, "GrpWall": 0.7}
PER_JOB = {"MaxTRESPerJob": 5, "MaxTRESPerNode": 2, "MaxTRESMinsPerJob": 1.5, "MaxWall": 5}
ASSOCIATION = GROUP | PER_JOB | {"MaxJobs": 2, "MaxSubmitJobs": 2}
QOS = GROUP | PER_JOB | {
    "MaxTRESPerUser": 6, "MaxTRESPerAccount": 2, "MinTRESPerJob": 1, "MaxJobsPerUser": 2, "MaxJobsPerAccount": 1,
    "MaxSubmitJobsPerUser": 2, "MaxSubmitJobsPerAccount": 1,
}  # fmt: skip
FLAGS = {
    "DenyOnLimit": 0.3, "OverPartQOS": 0.25, "PartitionTimeLimit": 0.2, "PartitionMaxNodes": 0.2,
    "PartitionMinNodes": 0.1, "NoDecay": 0.1, "UsageFactorSafe": 0.15, "RequiresReservation": 0.02,
}  # fmt: skip


class Accounting:
    """With `busy`, no limit is so small that it refuses the jobs of the load."""

    def __init__(self, generator: Generator, partitions: list[Partition], busy: bool = False) -> None:
        self.random, self.partitions, self.busy = generator, partitions, busy
        self.nodes = partitions[0].members[0]
        self.gpu_types = sorted({n.gpu_type for p in partitions for n in p.members if n.gpu_type})
        self.tracked = ["gres/gpu"]
        if generator.chance(0.5):
            self.tracked += [f"gres/gpu:{kind}" for kind in self.gpu_types]
            if self.gpu_types and generator.chance(0.2):
                self.tracked.remove("gres/gpu")
        if generator.chance(0.3):
            self.tracked.append("license/matlab")
        self.accounts = generator.sample(sorted(PARENTS), 3)
        self.granted = {account: generator.sample(JOB_QOS, generator.choice([1, 3, 4, 4, 4])) for account in PARENTS}

    def configure(self) -> list[str]:
        """Give the partitions their QOS, lists and weights, and return the lines for slurm.conf."""
        r = self.random
        for partition in self.partitions:
            for probability, key, value in (
                (0.4, "QOS", r.choice(PARTITION_QOS * 4 + JOB_QOS)),
                (0.15, r.choice(["AllowAccounts", "DenyAccounts"]), ",".join(r.sample(sorted(PARENTS), 2))),
                (0.15, r.choice(["AllowQos", "DenyQos"]), ",".join(r.sample(JOB_QOS, 2))),
                (0.3 * ("gres/gpu" in self.tracked), "TRESBillingWeights", '"CPU=1.0,Mem=0.25G,GRES/gpu=10"'),
            ):
                if r.chance(probability):
                    partition.settings[key] = value
        enforce = r.choice(["associations,limits,qos"] * 8 + ["safe,qos"] * 4 + ["limits"] * 2 + ["qos", "nosteps"])
        return [f"AccountingStorageEnforce={enforce}", f"AccountingStorageTRES={','.join(self.tracked)}"]

    def commands(self) -> str:
        r = self.random
        lines = [f"add qos {','.join(JOB_QOS[1:] + PARTITION_QOS)}"]
        for priority, name in enumerate(r.sample(JOB_QOS + PARTITION_QOS, 6), 1):
            settings = [f"Priority={priority}", *self.limits(QOS, r.choice([0, 1, 2, 2, 3, 4]))]
            if flags := [flag for flag, probability in FLAGS.items() if r.chance(probability)]:
                settings.append(f"Flags={','.join(flags)}")
            if r.chance(0.08):
                settings.append(f"LimitFactor={r.choice([0.5, 2])}")
            if r.chance(0.3):
                settings.append(f"UsageFactor={r.choice([0, 0.5, 2])}")
            lines.append(f"modify qos {name} set {' '.join(settings)}")
        for account, parent in PARENTS.items():
            settings = [f"Parent={parent}", f"QOS={','.join(self.granted[account])}"]
            settings += [f"DefaultQOS={self.granted[account][0]}", *self.limits(ASSOCIATION, r.choice([0, 0, 1, 2]))]
            lines.append(f"add account {account} {' '.join(settings)}")
        for user in ("alice", "bob"):
            for account in self.accounts:
                default = [f"DefaultAccount={account}"] if account == self.accounts[0] else []
                settings = default + self.limits(ASSOCIATION, r.choice([0, 0, 1, 2]))
                lines.append(f"add user {user} Account={account} {' '.join(settings)}".rstrip())
        if r.chance(0.3):
            place = f"Account={r.choice(self.accounts)} Partition={r.choice(self.partitions).name}"
            lines.append(f"add user alice {place} {' '.join(self.limits(ASSOCIATION, 2))}")
        return "\n".join(lines) + "\n"

    def limits(self, weights: dict[str, float], count: int) -> list[str]:
        names = sorted(set(self.random.choices(list(weights), list(weights.values()), k=count)))
        return [f"{name}={self.value(name)}" for name in names]

    def value(self, limit: str) -> object:
        r = self.random
        if "Wall" in limit:
            return r.choice([30, 60, 240, 720, 2880, 20160] if limit == "MaxWall" else [2880, 20000, 100000])
        if "Submit" in limit:
            return r.choice([4, 6, 10, 50] if self.busy else [0, 1, 4, 4, 10, 10, 50, 50, 50, 500])
        if "Jobs" in limit:
            return r.choice([1, 2, 3, 4] if self.busy else [0, 1, 2, 10, 10, 100])
        if limit.startswith("Min"):
            return r.choice(["cpu=2", "cpu=4", "node=2", "mem=2G", f"{self.tracked[0]}=1"])
        cpus, memory = self.nodes.cpus, self.nodes.memory
        amounts = {
            "cpu": r.choice([8, cpus // 2, cpus, cpus * 2, cpus * 4]),
            "mem": r.choice([32768, memory // 2, memory, memory * 4]),
            "billing": r.choice([cpus, cpus * 2, cpus * 8]),
        } | {name: r.choice([0, 1, 2, 2, 4, 4, 8]) for name in self.tracked}
        if limit != "MaxTRESPerNode":
            amounts["node"] = r.choice([1, 2, 2, 3, 4])
        names = {r.choice(["cpu", "cpu", "mem", self.tracked[0], *amounts]) for _ in range(r.choice([1, 2, 3]))}
        minutes = r.choice([240, 1440, 10080]) if "Mins" in limit else 1
        return ",".join(f"{name}={amounts[name] * minutes}" for name in sorted(names))

    def options(self) -> list[str]:
        r = self.random
        account = r.choice(self.accounts) if r.chance(0.6) else None
        granted = self.granted[account or self.accounts[0]]
        qos = r.choice(granted * 12 + JOB_QOS + ["first", "none", ",".join(granted[:2]), ",".join(granted[-2:])])
        if r.chance(0.03):
            account = r.choice([*PARENTS, "history", self.accounts[0].upper()])
        return [option for probability, option in (
            (bool(account), f"--account={account}"), (0.6, f"--qos={qos}"),
            (0.08, f"--array={r.choice(['1-4', '0-4', '1-20:2', '1-11%2', '1-100'])}"),
            (0.1 * ("license/matlab" in self.tracked), f"--licenses=matlab:{r.choice([1, 2, 5])}"),
        ) if r.chance(probability)]  # fmt: skip


def load(generator: Generator, partitions: list[Partition], accounting: Accounting | None) -> str:
    """Ordinary jobs, enough to fill some partitions and to leave a few waiting."""
    r, lines = generator, []
    for _ in range(r.choice([8, 14, 20])):
        partition = r.choice(partitions)
        nodes = r.choice(partition.members)
        count = r.choice([1, 1, 2, nodes.count // 2 or 1, nodes.count])
        args = [f"-p {partition.name} -N {count}", r.choice([
            f"--ntasks-per-node={r.choice([1, 4, nodes.cpus // 2, nodes.cpus - 4])}", f"-c {nodes.cpus // 4 or 1}",
            f"--ntasks-per-node={nodes.cpus // 2} --mem={nodes.memory * r.choice([1, 2, 3]) // 8}", "--exclusive",
        ])]  # fmt: skip
        args += [option for probability, option in (
            (0.8 * bool(nodes.gpus), f"--gres=gpu:{r.randint(1, nodes.gpus or 1)}"),
            (0.7, f"-t {r.choice([60, 240])}"), (0.3 * (count == 1), f"-w {nodes.name}01"), (0.05, "--hold"),
            (0.1, f"-L matlab:{r.choice([4, 9])}"), (0.05, "--array=1-3"),
        ) if r.chance(probability)]  # fmt: skip
        if accounting:
            account = r.choice(accounting.accounts)
            args.append(f"-A {account} -q {r.choice(accounting.granted[account])}")
        lines.append(r.choice(["", "alice: "]) + " ".join(args))
    return "\n".join(lines) + "\n"

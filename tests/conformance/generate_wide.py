#!/usr/bin/env python3
"""Invent a site and requests as generate.py does, with more of what real sites have.

    generate_wide.py SEED FOLDER [--cases N] [--accounting] [--load]

Sites: CPUs= equal to the cores of threaded nodes, no RealMemory, many sockets, hundreds of nodes,
untyped and mixed GPUs, shards, overlapping partitions, cluster-wide memory limits, a partition's own
SelectTypeParameters, OverSubscribe=FORCE, LLN, and nodes that are down or drained.
Requests: distributions, node ranges, socket and core counts, feature counts, shards and longer node lists.
"""

import re

from generate import Generator, Nodes, Partition, main


class Wide(Generator):
    def nodes(self, name: str, threads: int, gib_per_core: int, gpu_type: str = "") -> Nodes:
        nodes = super().nodes(name, threads, gib_per_core, gpu_type)
        if self.chance(0.2):
            nodes.memory = nodes.memory * 8 * 16 // (nodes.sockets * nodes.cores)
            nodes.sockets, nodes.cores = 8, 16
        if not gpu_type and self.chance(0.15):
            nodes.count = self.choice([40, 99, 120, 300])
        return nodes

    def partition(self, name: str, members: list[Nodes]) -> Partition:
        partition = super().partition(name, members)
        if self.chance(0.12):
            partition.settings["OverSubscribe"] = self.choice(["FORCE:1", "FORCE:2", "FORCE", "YES:2"])
        if self.chance(0.12):
            partition.settings["SelectTypeParameters"] = self.choice(["CR_Core", "CR_Core_Memory"])
        if self.chance(0.06):
            partition.settings["LLN"] = "YES"
        if self.chance(0.03) and name != "batch":
            partition.settings["State"] = "DOWN"
        return partition

    def site(self, selector: str, accounting: bool, busy: bool) -> tuple[dict[str, str], list[Partition]]:
        files, partitions = super().site(selector, accounting, busy)
        conf, gres = files["slurm.conf"], files["gres.conf"]
        std, new, big = partitions[4].members
        volta, ampere = partitions[3].members
        if std.threads == 2 and self.chance(0.5):
            conf = conf.replace(f"NodeName={std.hosts} ", f"NodeName={std.hosts} CPUs={std.cpus // 2} ")
            std.threads = 1
        if self.chance(0.1) and not any(extra.startswith("MemSpec") for extra in new.extras):
            conf = re.sub(rf"(NodeName={re.escape(new.hosts)} .*) RealMemory=\d+", r"\1", conf)
        if self.chance(0.3):
            conf += self.choice([f"MaxMemPerCPU={std.memory // std.cpus}\n", f"MaxMemPerNode={std.memory}\n"])
        if self.chance(0.3):
            conf, gres = conf.replace("gpu:v100:", "gpu:"), gres.replace(" Type=v100", "")
            volta.gpu_type = ""
        elif self.chance(0.3) and selector != "linear":
            conf = conf.replace("GresTypes=gpu,", "GresTypes=gpu,shard,")
            conf = conf.replace(f"gpu:v100:{volta.gpus}", f"gpu:v100:{volta.gpus},shard:{volta.gpus * 4}")
            gres += f"NodeName={volta.hosts} Name=shard Count={volta.gpus * 4}\n"
            volta.counted.append("shard")
        if self.chance(0.25):
            half = ampere.gpus // 2
            conf = conf.replace(f"gpu:a100:{ampere.gpus}", f"gpu:a100:{half},gpu:h100:{half}")
            gres = re.sub(r".*Type=a100.*\n", "", gres) + "".join(
                f"NodeName={ampere.hosts} Name=gpu Type={kind} File=/dev/nvidia[{first}-{first + half - 1}]\n"
                for kind, first in (("a100", 0), ("h100", half))
            )
        if self.chance(0.2) and not busy:
            # The lab can only drain them, so the file says that.
            conf += f"DownNodes={std.name}01,{ampere.name}02 State=DRAIN Reason={self.choice(['repair', 'upgrade'])}\n"
        overlap = self.partition("some", [std, big, volta])
        hosts = f"{std.name}[01-{max(1, std.count // 2):02}],{big.name}02,{volta.hosts}"
        settings = " ".join(f"{key}={value}" for key, value in overlap.settings.items())
        conf += f"PartitionName=some Nodes={hosts} {settings}\n"
        return files | {"slurm.conf": conf, "gres.conf": gres}, [*partitions, overlap]

    def gpu_options(self, nodes: Nodes, args: list[str]) -> list[str]:
        if "shard" in nodes.counted and self.chance(0.3):
            return [f"--gres=shard:{self.choice([1, 2, 4, 5])}"]
        if self.chance(0.03):
            return ["--gpus-per-socket=1", f"--sockets-per-node={self.choice([1, 2])}"]
        return super().gpu_options(nodes, args)

    def others(self, nodes: Nodes, constrained: bool) -> list[str]:
        options = super().others(nodes, constrained)
        names = {option.partition("=")[0] for option in options}
        spread = self.choice(["block:block", "cyclic", "block:cyclic", "plane=2", "cyclic:fcyclic"])
        feature = self.choice(["[intel|amd]", f"{nodes.features[0]}*1", "[intel*1&amd*1]", "(intel|amd)&ib"])
        return options + [option for probability, option in (
            (0.03, f"--distribution={spread}"), (0.01, "--spread-job"), (0.015, "--use-min-nodes"),
            (0.01, "--contiguous"), (0.01, "--oversubscribe"), (0.02, f"--constraint={feature}"),
            (0.01, f"--prefer={nodes.features[0]}"), (0.01, f"--cores-per-socket={self.choice([4, 16])}"),
            (0.01, f"--nodelist={nodes.name}[01-{min(nodes.count, 3):02}]"), (0.01, "--hint=multithread"),
        ) if self.chance(probability) and option.partition("=")[0] not in names]  # fmt: skip


if __name__ == "__main__":
    main(Wide)

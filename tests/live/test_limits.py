"""Snakemake picks each job's partition from the file that `sfit limits` writes."""

from lab import install_clients

CONF = """\
AccountingStorageEnforce=associations
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
NodeName=n[1-2] Sockets=2 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=64000
PartitionName=cpu Nodes=n[1-2] DefMemPerCPU=1000 MaxTime=2-0 Default=YES
PartitionName=quick Nodes=n1 DefMemPerCPU=1000 MaxTime=30
PartitionName=pairs Nodes=n[1-2] DefMemPerCPU=1000 MaxTime=20 MinNodes=2
"""
SNAKEFILE = """\
rule all:
    input: "15.txt", "120.txt"

rule where:
    output: "{minutes}.txt"
    resources: runtime=lambda wildcards: int(wildcards.minutes), mem_mb=1000, slurm_account="physics"
    shell: "echo $SLURM_JOB_PARTITION > {output}"
"""


def test_each_job_goes_to_the_tightest_partition_that_takes_it(start_lab):
    python_path = install_clients()
    lab = start_lab("pipelines", slurmd=True, files={"slurm.conf": CONF})
    # Snakemake unsets SLURM_CONF before it runs srun.
    lab.must(f"mount --bind {lab.etc} /etc/slurm", user="root")
    (lab.home / "Snakefile").write_text(SNAKEFILE)
    lab.must("sfit limits --format snakemake > partitions.yaml")
    lab.must(
        "python3 -m snakemake --executor slurm --slurm-partition-config partitions.yaml --jobs 2 --scheduler greedy"
        " --latency-wait 30 --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2",
        env={"PYTHONPATH": python_path},
    )
    assert lab.must("cat 15.txt 120.txt").split() == ["quick", "cpu"]

import os

from toil.common import Toil
from toil.job import Job


def count():
    return os.getenv("SLURM_CPUS_PER_TASK")


if __name__ == "__main__":
    with Toil(Job.Runner.getDefaultArgumentParser().parse_args()) as toil:
        print(toil.start(Job.wrapFn(count, cores=2, memory="16Gi", disk="1M")))

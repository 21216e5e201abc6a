import sys

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.providers import SlurmProvider


@parsl.python_app
def count():
    import os

    return os.getenv("SLURM_CPUS_PER_TASK")


hours, minutes = divmod(int(sys.argv[1]), 60)
provider = SlurmProvider(cores_per_node=2, mem_per_node=16, exclusive=False, walltime=f"{hours}:{minutes}:00")
executor = HighThroughputExecutor(provider=provider, address="127.0.0.1", max_workers_per_node=1, encrypted=False)
with parsl.load(parsl.Config(executors=[executor], strategy_period=0.5)):
    print(count().result())

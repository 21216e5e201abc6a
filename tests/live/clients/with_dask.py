import asyncio
import os
import sys

from dask_jobqueue import SLURMCluster
from distributed import Client

LOOPBACK = {"scheduler_options": {"host": "127.0.0.1"}, "worker_extra_args": ["--host=127.0.0.1"]}


async def main():
    job = {"cores": 2, "processes": 1, "memory": "16GiB", "walltime": sys.argv[1]}
    async with SLURMCluster(**job, **LOOPBACK, asynchronous=True) as cluster:
        cluster.scale(1)
        await cluster
        async with Client(cluster, asynchronous=True) as client:
            cpus = await client.submit(os.getenv, "SLURM_CPUS_PER_TASK")
        print(*(worker.job_id for worker in cluster.workers.values()), cpus)


asyncio.run(main())

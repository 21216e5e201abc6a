import os
import sys

import submitit

executor = submitit.AutoExecutor(folder="logs", cluster="slurm")
executor.update_parameters(cpus_per_task=2, mem_gb=16, timeout_min=int(sys.argv[1]))
job = executor.submit(os.getenv, "SLURM_CPUS_PER_TASK")
print(job.job_id, job.result())

-- Gives every job the CPUs that its memory is worth at MaxMemPerCPU.
--
-- Slurm means to do that itself, but misses `--mem-per-gpu`, `--mincpus`, a range of nodes and `--mem=0`. Such
-- jobs work as they are, so without this policy sfit leaves their bill alone.
sfit.charge_for_memory()

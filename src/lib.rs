//! sfit tells you what Slurm will do with a job before you submit it.

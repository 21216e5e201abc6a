#![no_main]

sfit_fuzz::target!(sfit::fuzzing::slurm_conf::check);

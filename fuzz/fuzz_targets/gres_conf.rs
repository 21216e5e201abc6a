#![no_main]

sfit_fuzz::target!(sfit::fuzzing::gres_conf::check);

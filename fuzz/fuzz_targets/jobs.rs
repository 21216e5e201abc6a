#![no_main]

sfit_fuzz::target!(sfit::fuzzing::service::jobs);

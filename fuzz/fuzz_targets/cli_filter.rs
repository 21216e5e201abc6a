#![no_main]

sfit_fuzz::target!(sfit::fuzzing::cli_filter::check);

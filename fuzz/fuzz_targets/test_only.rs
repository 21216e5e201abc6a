#![no_main]

sfit_fuzz::target!(sfit::fuzzing::test_only::check);

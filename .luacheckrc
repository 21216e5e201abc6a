std = "max"
max_line_length = 120
exclude_files = { "target", "tests/conformance" }

-- The sandbox replaces parts of the standard library.
files["lua/sandbox"] = { ignore = { "122", "142", "143" } }
files["lua/job_submit"] = { globals = { "slurm" } }
files["lua/annotations"] = { global = false, max_line_length = false }
files["lua/testing"] = { allow_defined = true, ignore = { "131" } }

std = "max"
max_line_length = 120
exclude_files = { "target", "fuzz/target" }

-- The sandbox replaces parts of the standard library.
files["lua/sandbox"] = { ignore = { "122", "142", "143" } }
files["lua/sfit.lua"] = { read_globals = { "slurm" } }
files["lua/job_submit"] = { globals = { "slurm", "os" } }
files["lua/annotations"] = { global = false, unused_args = false, max_line_length = false }
files["lua/testing"] = { allow_defined = true, ignore = { "131" } }

-- Slurm fixes the names and the arguments of a site's two functions.
local job_submit = { globals = { "slurm", "slurm_job_submit", "slurm_job_modify" }, unused_args = false }
files["**/job_submit.lua"] = job_submit
files["**/cli_filter.lua"] = {
  globals = { "slurm", "slurm_cli_setup_defaults", "slurm_cli_pre_submit", "slurm_cli_post_submit" },
  unused_args = false,
}
files["tests/conformance/sites"] = { max_line_length = false }

-- A policy's callbacks name every argument that they get, for whoever copies them.
files["policies"] = { read_globals = { "sfit" }, unused_args = false }
files["policies/*_test.lua"] = {
  read_globals = {
    "setup", "test", "sbatch", "salloc", "srun", "modify",
    "expect", "absent", "contains", "lacks", "at_least", "at_most",
  },
}
files["docs/examples/policy.lua"] = files["policies"]
files["docs/examples/edited.lua"] = job_submit

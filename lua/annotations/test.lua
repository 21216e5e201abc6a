---@meta
-- The globals of a file that `sfit test` runs.

---@class TestOptions
---@field site? string A slurm.conf, a folder, a snapshot or `demo`
---@field slurm_conf? string The text of a slurm.conf, in place of `site`
---@field gres_conf? string The text of its gres.conf
---@field slurm? string The release, such as "24.11"
---@field job_submit? string A script to run in place of the site's
---@field cli_filter? string A cli_filter.lua to run in place of the site's
---@field lua? string The controller's Lua: "5.1", "5.3" or "5.4"
---@field stubs? string|table A stubs file, or what one would return
---@field policy? string|string[] Policies: files, or the names of shipped ones
---@field policy_code? string The text of one more policy
---@field adjust? boolean Whether sfit's rules are applied; by default, only with a policy
---@field allow_errors? boolean Whether a failing script, or the verdict `unknown`, is left for the test to judge
---@field user? string
---@field uid? integer
---@field groups? string[]
---@field script? string The text of the batch script
---@field env? table<string, string>
---@field owner? string For `modify`: whose job it is
---@field command? string For `modify`: what submitted the job, if not sbatch
---@field running? boolean For `modify`: whether the job has started

---@alias Submit fun(args?: string|string[], options?: TestOptions): table

---@type fun(options: TestOptions)
setup = nil
---@type fun(name: string, body: fun())
test = nil
---@type Submit
sbatch = nil
---@type Submit
salloc = nil
---@type Submit
srun = nil
---@type fun(args: string|string[], change: string|string[], options?: TestOptions): table
modify = nil
---@type fun(actual: any, expected: any)
expect = nil
---@type table
absent = nil
---@type fun(part: any): table
contains = nil
---@type fun(part: any): table
lacks = nil
---@type fun(least: number): table
at_least = nil
---@type fun(most: number): table
at_most = nil

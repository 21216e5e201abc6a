-- Stands in for a controller that is linked to this interpreter's Lua: submits one job, and prints what came of it.
-- Its arguments are the folder with the module and a slurm.conf, the policy there, and the job's name.
local folder, policy, name = ...

local function say(...)
  print(string.format(...))
end
_G.slurm = { SUCCESS = 0, ERROR = -1, log_info = say, log_error = say, log_user = say }

-- `sbatch -n 64 --mem=8G`. A controller gives every number as a float.
local job_desc = {
  name = name, user_id = 2001.0, num_tasks = 64.0, min_cpus = 64.0, min_mem_per_node = 8192.0, bitflags = 16384.0,
}
local part_list = { main = { nodes = "n[1-8]", flag_default = 1.0, state_up = 3.0, max_mem_per_cpu = 4315.0 } }

local sfit = dofile(folder .. "/sfit.lua")
sfit.setup { adjust = true, slurm = "24.11", conf = folder .. "/slurm.conf", policies = { folder .. "/" .. policy } }
local code = sfit.submit(job_desc, part_list)
say("%s: code %d, pn_min_cpus %d, time_limit %d", _VERSION, code, job_desc.pn_min_cpus or 0, job_desc.time_limit or 0)

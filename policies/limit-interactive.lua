-- Keeps salloc and srun short and small, since an interactive job often stands idle.
--
-- Settings:
--   time     the most minutes, and the limit of a job that gives none (default: 480)
--   nodes    the most nodes (default: 1)
--   gpus     the most GPUs (default: any number)
local settings = ...
local time, nodes, gpus = settings.time or 480, settings.nodes or 1, settings.gpus or math.huge
assert(type(time) == "number" and type(nodes) == "number" and type(gpus) == "number", "each setting must be a number")

local function refuse(what)
  sfit.refuse("an interactive job may have at most " .. what .. ": ask for less, or use sbatch")
end

local options = { summary = "limits the time and size of salloc and srun", updates = true }

sfit.rule("limit-interactive", options, function(job, partition)
  if not job.interactive then
    return
  end
  local held = sfit.predict(job, { partition = job.partition and partition.name }).allocation
  if job.time and job.time > time then
    refuse(sfit.show_time(time))
  elseif (held and held.nodes or job.nodes or 1) > nodes then
    refuse(nodes == 1 and "1 node" or ("%d nodes"):format(nodes))
  elseif job.gpu_count > gpus then
    refuse(gpus == 1 and "1 GPU" or ("%d GPUs"):format(gpus))
  elseif not job.time and (partition.default_time or partition.max_time) > time then
    job.time = time
    return "an interactive job has at most " .. sfit.show_time(time)
  end
end)

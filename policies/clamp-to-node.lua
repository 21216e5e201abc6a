-- Lowers `--mem` and `--cpus-per-task` to what the largest node offers, where the job could not start otherwise.
--
-- Pipelines double these on each retry. With this policy the last attempt gets a whole node and not a refusal.

local function offers(node, partition)
  local cpus = math.min(node.cpus, partition.max_cpus_per_node)
  return cpus, math.min(node.mem, partition.max_mem, cpus * partition.max_mem_per_cpu)
end

-- The least that must be given up, on any kind of node in these partitions, for the job to start.
local function best_cut(job, partitions)
  local best
  for _, partition in ipairs(partitions) do
    for _, node in ipairs(partition.node_types) do
      local cpus, mem = offers(node, partition)
      local tasks = job.ntasks_per_node or (job.max_nodes == 1 and job.ntasks) or 1
      local cut = {
        mem = job.mem and math.min(job.mem, mem),
        cpus_per_task = job.cpus_per_task and math.min(job.cpus_per_task, math.max(1, math.floor(cpus / tasks))),
      }
      local better = not best
        or (cut.mem or 0) > (best.mem or 0)
        or (cut.mem == best.mem and (cut.cpus_per_task or 0) > (best.cpus_per_task or 0))
      if better and sfit.predict(job, cut).allocation then
        best = cut
      end
    end
  end
  return best
end

local summary = "lowers memory and CPUs per task to what the largest node offers"

-- It runs last, so that nothing is taken from a job that the built-in rules can start.
sfit.rule("clamp-to-node", { summary = summary, last = true }, function(job, partition)
  local verdict = sfit.predict(job).verdict
  if verdict ~= "refused" and verdict ~= "blocked" then
    return
  end
  local listed = {}
  for name in (job.partition or partition.name):gmatch("[^,]+") do
    listed[#listed + 1] = sfit.partition(name)
  end
  local cut = best_cut(job, listed)
  if cut then
    job.mem, job.cpus_per_task = cut.mem, cut.cpus_per_task
    return ("no node in `%s` offers more"):format(job.partition or partition.name)
  end
end)

-- Gives every job the CPUs that its memory is worth at MaxMemPerCPU.
--
-- Slurm means to do that itself, but misses `--mem-per-gpu`, `--mincpus`, a range of nodes and `--mem=0`. Such
-- jobs work as they are, so without this policy sfit leaves their bill alone.
--
-- Some nodes have more memory than all their CPUs are worth. A job that takes it gets as many CPUs as fit. If it named
-- no amount, as with `--mem=0`, it also gets only the memory that those allow. An amount that it named is never cut.
--
-- Settings:
--   cut   false leaves such a job all its memory (default: true)
local settings = ...
local may_cut = settings.cut ~= false

sfit.charge_for_memory()

-- The ways to give each task, or each GPU, more CPUs on the nodes that the job has.
local function widenings(job, held, partition)
  local by_gpu = not job.cpus_per_task and (job.cpus_per_gpu or job.ntasks_per_gpu) and held.gres.gpu
  local field, units = by_gpu and "cpus_per_gpu" or "cpus_per_task", by_gpu or held.tasks
  local ways = { {}, { [field] = math.ceil(held.memory_mib / partition.max_mem_per_cpu / units) } }
  for _, node in ipairs(partition.node_types) do
    local cpus = math.min(node.cpus, partition.max_cpus_per_node)
    -- The second is for a job that uses one thread of each core.
    for _, usable in ipairs({ cpus, cpus / 2 }) do
      local each = math.floor(usable / math.ceil(units / held.nodes))
      ways[#ways + 1] = each > (job[field] or 1) and { [field] = each } or nil
    end
  end
  return ways
end

-- Of the changes that start the job as before, the one with the lowest score, and what the job then gets.
local function best(job, held, ways, score)
  local chosen, gets, least
  for _, changes in ipairs(ways) do
    local now = sfit.predict(job, changes).allocation
    local is_alike = now and now.partition == held.partition and now.nodes == held.nodes and now.tasks >= held.tasks
    if is_alike and now.cpus >= held.cpus and (not least or score(now) < least) then
      chosen, gets, least = changes, now, score(now)
    end
  end
  return chosen, gets
end

local summary = "charges for memory on nodes that have more of it than their CPUs are worth"

sfit.rule("charge-for-memory", { summary = summary, last = true }, function(job, partition)
  local limit, held = partition.max_mem_per_cpu, sfit.predict(job).allocation
  local function unpaid(allocation)
    return math.max(0, allocation.memory_mib - allocation.cpus * limit)
  end
  if not held or held.partition ~= partition.name or limit == 0 or unpaid(held) == 0 then
    return
  end
  local ways = widenings(job, held, partition)
  local changes, gets = best(job, held, ways, function(now)
    return now.memory_mib < held.memory_mib and math.huge or unpaid(now) + now.cpus / 1e9
  end)
  local why = ("%s needs %d CPUs at MaxMemPerCPU=%d"):format(
    sfit.show_mem(held.memory_mib), math.ceil(held.memory_mib / limit), limit)

  local names_amount = (job.mem or 0) > 0 or job.mem_per_cpu or job.mem_per_gpu
  if may_cut and not names_amount and unpaid(gets) > 0 then
    for _, way in ipairs(ways) do
      way.mem_per_cpu = limit
    end
    local cut, left = best(job, held, ways, function(now) return unpaid(now) > 0 and math.huge or -now.memory_mib end)
    if cut and unpaid(left) == 0 then
      changes, why = cut, ("%s, and the job can have only %d, so it gets %s"):format(
        why, left.cpus, sfit.show_mem(left.memory_mib))
    else
      changes.mem_per_cpu = nil
    end
  end
  for field, value in pairs(changes) do
    job[field] = value
  end
  return why
end)

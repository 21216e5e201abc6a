-- Sends a job that names no partition to the one where it is billed least. The default partition wins a tie.
--
-- Settings:
--   among   the partitions to choose from (default: all that are up and not hidden). Name them if one is cheap
--           because its jobs can be preempted, which sfit does not model.
local settings = ...
local among = settings.among
assert(type(among or {}) == "table", '`among` must be a list, such as { "batch", "long" }')

local function candidates()
  local found = {}
  for _, name in ipairs(among or {}) do
    found[#found + 1] = sfit.partition(name) or error("there is no partition `" .. name .. "`")
  end
  for _, partition in ipairs(among and {} or sfit.partitions()) do
    if partition.up and not partition.hidden then
      found[#found + 1] = partition
    end
  end
  return found
end

-- A job that leaves time or memory to the defaults must not get less of them by being moved.
local function is_as_good(job, there, here)
  local default_memory = not (job.mem or job.mem_per_cpu or job.mem_per_gpu) or job.mem == 0
  return (job.time ~= nil or there.time_limit_minutes >= here.time_limit_minutes)
    and (not default_memory or there.memory_mib >= here.memory_mib)
    and there.cpus >= math.min(here.cpus, here.tasks * (job.cpus_per_task or 1))
end

local summary = "sends a job that names no partition to the one where it is billed least"

sfit.rule("cheapest-partition", { summary = summary }, function(job, partition)
  if job.partition or job.reservation then
    return
  end
  local as_it_is = sfit.predict(job)
  if as_it_is.verdict == "unknown" then
    return
  end
  local here = as_it_is.allocation
  local best = here
  for _, candidate in ipairs(candidates()) do
    local there = sfit.predict(job, { partition = candidate.name }).allocation
    if there and (not here or is_as_good(job, there, here)) and (not best or there.billing < best.billing) then
      best = there
    end
  end
  if best ~= here then
    job.partition = best.partition
    if here then
      return ("it is billed %d there, and %d in `%s`"):format(best.billing, here.billing, partition.name)
    end
    return ("it cannot start in `%s`, and this is the cheapest where it can"):format(partition.name)
  end
end)

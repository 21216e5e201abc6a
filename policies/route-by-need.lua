-- Sends a job that names no partition to the one for GPUs if it asks for any, or to the one for much memory.
--
-- Settings:
--   gpu       the partition for jobs with GPUs (default: none)
--   memory    the partition for jobs that need much memory (default: none)
--   above     the MiB on a node that count as much (default: more than any node of the default partition has)
local settings = ...
local gpu, memory, above = settings.gpu, settings.memory, settings.above
assert(above == nil or type(above) == "number", "`above` must be a number of MiB")

local function largest_node(partition)
  local most = 0
  for _, node in ipairs(partition.node_types) do
    most = math.max(most, node.mem)
  end
  return most
end

local function send(job, name, why)
  assert(sfit.partition(name), "the site has no partition `" .. name .. "`")
  job.partition = name
  return why
end

sfit.rule("route-by-need", { summary = "picks the partition by GPUs or memory" }, function(job, partition)
  -- The least that one node must give: that of one task, or of all that are to share a node.
  local cpus = (job.cpus_per_task or 1) * (job.ntasks_per_node or 1)
  local needed = job.mem or (job.mem_per_cpu or 0) * cpus
  if job.partition then
    return
  elseif gpu and job.asks_for_gpus then
    return send(job, gpu, "the job asks for GPUs")
  elseif memory and needed > (above or largest_node(partition)) then
    return send(job, memory, "the job needs " .. sfit.show_mem(needed) .. " on a node")
  end
end)

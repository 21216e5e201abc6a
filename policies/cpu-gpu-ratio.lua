-- Refuses a GPU job that takes so many CPUs that the node's other GPUs would stand idle.
--
-- Settings:
--   cpus_per_gpu   the most CPUs for each GPU (default: an even share of the node's, on the partition's most
--                  generous node that has such GPUs)
--   warn           only warn (default: false)
local settings = ...
local fixed, complain = settings.cpus_per_gpu, settings.warn and sfit.warn or sfit.refuse
assert(fixed == nil or type(fixed) == "number", "`cpus_per_gpu` must be a number")

local function even_share(job, partition)
  local share = 0
  for _, node in ipairs(partition.node_types) do
    if node.gpus > 0 and (not job.gpu_type or node.gres["gpu:" .. job.gpu_type]) then
      share = math.max(share, math.ceil(node.cpus / node.gpus))
    end
  end
  return share
end

local summary = "limits the CPUs that a job holds for each GPU"

-- It runs last and looks at the allocation, so that CPUs which are held for the sake of memory count too.
sfit.rule("cpu-gpu-ratio", { summary = summary, last = true }, function(job, partition)
  local held = sfit.predict(job, { partition = job.partition and partition.name }).allocation
  local gpus = held and held.gres.gpu
  local limit = gpus and (fixed or even_share(job, partition))
  if gpus and held.cpus > gpus * limit then
    local message = "`%s` allows %g CPUs for each GPU, and this job would hold %d for %d: ask for more GPUs, or for %s"
    local less = partition.max_mem_per_cpu < math.huge and "fewer CPUs or less memory" or "fewer CPUs"
    complain(message:format(partition.name, limit, held.cpus, gpus, less))
  end
end)

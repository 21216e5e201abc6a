local SHORT_MINUTES, INTERACTIVE_MINUTES, NODE_MIB, CPUS_PER_GPU = 8 * 60, 4 * 60, 256000, 8

local function gpus(job)
  for _, field in ipairs({ "tres_per_node", "tres_per_job", "tres_per_task", "tres_per_socket" }) do
    if job[field] and job[field]:find("gpu") then
      return tonumber(job[field]:match("[:=](%d+)$")) or 1
    end
  end
  return 0
end

function slurm_job_submit(job_desc, part_list, submit_uid)
  if submit_uid == 0 then
    return slurm.SUCCESS
  end
  local minutes = job_desc.time_limit ~= slurm.NO_VAL and job_desc.time_limit or 60
  if job_desc.script == nil and minutes > INTERACTIVE_MINUTES then
    slurm.log_user("an interactive job may run for %d hours at most", INTERACTIVE_MINUTES / 60)
    return slurm.ESLURM_INVALID_TIME_LIMIT
  end
  if gpus(job_desc) > 0 then
    job_desc.partition = "gpu"
    if job_desc.cpus_per_task ~= slurm.NO_VAL16 and job_desc.cpus_per_task > CPUS_PER_GPU * gpus(job_desc) then
      slurm.log_user("ask for at most %d CPUs for each GPU", CPUS_PER_GPU)
      return slurm.ERROR
    end
  elseif job_desc.partition == nil and (job_desc.min_mem_per_node or 0) > NODE_MIB then
    job_desc.partition = "bigmem"
  end
  if minutes > SHORT_MINUTES and job_desc.account ~= "operations" then
    job_desc.qos = "long"
  end
  return slurm.SUCCESS
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
  if modify_uid ~= 0 and job_desc.qos and job_rec.time_limit > SHORT_MINUTES then
    slurm.log_user("a long job keeps its QOS")
    return slurm.ESLURM_ACCESS_DENIED
  end
  return slurm.SUCCESS
end

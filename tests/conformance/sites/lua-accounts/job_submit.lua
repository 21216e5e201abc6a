-- Tells the user what a script learns from the accounting database, and routes by it.
function slurm_job_submit(job_desc, part_list, submit_uid)
  if job_desc.comment == "biology" then
    job_desc.account = "biology"
  elseif job_desc.comment == "short" then
    job_desc.qos = "short"
  elseif job_desc.comment == "priority" and slurm.get_qos_priority then
    slurm.log_user("site: %.0f %s", slurm.get_qos_priority("short"), type(slurm.get_qos_priority("none") or nil))
  elseif job_desc.comment == "allowed" then
    slurm.log_user("site: %s %s %s", tostring(job_desc.assoc_qos), part_list.debug.qos, part_list.debug.allow_qos)
  end
  slurm.log_user("site: %s %s", tostring(job_desc.default_account), tostring(job_desc.default_qos))
  return slurm.SUCCESS
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
  return slurm.SUCCESS
end

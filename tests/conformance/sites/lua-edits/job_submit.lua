-- Makes the assignments in the job's comment, such as `min_cpus=4;partition=gpu`, and reads each one back.
local function value_of(text)
  if text == "nil" then
    return nil
  end
  return text:find("^[%u%d_]+$") and slurm[text] or tonumber(text) or text
end

function slurm_job_submit(job_desc, part_list, submit_uid)
  for name, text in (job_desc.comment or ""):gmatch("([%w_]+)=([^;]*)") do
    job_desc[name] = value_of(text)
    local value = job_desc[name]
    slurm.log_user("site: %s %s", name, type(value) == "number" and ("%.0f"):format(value) or tostring(value))
  end
  return slurm.SUCCESS
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
  return slurm.SUCCESS
end

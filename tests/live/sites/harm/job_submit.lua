-- Moves a job by what only the controller's machine can tell.
function slurm_job_submit(job)
  if job.name == "routed" then
    local pipe = io.popen("echo long")
    job.partition = pipe:read("*l")
    pipe:close()
  end
  if job.name == "capped" then job.min_mem_per_node = 1000 end
  return slurm.SUCCESS
end

function slurm_job_modify() return slurm.SUCCESS end

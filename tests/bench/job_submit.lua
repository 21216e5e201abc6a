-- Logs the controller's CPU time for each job in sfit's module. The benchmark fills in the folder.
package.path = "FOLDER/?.lua;" .. package.path
local sfit = require "sfit"
sfit.setup { adjust = true }

function slurm_job_submit(job_desc, part_list, submit_uid)
  local start = os.clock()
  local result = sfit.submit(job_desc, part_list)
  slurm.log_info("spent %f", os.clock() - start)
  return result
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
  return slurm.SUCCESS
end

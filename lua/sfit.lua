-- What a job_submit.lua loads with `require "sfit"`. Keep it in the same folder as libsfit.so.
--
--   local sfit = require "sfit"
--   sfit.setup { adjust = true }
--
--   function slurm_job_submit(job_desc, part_list, submit_uid)
--     return sfit.submit(job_desc, part_list)
--   end
--
--   function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
--     return sfit.modify(job_desc, job_rec, part_list, modify_uid)
--   end
--
-- Nothing here raises an error: whatever goes wrong is logged, and the job goes through unchanged.
local sfit = {}

-- sfit's own host passes the module in. `require` passes a name.
local open = ...
local folder = debug.getinfo(1, "S").source:match("^@(.*/)") or "./"
local advise, failure

local function start(settings)
  if type(open) ~= "function" then
    open = assert(package.loadlib(folder .. "libsfit.so", "luaopen_sfit_native"))()
  end
  if type(settings) == "table" and type(settings.policies) == "table" and next(settings.policies) == nil then
    settings.policies = nil
  end
  return open(settings or {})
end

local function log_error(problem)
  local text = tostring(problem):gsub("^runtime error: ", ""):gsub("%s*stack traceback:.*", "")
  slurm.log_error("sfit: %s; the job goes through unchanged", text)
end

function sfit.setup(settings)
  local ok, result = pcall(start, settings)
  advise, failure = ok and result, not ok and result
  if failure then
    log_error(failure)
  end
end

local function judge(job_desc, part_list, job_rec, uid)
  -- Slurm lets only an admin, an operator or a coordinator change the job of another user.
  if job_rec and assert(uid, "`sfit.modify` needs all four arguments of slurm_job_modify") ~= job_rec.user_id then
    return slurm.SUCCESS
  end
  local advice = advise(job_desc, part_list, job_rec)
  if not advice then
    return slurm.SUCCESS
  end
  for _, line in ipairs(advice.log) do
    slurm.log_info("sfit: uid %.0f: %s", uid or job_desc.user_id, line)
  end
  for _, line in ipairs(advice.messages) do
    slurm.log_user("%s", line)
  end
  for index, field in ipairs(advice.fields) do
    job_desc[field] = advice.values[index]
  end
  return advice.refuse or slurm.SUCCESS
end

local function guarded(...)
  if advise == nil then
    sfit.setup()
  end
  local ok, result = false, failure
  if advise then
    ok, result = pcall(judge, ...)
  end
  if not ok then
    log_error(result)
  end
  return ok and result or slurm.SUCCESS
end

function sfit.submit(job_desc, part_list)
  return guarded(job_desc, part_list)
end

function sfit.modify(job_desc, job_rec, part_list, modify_uid)
  return guarded(job_desc, part_list, job_rec, modify_uid)
end

return sfit

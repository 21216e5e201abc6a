-- Refuses a job that does not say how long it needs, since the scheduler cannot backfill it.
--
-- Settings:
--   except   partitions whose default time will do (default: none)
local settings = ...
assert(type(settings.except or {}) == "table", '`except` must be a list, such as { "debug" }')
local excepted = {}
for _, name in ipairs(settings.except or {}) do
  excepted[name] = true
end

local options = { summary = "refuses a job that has no time limit", updates = true }

sfit.rule("require-time", options, function(job, partition)
  if not excepted[partition.name] and (job.time == nil or job.time == math.huge) then
    local most = partition.max_time < math.huge and ", of at most " .. sfit.show_time(partition.max_time) or ""
    sfit.refuse(("a job in `%s` needs a time limit: add `--time`%s"):format(partition.name, most))
  end
end)

-- Ends in the way that the job's comment names, after an edit and a message.
local endings = {
  nothing = function() end,
  text = function() return "no" end,
  digits = function() return "2051" end,
  no = function() return false end,
  fraction = function() return 0.5 end,
  pair = function() return slurm.ERROR, "why" end,
  raise = function() error("site: raised") end,
  raise_bare = function() error("site: raised", 0) end,
  raise_table = function() error({}) end,
  caught = function() pcall(error, "x") return slurm.SUCCESS end,
  compare_nil = function(job) return job.min_mem_per_node > 5 and slurm.ERROR end,
  index_nil = function(job) return job.account:len() end,
  join_nil = function(job) slurm.log_user("site: " .. job.account) end,
  format_nil = function(job) slurm.log_user("site: %s", job.account) end,
  format_nil_first = function(job) slurm.log_user("site: %s %s", job.account, "x") end,
  format_flag = function(job) slurm.log_user("site: %s", job.cron_job) end,
  format_fraction = function(job) slurm.log_user("site: %d", job.min_cpus / 2) end,
  format_no_val = function(job) slurm.log_user("site: %d", job.pn_min_memory) end,
  percent = function() slurm.log_user("site: 100%") end,
  lines = function() slurm.log_user("site: one\nsite: two") slurm.user_msg("site: 100%") end,
  numbers = function(job)
    slurm.log_user("site: %s %s %s %s", job.min_cpus, "n" .. job.min_cpus * 4 / 2, tostring(slurm.NO_VAL64), 7 / 2)
    slurm.log_user("site: " .. table.concat({ job.min_cpus, slurm.NO_VAL, math.floor(job.min_cpus) }, " "))
  end,
  joined_gres = function(job) job.partition, job.gres = "gpu", "gpu:" .. job.min_cpus end,
  number_as_text = function(job) job.account = job.min_cpus slurm.log_user("site: %s", job.account) end,
  text_as_number = function(job) job.time_limit = "12" end,
  times = function()
    for _, time in ipairs({ "90", "1:30", "1-2", "UNLIMITED", "soon", "" }) do
      slurm.log_user("site: %.0f", slurm.time_str2mins(time))
    end
  end,
  own_constant = function() slurm.MINE = 2051 return slurm.MINE end,
  json = function() slurm.log_user("site: %s", slurm.from_json('{"a": [1, "b"]}').a[2]) end,
  qos = function() slurm.log_user("site: %s", tostring(slurm.get_qos_priority("high"))) end,
}

function slurm_job_submit(job_desc, part_list, submit_uid)
  job_desc.time_limit = 7
  slurm.log_user("site: before")
  print("not for the user")
  local ending = endings[job_desc.comment]
  if ending then
    return ending(job_desc)
  end
  return tonumber(job_desc.comment) or slurm[job_desc.comment]
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
  return slurm.SUCCESS
end

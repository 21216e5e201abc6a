-- Tells the user every field and constant that does not depend on the machine or the clock.
local job_fields = {
  "account", "acctg_freq", "admin_comment", "alloc_node", "argc", "argv", "array_inx", "assoc_comment",
  "batch_features", "bitflags", "boards_per_node", "burst_buffer", "clusters", "comment", "container",
  "contiguous", "core_spec", "cores_per_socket", "cpu_freq_gov", "cpu_freq_max", "cpu_freq_min",
  "cpus_per_task", "cpus_per_tres", "cron_job", "default_account", "default_qos", "delay_boot", "dependency",
  "end_time", "exc_nodes", "extra", "features", "gres", "group_id", "het_job_offset", "immediate", "licenses",
  "mail_type", "mail_user", "max_cpus", "max_nodes", "mcs_label", "mem_per_tres", "min_cpus",
  "min_mem_per_cpu", "min_mem_per_node", "min_nodes", "name", "network", "nice", "ntasks_per_board",
  "ntasks_per_core", "ntasks_per_gpu", "ntasks_per_node", "ntasks_per_socket", "ntasks_per_tres", "num_tasks",
  "oversubscribe", "pack_job_offset", "partition", "pn_min_cpus", "pn_min_memory", "pn_min_tmp_disk",
  "power_flags", "prefer", "priority", "qos", "reboot", "req_context", "req_nodes", "req_switch", "requeue",
  "reservation", "segment_size", "selinux_context", "shared", "site_factor", "sockets_per_board",
  "sockets_per_node", "spank_job_env", "spank_job_env_size", "std_err", "std_in", "std_out", "thread_spec",
  "threads_per_core", "time_limit", "time_min", "tres_bind", "tres_freq", "tres_per_job", "tres_per_node",
  "tres_per_socket", "tres_per_task", "user_id", "user_name", "wait4switch", "wckey",
}
local partition_fields = {
  "allow_accounts", "allow_alloc_nodes", "allow_groups", "allow_qos", "alternate", "billing_weights_str",
  "def_mem_per_cpu", "def_mem_per_node", "default_time", "deny_accounts", "deny_qos", "flag_default", "flags",
  "max_cpus_per_node", "max_cpus_per_socket", "max_mem_per_cpu", "max_mem_per_node", "max_nodes",
  "max_nodes_orig", "max_oversubscribe", "max_share", "max_time", "min_nodes", "min_nodes_orig", "name",
  "nodes", "priority_job_factor", "priority_tier", "qos", "state_up", "total_cpus", "total_nodes",
}
local slurm_fields = {
  "ALLOC_SID_ADMIN_HOLD", "ALLOC_SID_USER_HOLD", "CONSOLIDATE_SEGMENTS", "EXPEDITED_REQUEUE",
  "GRES_ALLOW_TASK_SHARING", "GRES_DISABLE_BIND", "GRES_ENFORCE_BIND", "GRES_MULT_TASKS_PER_SHARING",
  "GRES_ONE_TASK_PER_SHARING", "INFINITE", "INFINITE64", "JOB_SHARED_MCS", "JOB_SHARED_NONE", "JOB_SHARED_OK",
  "JOB_SHARED_USER", "KILL_INV_DEP", "MAIL_INVALID_DEPEND", "MAIL_JOB_BEGIN", "MAIL_JOB_END", "MAIL_JOB_FAIL",
  "MAIL_JOB_REQUEUE", "MAIL_JOB_STAGE_OUT", "MAIL_JOB_TIME100", "MAIL_JOB_TIME50", "MAIL_JOB_TIME80",
  "MAIL_JOB_TIME890", "MEM_PER_CPU", "NICE_OFFSET", "NO_KILL_INV_DEP", "NO_VAL", "NO_VAL16", "NO_VAL64",
  "NO_VAL8", "SHARED_FORCE", "SPREAD_JOB", "SPREAD_SEGMENTS", "STEPMGR_ENABLED", "SUCCESS", "USE_MIN_NODES",
  "error", "from_json", "from_yaml", "get_qos_priority", "jobs", "log", "log_debug", "log_debug2",
  "log_debug3", "log_debug4", "log_error", "log_info", "log_user", "log_verbose", "reservations",
  "time_str2mins", "to_json", "to_yaml", "user_msg",
}

local function show(record, names)
  local parts = {}
  for _, name in ipairs(names) do
    local value = record[name]
    if type(value) == "number" then
      parts[#parts + 1] = string.format("%s=%.0f", name, value)
    elseif type(value) == "string" or type(value) == "boolean" then
      parts[#parts + 1] = string.format("%s='%s'", name, tostring(value))
    elseif value ~= nil then
      parts[#parts + 1] = name .. ":" .. type(value)
    end
  end
  slurm.log_user("site: %s", table.concat(parts, " "))
end

local function sorted_keys(record, pattern)
  local keys = {}
  for key in pairs(record) do
    keys[#keys + 1] = key:find(pattern) and key or nil
  end
  table.sort(keys)
  return keys
end

function slurm_job_submit(job_desc, part_list, submit_uid)
  if job_desc.comment == "partitions" then
    for _, name in ipairs(sorted_keys(part_list, "")) do
      show(part_list[name], partition_fields)
    end
  elseif job_desc.comment == "constants" then
    show(slurm, slurm_fields)
    show(slurm, sorted_keys(slurm, "^E[SRI]"))
    show(slurm, sorted_keys(slurm, "^SLURM"))
  elseif job_desc.comment == "script" then
    job_desc.environment.ADDED = "yes"
    show(job_desc.environment, { "ADDED", "GIVEN", "ABSENT" })
    slurm.log_user("site: %s %.0f %d", (job_desc.script:gsub("\n", "|")), submit_uid, #sorted_keys(job_desc, ""))
  else
    show(job_desc, job_fields)
  end
  return slurm.SUCCESS
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
  return slurm.SUCCESS
end

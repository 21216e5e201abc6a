-- Tells the user each option that is not as it is by default, and refuses the job.
local NAMES = [[
type partition time time-min nodes ntasks cpus-per-task mem mem-per-cpu mem-per-gpu tmp ntasks-per-node gres
gpus gpus-per-node gpus-per-task cpus-per-gpu ntasks-per-gpu ntasks-per-core gres-flags mincpus account qos
reservation constraint exclusive oversubscribe overcommit hint threads-per-core cores-per-socket sockets-per-
node extra-node-info core-spec distribution nodelist exclude contiguous licenses array dependency begin
deadline hold job-name comment output export mail-type nice requeue no-requeue wrap priority no-kill open-mode
pty immediate nonsense
]]
local defaults = {}

function slurm_cli_setup_defaults(options)
  for name in NAMES:gmatch("%S+") do
    defaults[name] = options[name]
  end
  return slurm.SUCCESS
end

function slurm_cli_pre_submit(options)
  for name in NAMES:gmatch("%S+") do
    if options[name] ~= defaults[name] or options.comment == "all" then
      slurm.log_info("site: %s=%s", name, tostring(options[name]))
    end
  end
  return slurm.ERROR
end

function slurm_cli_post_submit()
  return slurm.SUCCESS
end

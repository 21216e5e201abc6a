function slurm_cli_setup_defaults(options, early)
  options["time"] = "45"
  return slurm.SUCCESS
end
function slurm_cli_pre_submit(options, offset)
  if options["partition"] == "gpu" and options["gpus"] == nil and options["gpus-per-node"] == nil
      and not (options["gres"] or ""):find("gpu") then
    slurm.log_error("site: ask for a GPU")
    return slurm.ERROR
  end
  if options["partition"] == "bigmem" then options["account"] = "biology" end
  if options["partition"] == nil and options["gpus"] then options["partition"] = "gpu" end
  return slurm.SUCCESS
end
function slurm_cli_post_submit() return slurm.SUCCESS end

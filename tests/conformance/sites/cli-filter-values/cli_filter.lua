function slurm_cli_setup_defaults() return slurm.SUCCESS end
function slurm_cli_pre_submit(options)
  slurm.log_info("site: %s %s %s", options["mail-type"], options["signal"], options["switches"])
  return slurm.SUCCESS
end
function slurm_cli_post_submit() return slurm.SUCCESS end

-- Runs the Lua that a case gives in the variables DEFAULTS and FILTER.
local function run(variable, ...)
  local code = "local o, offset = ... " .. (os.getenv(variable) or "") .. " do return 0 end"
  return (loadstring or load)(code)(...)
end

function slurm_cli_setup_defaults(options)
  return run("DEFAULTS", options)
end

function slurm_cli_pre_submit(options, offset)
  return run("FILTER", options, offset)
end

function slurm_cli_post_submit()
  return slurm.SUCCESS
end

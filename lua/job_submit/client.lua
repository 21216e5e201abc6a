-- Turns what host.lua has built into what sbatch, salloc and srun give a cli_filter.lua.
local ask, functions = ...
local type, error, rawget, setmetatable, tostring, tonumber = type, error, rawget, setmetatable, tostring, tonumber
local getenv, log = os.getenv, functions.log
local stored = {}

local Options = {}

function Options.__index(_, name)
  return ask("client option", tostring(name))
end

function Options.__newindex(_, name, value)
  if type(value) ~= "string" and type(value) ~= "number" then
    error("bad argument #3 to 'newindex' (string expected, got " .. type(value) .. ")", 2)
  end
  ask("client sets", tostring(name), tostring(value))
end

function os.getenv(name)
  local value, is_stubbed = ask("client variable", tostring(name))
  if is_stubbed then
    return getenv(name)
  end
  return value
end

-- The log is the user's terminal, which shows errors and the level `info`.
functions.error = functions.user_msg
function functions.log(level, ...)
  return (level == 0 and functions.error or log)(...)
end

functions.user_msg, functions.log_user = false, false
function slurm.cli_store(key, text) stored[key] = text end
function slurm.cli_retrieve(key) return stored[key] end
function slurm.json_cli_options() return ask("client options", "") end
function slurm.json_env() return ask("client variables", "") end

local calls = { shared = { Options, stored } }

-- The command goes on after an error in either function, so each is called by itself.
function calls.defaults()
  local set_up = rawget(_G, "slurm_cli_setup_defaults")
  local code = tonumber((set_up(setmetatable({}, Options))))
  if code and code ~= 0 then
    return code
  end
  ask("client starts again", "")
  return (set_up(setmetatable({}, Options)))
end

function calls.filter(component)
  ask("client has defaults", "")
  return (rawget(_G, "slurm_cli_pre_submit")(setmetatable({}, Options), tonumber(component)))
end

return calls

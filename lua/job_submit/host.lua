-- Builds the `slurm` table and the arguments of a script's functions, in the shapes that the controller
-- gives them. Every value comes from `ask`, which the host supplies anew for each call.
local partition_names, seal = ...
local setmetatable, select, type, error, next, rawget = setmetatable, select, type, error, next, rawget
local format, tostring, unpack = string.format, tostring, table.unpack or unpack
local ipairs, pairs, print = ipairs, pairs, print
local ask

local function key_of(name)
  if type(name) ~= "string" and type(name) ~= "number" then
    error("bad argument #2 to 'index' (string expected, got " .. type(name) .. ")", 3)
  end
  return type(name) == "string" and name or tostring(name)
end

local function assigner(question)
  return function(_, name, value)
    local wanted = ask(question, key_of(name), value, type(value) == "number" and tostring)
    if wanted then
      error(format("bad argument #3 to 'newindex' (%s expected, got %s)", wanted, type(value)), 2)
    end
  end
end

local Environment = {
  __index = function(_, name) return ask("variable", key_of(name)) end,
  __newindex = assigner("set variable"),
}

local JobDesc = { __newindex = assigner("set") }
function JobDesc.__index(_, name)
  if name == "environment" then
    return setmetatable({}, Environment)
  end
  return ask("get", key_of(name))
end

-- An empty table that answers for one partition or job, so that `pairs` finds nothing in it.
local function record(question, index)
  return seal({}, {
    __index = function(_, name) return ask(question, key_of(name), index) end,
    __newindex = function() end,
  })
end

local partitions, records, queue = {}, nil, nil

local function part_list(hidden)
  local list = {}
  for index = 1, #partition_names do
    if not (hidden and hidden[index]) then
      partitions[index] = partitions[index] or record("partition", index)
      list[partition_names[index]] = partitions[index]
    end
  end
  return list
end

local function jobs()
  local ids = ask("jobs", "", not records)
  if ids then
    records = {}
    for index, id in ipairs(ids) do
      records[index] = { id, record("job", index) }
    end
  end
  if not queue then
    queue = {}
    for index = 1, #records do
      queue[records[index][1]] = records[index][2]
    end
  end
  return queue
end

local function last(...)
  local value = select(-1, nil, ...)
  return (type(value) == "string" or type(value) == "number") and tostring(value) or nil
end

local functions = {}
function functions.user_msg(...) ask("tell", "", last(...)) end
function functions.log(...) print(last(...)) end
functions.error = functions.log

-- The controller unpacks the arguments from a table, which loses a nil at the end.
function functions.log_user(...) slurm.user_msg(format(unpack({ ... }))) end
function functions.log_error(...) slurm.error(format(unpack({ ... }))) end
for level, name in ipairs({ "info", "verbose", "debug", "debug2", "debug3", "debug4" }) do
  functions["log_" .. name] = function(...) slurm.log(level - 1, format(unpack({ ... }))) end
end

for _, name in ipairs({ "time_str2mins", "get_qos_priority", "from_json", "to_json", "from_yaml", "to_yaml" }) do
  functions[name] = function(value)
    local result, problem = ask(name, "", value)
    return problem and error(problem, 2) or result
  end
end

-- Constants and functions are asked for on first use. Error codes are asked for each time, so that a refusal can
-- be traced to its line.
local constants = setmetatable({}, {
  __index = function(known, name)
    if name == "jobs" then
      return jobs()
    elseif type(name) ~= "string" then
      return nil
    end
    local value, lasts = ask("slurm", name)
    if lasts then
      value = functions[name] ~= false and (functions[name] or value) or nil
      known[name] = value
    end
    return value
  end,
})

-- The table itself holds only what the script puts in it, which keeps it cheap to put back.
slurm = setmetatable({}, {
  __index = constants,
  __metatable = false,
  __pairs = function(own)
    local all = ask("whole slurm", "")
    for name, f in next, functions do
      all[name] = all[name] and f
    end
    all.jobs, all.reservations = jobs(), constants.reservations
    for name, value in next, own do
      all[name] = value
    end
    return pairs(all)
  end,
})

-- A script can reach these, so they are put back with its own tables.
local calls = { shared = { JobDesc, Environment } }

-- For client.lua.
function calls.client(chunk)
  return chunk(function(...) return ask(...) end, functions)
end

function calls.enter(asker, f, ...)
  ask = asker
  return (f(...))
end

function calls.submit(asker, hidden, uid)
  ask, queue = asker, nil
  return (rawget(_G, "slurm_job_submit")(setmetatable({}, JobDesc), part_list(hidden), uid))
end

function calls.modify(asker, hidden, uid)
  ask, queue = asker, nil
  return (rawget(_G, "slurm_job_modify")(setmetatable({}, JobDesc), record("job", 0), part_list(hidden), uid))
end

return calls

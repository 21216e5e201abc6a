-- Makes a script's answer depend on its request alone: its variables are put back after each call, and
-- neither random numbers nor the order of `pairs` vary from state to state.
local host = ...
local next, type, rawget, rawset, getmetatable = next, type, rawget, rawset, getmetatable
local getupvalue, setupvalue, is_from_file = host.debug.getupvalue, host.debug.setupvalue, host.is_from_file
local random, randomseed, ipairs, loaded = math.random, math.randomseed, ipairs, package.loaded

-- Putting back costs time for every value watched. A table that goes past this is taken to be constant data.
local MOST_VALUES = 2000
local MOST_UPVALUES = 255
local LIBRARIES = { string, table, math, io, os, coroutine, debug, package, utf8 }

local tables, upvalues, seeded = {}, {}, false

function math.random(...)
  if not seeded then
    seeded = true
    randomseed(0)
  end
  host.assume("the random numbers that a Lua script draws")
  return random(...)
end

function math.randomseed() end

-- Lua 5.4 hashes strings with a seed that differs in each state. Here they come last, and sorted.
local pairs, sort, metatable_of, plain = pairs, table.sort, host.debug.getmetatable, {}

function _G.pairs(object)
  local own = (metatable_of(object) or plain).__pairs
  if own then
    return own(object)
  elseif type(object) ~= "table" then
    return pairs(object)
  end
  local keys, names, index = {}, {}, 0
  for key in next, object do
    local list = type(key) == "string" and names or keys
    list[#list + 1] = key
  end
  sort(names)
  local others = #keys
  return function()
    repeat
      index = index + 1
      local key = names[index - others]
      if index <= others then
        key = keys[index]
      end
      local value = rawget(object, key)
      if value ~= nil then
        return key, value
      end
    until key == nil
  end, object
end

function host.keep_state(...)
  local queue, seen, room = {}, {}, MOST_VALUES
  for _, library in next, LIBRARIES do
    seen[library] = true
  end
  tables, upvalues = {}, {}

  -- Most functions are the library's, which has no variables.
  local function reach(value)
    local kind = type(value)
    if (kind == "table" or kind == "function" and getupvalue(value, 1)) and not seen[value] then
      seen[value], queue[#queue + 1] = true, value
    end
  end

  local function watch_table(object)
    local copy, count = {}, 0
    for key, value in next, object do
      copy[key], count = value, count + 1
    end
    if count < room then
      room = room - count - 1
      tables[#tables + 1] = { object, copy, count }
      for _, value in next, copy do
        reach(value)
      end
      reach(getmetatable(object))
    end
  end

  local function watch_function(f)
    for index = 1, MOST_UPVALUES do
      local name, value = getupvalue(f, index)
      if not name then
        return
      elseif name ~= "_ENV" and name ~= "__sfit" then
        upvalues[#upvalues + 1] = { f, index, value }
        reach(value)
      end
    end
  end

  for _, root in ipairs({ _G, loaded, ... }) do
    reach(root)
  end
  for _, value in ipairs(queue) do
    if type(value) == "table" then
      watch_table(value)
    elseif is_from_file(value) then
      watch_function(value)
    end
  end
end

function host.restore_state()
  seeded = false
  for index = 1, #tables do
    local watched = tables[index]
    local object, copy, missing = watched[1], watched[2], watched[3]
    for key, value in next, object do
      local kept = copy[key]
      if kept == nil then
        rawset(object, key, nil)
      elseif kept == value then
        missing = missing - 1
      end
    end
    if missing > 0 then
      for key, value in next, copy do
        rawset(object, key, value)
      end
    end
  end
  for index = 1, #upvalues do
    local watched = upvalues[index]
    setupvalue(watched[1], watched[2], watched[3])
  end
end

-- Puts a script's variables back after each call, so that its answer depends on its request alone. Where that cannot
-- be done the state is spoilt, and its owner loads the script again.
local host = ...
local next, type, rawset, ipairs, loaded = next, type, rawset, ipairs, package.loaded
local getmetatable, setmetatable, metatable_of = getmetatable, setmetatable, host.debug.getmetatable
local getupvalue, setupvalue, is_scripts = host.debug.getupvalue, host.debug.setupvalue, host.is_scripts
local LIBRARIES = { string, table, math, coroutine, debug, utf8 }

-- `sealed` are the sandbox's own tables, which are not worth putting back: only these three functions can change one.
local tables, upvalues, watched, sealed, spoilt, always_spoilt = {}, {}, {}, {}, false, false

function host.spoil()
  spoilt = true
end

function host.seal(object, meta)
  sealed[setmetatable(object, meta)] = true
  return object
end

function _G.rawset(object, key, value)
  spoilt = spoilt or sealed[object]
  return rawset(object, key, value)
end

function _G.getmetatable(object)
  spoilt = spoilt or sealed[object] or type(object) == "string"
  return getmetatable(object)
end

function _G.setmetatable(object, meta)
  spoilt = spoilt or sealed[object] or watched[object] and metatable_of(object) ~= meta
  return setmetatable(object, meta)
end

-- Putting back takes time for each entry, so a library keeps its entries behind an empty table.
local function emptied(library)
  local entries = {}
  for name, value in next, library do
    entries[name], library[name] = value, nil
  end
  host.seal(library, { __index = entries, __pairs = function() return pairs(entries) end })
  return entries
end

function host.keep_state(...)
  local queue, seen = {}, {}
  tables, upvalues, always_spoilt = {}, {}, host.has_coroutines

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
      reach(key)
      reach(value)
    end
    tables[#tables + 1], watched[object] = { object, copy, count }, true
    if not sealed[object] then
      reach(metatable_of(object))
    end
  end

  local function watch_function(f)
    for index = 1, 255 do
      local name, value = getupvalue(f, index)
      if not name then
        return
      elseif name == "_ENV" then
        reach(value)
      elseif name ~= "__sfit" then
        upvalues[#upvalues + 1] = { f, index, value }
        reach(value)
      end
    end
  end

  for _, library in ipairs(LIBRARIES) do
    for _, value in next, metatable_of(library) and {} or emptied(library) do
      reach(value)
    end
  end
  for _, root in ipairs({ _G, loaded, ... }) do
    reach(root)
  end
  for _, value in ipairs(queue) do
    if type(value) == "table" then
      watch_table(value)
    elseif is_scripts(value) then
      watch_function(value)
    else
      -- What `gmatch` returns keeps its place in a text, where nothing can put it back.
      local name, first = getupvalue(value, 1)
      always_spoilt = always_spoilt or name == "" and type(first) == "string"
    end
  end
  host.keep_addresses()
  spoilt = false
  host.start_afresh()
end

-- Returns whether all is as it was.
function host.restore_state()
  host.start_afresh()
  for index = 1, #tables do
    local kept = tables[index]
    local object, copy, missing = kept[1], kept[2], kept[3]
    for key, value in next, object do
      local old = copy[key]
      if old == value then
        missing = missing - 1
      elseif old == nil then
        rawset(object, key, nil)
      end
    end
    if missing > 0 then
      for key, value in next, copy do
        rawset(object, key, value)
      end
    end
  end
  for index = 1, #upvalues do
    local kept = upvalues[index]
    setupvalue(kept[1], kept[2], kept[3])
  end
  return not (spoilt or always_spoilt)
end

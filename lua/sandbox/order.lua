-- Gives `pairs` and `next` one order: numbers, then names as the alphabet has them, then other keys. Lua's own order
-- differs from state to state. `host.walked` is set where that could matter, and `host.reversed` tries another.
local host = ...
local type, next, pairs, rawget, tostring, setmetatable = type, next, pairs, rawget, tostring, setmetatable
local sort, concat, floor, metatable_of = table.sort, table.concat, math.floor, host.debug.getmetatable

local RANK = { number = 1, string = 2 }
local NO_METATABLE = {}

local function descending(a, b)
  return a > b
end

local function before(a, b)
  local rank, other = RANK[type(a)] or 3, RANK[type(b)] or 3
  if rank ~= other then
    return rank < other
  elseif rank == 3 then
    return host.address(a) < host.address(b)
  elseif rank == 2 and host.reversed then
    return a > b
  end
  return a < b
end

-- What tells one key that is a table or a function from another, apart from its address.
local function described(value, depth)
  local kind, parts = type(value), {}
  if kind == "function" then
    return tostring(host.debug.getinfo(value, "S").linedefined)
  elseif kind ~= "table" then
    return (RANK[kind] or kind == "boolean") and tostring(value) or kind
  end
  for key, item in next, depth > 0 and value or parts do
    parts[#parts + 1] = described(key, depth - 1) .. "=" .. described(item, depth - 1)
  end
  sort(parts)
  return concat(parts, ",")
end

local function sort_others(keys, object)
  local descriptions = {}
  for index = 1, #keys do
    descriptions[keys[index]] = described(keys[index], 2) .. ":" .. described(rawget(object, keys[index]), 2)
  end
  sort(keys, function(a, b) return descriptions[a] < descriptions[b] end)
  for index = 1, #keys do
    host.address(keys[index])
  end
  sort(keys, before)
end

local function keys_of(object)
  local keys, count, is_list, names, others = {}, 0, true, {}, nil
  for key in next, object do
    local kind = type(key)
    if kind == "number" then
      count = count + 1
      keys[count], is_list = key, is_list and key == count
    elseif kind == "string" then
      names[#names + 1] = key
    else
      others = others or {}
      others[#others + 1] = key
    end
  end
  if not is_list then
    sort(keys)
  end
  if names[2] then
    host.walked = true
    sort(names, host.reversed and descending or nil)
  end
  if count == 0 and not others then
    return names
  end
  for index = 1, #names do
    keys[count + index] = names[index]
  end
  if others then
    sort_others(others, object)
    for index = 1, #others do
      keys[#keys + 1] = others[index]
    end
  end
  return keys
end

-- The first entry past this position that the script has not removed, and its position.
local function entry_after(object, keys, position)
  for index = position + 1, #keys do
    local value = rawget(object, keys[index])
    if value ~= nil then
      return keys[index], value, index
    end
  end
  return nil, nil, #keys
end

function _G.pairs(object)
  local own = rawget(metatable_of(object) or NO_METATABLE, "__pairs")
  if own then
    return own(object)
  elseif type(object) ~= "table" then
    return pairs(object)
  end
  local keys, position = keys_of(object), 0
  return function()
    local key, value
    key, value, position = entry_after(object, keys, position)
    return key, value
  end, object
end

-- `next(t) == nil` is how a script asks whether a table is empty, so that sorts nothing.
local function first_key(object)
  local first
  for key in next, object do
    if not RANK[type(key)] then
      return keys_of(object)[1]
    elseif first and type(key) == "string" then
      host.walked = true
    end
    first = (first == nil or before(key, first)) and key or first
  end
  return first
end

function _G.next(object, last)
  if type(object) ~= "table" or next(object) == nil then
    return next(object)
  end
  local walks = host.walks or setmetatable({}, { __mode = "k" })
  host.walks = walks
  if last == nil then
    local key = first_key(object)
    walks[object] = nil
    return key, rawget(object, key)
  end
  local keys = walks[object] or keys_of(object)
  walks[object] = keys
  local low, high = 0, #keys
  while low < high do
    local middle = floor((low + high + 1) / 2)
    if before(last, keys[middle]) then
      high = middle - 1
    else
      low = middle
    end
  end
  local key, value = entry_after(object, keys, low)
  if key == nil then
    return nil
  end
  return key, value
end

-- Makes Lua 5.4 stand in for the Lua that a controller is linked to.
--
-- The versions differ most in how a number becomes text: 2.0 is "2" in 5.1 and "2.0" later. `host.old` says
-- which applies. Wherever it matters `host.differed` is set, so that the other answer can be sought too.
local host = ...
local type, select, error, tostring, getmetatable = type, select, error, tostring, getmetatable
local number_type, tointeger = math.type, math.tointeger
local format, gmatch, gsub, concat, unpack = string.format, string.gmatch, string.gsub, table.concat, table.unpack
local find, remove, date = string.find, table.remove, os.date
local raw_debug, math, setmetatable = host.debug, math, setmetatable

local function old()
  host.differed = true
  return host.old
end

local function text(value)
  if type(value) == "number" and number_type(value) == "float" and value % 1 == 0 and old() then
    return format("%.14g", value)
  end
  return tostring(value)
end
host.text, _G.tostring = text, text

local function as_text(value)
  return type(value) == "number" and text(value) or value
end

-- Lua 5.1 drops the fraction of a number that should be whole.
local function as_whole(value)
  if type(value) == "number" and not tointeger(value) and old() then
    return tointeger((math.modf(value))) or math.mininteger
  end
  return value
end

-- `a .. b` is compiled as `a .. joints[names] .. b`. Lua works from the right, so a joint first
-- takes the right operand and then meets the left one. `names` describes both, for error messages.
local Joint, is_joint, right = {}, {}, nil

local function operand(value, name)
  local kind = type(value)
  if kind == "number" then
    return text(value)
  elseif not (getmetatable(value) or {}).__concat then
    local layout = name == "" and "a %s value" or host.old and name .. " (a %s value)" or "a %s value (" .. name .. ")"
    error("attempt to concatenate " .. format(layout, kind), 3)
  end
  return value
end

function Joint.__concat(left, other)
  if is_joint[left] then
    right = other
    return left
  end
  local second = right
  if type(left) ~= "string" then
    left = operand(left, other.left)
  end
  if type(second) ~= "string" then
    second = operand(second, other.right)
  end
  return left .. second
end

host.joints = setmetatable({}, {
  __index = function(joints, names)
    local joint = setmetatable({ left = names:match("^[^|]*"), right = names:match("[^|]*$") }, Joint)
    joints[names], is_joint[joint] = joint, true
    return joint
  end,
})

function string.format(layout, ...)
  local count, values, index = select("#", ...), { ... }, 0
  layout = as_text(layout)
  for letter in gmatch(type(layout) == "string" and layout or "", "%%[-+ #%d.]*(.)") do
    index = index + (letter == "%" and 0 or 1)
    local value = values[index]
    local kind = type(value)
    if letter == "s" and kind == "number" then
      values[index] = text(value)
    elseif letter == "s" and kind ~= "string" and index <= count and old() then
      error(format("bad argument #%d to 'format' (string expected, got %s)", index + 1, kind), 2)
    elseif kind == "number" and find("cdiouxX", letter, 1, true) then
      values[index] = as_whole(value)
    end
  end
  return host.format(layout, values, count)
end

function table.concat(list, separator, first, last)
  if type(list) ~= "table" then
    return concat(list)
  end
  separator = as_text(separator)
  local words = {}
  first, last = first or 1, last or #list
  for index = first, last do
    local value = list[index]
    words[index] = as_text(value)
    if value == nil then
      break
    end
  end
  return concat(words, separator, first, last)
end

-- Lua 5.1 lets `%` stand before any character of a replacement.
function string.gsub(subject, pattern, replacement, most)
  if type(replacement) == "number" then
    replacement = text(replacement)
  elseif type(replacement) == "string" and replacement:find("%%[^%d%%]") then
    replacement = gsub(replacement, "%%(.)", function(letter)
      return letter:find("[^%d%%]") and old() and letter or nil
    end)
  end
  return gsub(as_text(subject), pattern, replacement, most)
end

-- Lua's messages call a function by the name of its variable, so each has its own.
local match, len, lower, upper, sub, rep = string.match, string.len, string.lower, string.upper, string.sub, string.rep
function string.find(subject, ...) return find(as_text(subject), ...) end
function string.match(subject, ...) return match(as_text(subject), ...) end
function string.len(subject) return len(as_text(subject)) end
function string.lower(subject) return lower(as_text(subject)) end
function string.upper(subject) return upper(as_text(subject)) end
function string.sub(subject, first, last) return sub(as_text(subject), as_whole(first), as_whole(last)) end
function string.rep(subject, count, separator) return rep(as_text(subject), as_whole(count), separator) end

-- Lua 5.1 also finds an empty match right after another, so `[^,]*` splits "a,b" in four.
function string.gmatch(subject, pattern, from)
  subject = as_text(subject)
  if type(pattern) ~= "string" or not find("", pattern) or not old() then
    return gmatch(subject, pattern, from)
  end
  local position = 1
  return function()
    local found = { find(subject, pattern, position) }
    if found[1] then
      position = math.max(found[2], found[1]) + 1
      return unpack(#found > 2 and found or { [3] = subject:sub(found[1], found[2]) }, 3, math.max(#found, 3))
    end
  end
end

function table.remove(list, position)
  if position and (position < 1 or position > #list + 1) and old() then
    return nil
  end
  return remove(list, position)
end

function os.date(layout, time) return date(layout, as_whole(time)) end

local exit_result = host.exit_result

function host.exit_result(status)
  if old() then
    return status * 256
  end
  return exit_result(status)
end

function host.pipe_result(status)
  if status ~= 0 and old() then
    return true
  end
  return exit_result(status)
end

-- What only Lua 5.1 has.

local function environment_of(f)
  f = type(f) == "function" and f or raw_debug.getinfo((f or 1) + 2, "f").func
  local info = raw_debug.getinfo(f, "Su")
  for index = 1, info.source ~= "=sfit" and info.nups or 0 do
    local name, value = raw_debug.getupvalue(f, index)
    if name == "_ENV" then
      return f, index, value
    end
  end
  return f
end

local function setfenv(level, environment)
  local f, index = environment_of(level)
  if index then
    raw_debug.upvaluejoin(f, index, function() return environment end, 1)
  end
  return f
end

local function add_old_library()
  _G.unpack, _G.loadstring, _G.setfenv = unpack, load, setfenv
  string.gfind, math.mod = string.gmatch, math.fmod
  function _G.getfenv(level) return select(3, environment_of(level)) or _G end
  function table.getn(list) return #list end
  function package.seeall(module) setmetatable(module, { __index = _G }) end

  function table.maxn(list)
    local most = 0
    for key in pairs(list) do
      most = type(key) == "number" and key > most and key or most
    end
    return most
  end

  for name, walk in pairs({ foreach = pairs, foreachi = ipairs }) do
    table[name] = function(list, f)
      for key, value in walk(list) do
        local result = f(key, value)
        if result ~= nil then
          return result
        end
      end
    end
  end

  function _G.module(name, ...)
    local module = package.loaded[name] or _G[name] or {}
    module._M, module._NAME, package.loaded[name], _G[name] = module, name, module, module
    setfenv(2, module)
    for _, option in ipairs({ ... }) do
      option(module)
    end
  end
end

local function remove_new_library()
  _G.utf8, _G.rawlen, _G.warn, _G.bit32, package.loaded.bit32 = nil, nil, nil, nil, nil
  table.unpack, table.pack, table.move = nil, nil, nil
  math.type, math.tointeger, math.ult, math.maxinteger = nil, nil, nil, nil
  string.pack, string.unpack, string.packsize = nil, nil, nil
end

-- Unless the version is `certain`, a script may use the library of either.
function host.become(version, certain)
  host.old, _G._VERSION = version == "5.1", "Lua " .. version
  if version == "5.3" or not certain then
    _G.bit32, package.loaded.bit32 = host.bit32, host.bit32
  end
  if host.old or not certain then
    add_old_library()
  end
  if host.old and certain then
    remove_new_library()
  end
end

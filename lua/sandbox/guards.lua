-- Closes the ways in which a script could outlive a stop, or load code that was not checked.
local host = ...
local error, type, select, rawget, rawset = error, type, select, rawget, rawset
local pcall, xpcall, setmetatable = pcall, xpcall, setmetatable
local create, resume, getinfo = coroutine.create, coroutine.resume, debug.getinfo
local unpack, concat, rep = table.unpack or unpack, table.concat, string.rep

host.debug = debug
host.text = tostring

if _VERSION == "Lua 5.1" then
  local without_arguments = xpcall
  xpcall = function(f, handler, ...)
    local count, arguments = select("#", ...), { ... }
    return without_arguments(function() return f(unpack(arguments, 1, count)) end, handler)
  end
end

function host.protect(f, ...)
  local ok, result = xpcall(f, host.caught, ...)
  return ok, result
end

-- `host.check` raises again if the script has been stopped, so nothing can catch a stop.
local function checked(ok, ...)
  if not ok then
    host.check((...) == "not enough memory")
  end
  return ok, ...
end

function _G.pcall(...)
  return checked(pcall(...))
end

function _G.xpcall(f, handler, ...)
  -- A handler runs with the clock off when the clock itself raised the error.
  local function unless_stopped(problem)
    if pcall(host.check, false) then
      return handler(problem)
    end
  end
  return checked(xpcall(f, unless_stopped, ...))
end

function coroutine.resume(...)
  return checked(resume(...))
end

local function unwrapped(ok, ...)
  if not ok then
    error((...), 0)
  end
  return ...
end

function coroutine.wrap(f)
  local thread = create(f)
  return function(...)
    return unwrapped(checked(resume(thread, ...)))
  end
end

-- Finalizers also run with the clock off. Lua 5.1 ignores them on tables, and so does the sandbox.
function _G.setmetatable(object, meta)
  local finalizer = type(meta) == "table" and rawget(meta, "__gc")
  if not finalizer then
    return setmetatable(object, meta)
  end
  rawset(meta, "__gc", nil)
  setmetatable(object, meta)
  rawset(meta, "__gc", finalizer)
  return object
end
_G.newproxy = nil

-- Repeating nothing takes no memory, so no limit would end it.
function string.rep(text, count, separator)
  if text == "" and (separator or "") == "" then
    return ""
  end
  return rep(text, count, separator)
end

-- Nor does moving nothing. No table within the limit has this many elements.
local move = table.move
table.move = move and function(from, first, last, ...)
  if (tonumber(last) or 0) * 1.0 - (tonumber(first) or 0) > 2 ^ 23 then
    error("bad argument #3 to 'move' (too many elements to move)", 2)
  end
  return move(from, first, last, ...)
end

-- The clock cannot interrupt a match, so each is first tried where it can.
local rehearse, find, match, gmatch, gsub = host.rehearse, string.find, string.match, string.gmatch, string.gsub

function string.find(subject, pattern, from, plain)
  if not plain then
    rehearse(subject, pattern, from)
  elseif type(subject) == "string" and type(pattern) == "string" and #subject * #pattern > 1e10 then
    rehearse(subject, gsub(pattern, "%W", "%%%0"), from)
  end
  return find(subject, pattern, from, plain)
end

function string.match(subject, pattern, from)
  rehearse(subject, pattern, from)
  return match(subject, pattern, from)
end

function string.gmatch(subject, pattern, from)
  rehearse(subject, pattern, from, true)
  return gmatch(subject, pattern, from)
end

function string.gsub(subject, pattern, replacement, most)
  rehearse(subject, pattern, 1, most ~= 1)
  return gsub(subject, pattern, replacement, most)
end
string.gfind = string.gfind and string.gmatch

function _G.load(source, name, _, environment)
  if type(source) == "function" then
    local pieces = {}
    for piece in source do
      if piece == "" then
        break
      end
      pieces[#pieces + 1] = piece
    end
    source = concat(pieces)
  end
  if type(source) ~= "string" then
    error("bad argument #1 to 'load' (string expected, got " .. type(source) .. ")", 2)
  end
  return host.compile(source, name or source, environment)
end
_G.loadstring = loadstring and _G.load

-- Scripts use these two to name themselves in their logs. The rest of `debug` would open the sandbox.
_G.debug = { traceback = debug.traceback }
function _G.debug.getinfo(level, what)
  local info = getinfo(type(level) == "number" and level + 1 or level, what or "nSlu")
  if info then
    info.func = nil
  end
  return info
end
package.loaded.debug = _G.debug

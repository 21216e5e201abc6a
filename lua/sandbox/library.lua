-- The `io`, `os` and `package` that a script sees. Most scripts never reach outside, so outside.lua is loaded
-- only when it is first needed.
local host = ...
local stubs, type, select, tonumber, table = host.stubs, type, select, tonumber, table
local real = {
  io = io, os = os, package = package, require = require,
  type = type, pairs = pairs, select = select, tonumber = tonumber, pcall = pcall, error = error,
  getmetatable = getmetatable, setmetatable = setmetatable,
  format = string.format, unpack = table.unpack or unpack, concat = table.concat, max = math.max,
}

local package = { loaded = package.loaded, preload = {}, config = package.config, cpath = package.cpath }
package.path = host.trusted and real.package.path or "./?.lua"

local reaching

local function outside()
  reaching = reaching or host.load_outside(real, package)
  return reaching
end

local io = setmetatable({}, { __index = function(_, name) return outside().io[name] end })
local os = setmetatable({}, { __index = function(_, name) return outside().os[name] end })
os.difftime = real.os.difftime

for name, library in pairs({ loadfile = _G, dofile = _G, require = _G, loadlib = package }) do
  library[name] = function(...) return outside()[name](...) end
end

-- How a command's exit status is returned. Lua 5.1 does it differently.
function host.exit_result(status)
  return status == 0 or nil, "exit", status
end
host.pipe_result = host.exit_result

function _G.print(...)
  local words = { ... }
  for index = 1, select("#", ...) do
    words[index] = (type(words[index]) == "table" and host.show or host.text)(words[index])
  end
  host.log(table.concat(words, "\t"))
end
_G.warn = warn and _G.print

function host.now()
  if stubs.clock then
    host.stubbed()
  end
  if type(stubs.clock) == "string" then
    local year, month, day, hour, min = stubs.clock:match("^(%d+)-(%d+)-(%d+)[ T]?(%d*):?(%d*)")
    return real.os.time({ year = year, month = month, day = day, hour = tonumber(hour) or 0, min = tonumber(min) })
  elseif not stubs.clock then
    host.assume("the time of submission, which a Lua script reads")
  end
  return stubs.clock or real.os.time()
end

function os.time(date) return date and real.os.time(date) or host.now() end
function os.date(layout, time) return real.os.date(layout or "%c", time or host.now()) end
function os.setlocale() return "C" end
os.exit = host.exit

for name, library in pairs({ io = io, os = os, package = package }) do
  _G[name], package.loaded[name] = library, library
end

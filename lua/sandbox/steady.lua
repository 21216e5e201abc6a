-- Replaces what Lua lets differ from run to run: random numbers, addresses, the clock and the collector's figures.
local host = ...
local type, select, tostring, setmetatable, rawget = type, select, tostring, setmetatable, rawget
local random, randomseed, format, gsub, find = math.random, math.randomseed, string.format, string.gsub, string.find
local collectgarbage, metatable_of, unpack = collectgarbage, host.debug.getmetatable, table.unpack or unpack

local PLAIN = { ["nil"] = true, boolean = true, number = true, string = true }
local seeded, readings = false, 0
-- The numbers that stand for addresses: those given as the script loaded, and those given in this call.
local kept, kept_count, numbers, count = {}, 0, nil, 0

function math.random(...)
  if not seeded then
    seeded = true
    randomseed(0)
  end
  host.assume("the random numbers that a Lua script draws")
  return random(...)
end

function math.randomseed() end

-- It moves, so that a script which waits for it comes to an end.
function os.clock()
  readings = readings + 1
  return readings / 1000
end

function _G.collectgarbage(what)
  if what == nil or what == "collect" then
    collectgarbage()
  end
  return what == "step" or what == "isrunning" or 0
end
_G.gcinfo = nil

function host.address(value)
  numbers = numbers or setmetatable({}, { __mode = "k" })
  if not kept[value] and not numbers[value] then
    count = count + 1
    numbers[value] = count
  end
  return kept[value] or numbers[value]
end

local function text(...)
  local value = ...
  if PLAIN[type(value)] or rawget(metatable_of(value) or PLAIN, "__tostring") then
    return tostring(...)
  end
  return format("%s: 0x%012x", type(value), host.address(value))
end
host.text, _G.tostring = text, text

-- `string.format`, for arguments in a list.
function host.format(layout, values, total)
  local has_address = type(layout) == "string" and find(layout, "%p", 1, true)
  for index = 1, total do
    has_address = has_address or not PLAIN[type(values[index])]
  end
  if has_address and type(layout) == "string" then
    local index = 0
    layout = gsub(layout, "(%%[-+ #%d.]*)(.)", function(flags, letter)
      index = index + (letter == "%" and 0 or 1)
      local value = values[index]
      if letter == "p" and value then
        values[index] = format("0x%012x", host.address(value))
        return flags .. "s"
      elseif letter == "s" and not PLAIN[type(value)] then
        values[index] = text(value)
      end
    end)
  end
  return format(layout, unpack(values, 1, total))
end

function string.format(layout, ...)
  return host.format(layout, { ... }, select("#", ...))
end

function host.keep_addresses()
  kept, kept_count = numbers or kept, count
end

function host.start_afresh()
  seeded, readings, numbers, count, host.walks = false, 0, nil, kept_count, nil
end

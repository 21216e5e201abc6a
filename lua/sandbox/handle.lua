-- A file handle over a string. What is written to it goes to the log.
-- It is loaded with outside.lua, and so reads no globals either.
local host, real = ...
local select, type, tonumber, error = real.select, real.type, real.tonumber, real.error
local getmetatable, setmetatable = real.getmetatable, real.setmetatable
local unpack, concat, max = real.unpack, real.concat, real.max

local Handle = {}
Handle.__index = Handle

local function take(self, count)
  local piece = self.content:sub(self.position + 1, self.position + count)
  self.position = self.position + #piece
  return piece
end

local function read_one(self, format)
  local left = #self.content - self.position
  if type(format) == "number" then
    return left > 0 and take(self, format) or nil
  end
  format = format:match("^%*?(.)")
  if format == "a" then
    return take(self, left)
  elseif format == "n" then
    return tonumber(take(self, #self.content:match("^%s*[-+]?[%d.]*", self.position + 1)))
  elseif format ~= "l" and format ~= "L" then
    error("bad argument #1 to 'read' (invalid format)", 3)
  elseif left > 0 then
    local line = take(self, #self.content:match("^[^\n]*\n?", self.position + 1))
    return format == "L" and line or line:match("^[^\n]*")
  end
  return nil
end

local function check_open(self)
  if self.closed then
    error("attempt to use a closed file", 3)
  end
end

function Handle:read(...)
  check_open(self)
  local values = {}
  for index = 1, max(select("#", ...), 1) do
    values[index] = read_one(self, select(index, ...) or "l")
    if values[index] == nil then
      return unpack(values, 1, index)
    end
  end
  return unpack(values)
end

function Handle:lines(format)
  return function()
    return self:read(format)
  end
end

function Handle:write(...)
  check_open(self)
  local pieces = { ... }
  for index = 1, select("#", ...) do
    local kind = type(pieces[index])
    if kind ~= "string" and kind ~= "number" then
      error("bad argument #" .. index .. " to 'write' (string expected, got " .. kind .. ")", 2)
    end
    pieces[index] = host.text(pieces[index])
  end
  host.log(concat(pieces))
  return self
end

function Handle:seek(whence, offset)
  local from = ({ set = 0, cur = self.position, ["end"] = #self.content })[whence or "cur"]
  self.position = max(from + (offset or 0), 0)
  return self.position
end

function Handle:flush()
  return self
end
Handle.setvbuf = Handle.flush

function Handle:close()
  check_open(self)
  self.closed = not self.standard
  if self.status then
    return host.pipe_result(self.status)
  end
  return true
end
Handle.__close = Handle.flush

function host.handle(content, status)
  return setmetatable({ content = content, position = 0, status = status }, Handle)
end

function host.is_handle(value)
  return getmetatable(value) == Handle
end

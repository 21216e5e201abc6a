-- Keeps a script from catching a stop, and from loading code that was not checked.
local host = ...
local error, type, rawget, rawset = error, type, rawget, rawset
local pcall, xpcall, setmetatable = pcall, xpcall, setmetatable
local create, getinfo, concat, switch = coroutine.create, debug.getinfo, table.concat, host.switch

host.debug = debug

-- `host.check` raises again if the script has been stopped.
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
  local function unless_stopped(problem)
    if pcall(host.check, false) then
      return handler(problem)
    end
  end
  return checked(xpcall(f, unless_stopped, ...))
end

-- The watchdog is told which coroutine runs.
local function back(...)
  switch()
  return checked(...)
end

local function switching(run)
  return run and function(thread, ...)
    switch(thread)
    return back(run(thread, ...))
  end
end
local resume = switching(coroutine.resume)
coroutine.resume, coroutine.close = resume, switching(coroutine.close)

function coroutine.create(f)
  host.has_coroutines = true
  return create(f)
end

local function unwrapped(ok, ...)
  if not ok then
    error((...), 0)
  end
  return ...
end

function coroutine.wrap(f)
  host.has_coroutines = true
  local thread = create(f)
  return function(...)
    return unwrapped(resume(thread, ...))
  end
end

-- A finalizer would run in the middle of some later request. Lua 5.1 ignores those of tables, and so does the sandbox.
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

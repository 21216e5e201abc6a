-- Everything that reaches outside the state: commands, files, modules and variables.
-- Each tries the stubs, then the site's folder, then the real thing if the script is trusted,
-- and otherwise stops the script and says which stub it needs.
-- It is loaded on first use, when a script may have changed the globals, so it reads none.
local host, real, package = ...
local stubs, trusted = host.stubs, host.trusted
local type, pairs, select, pcall, error = real.type, real.pairs, real.select, real.pcall, real.error
local getmetatable, setmetatable, format = real.getmetatable, real.setmetatable, real.format
local io, os = {}, {}
local reaching = { io = io, os = os }

local function quoted(text)
  return (format("%q", text):gsub("\\\n", "\\n"))
end

local function needs(call, argument, section, example)
  host.reach(format("%s(%s)", call, quoted(argument)), section, argument, example)
end

local function text_argument(call, value)
  if type(value) ~= "string" and type(value) ~= "number" then
    error(format("bad argument #1 to '%s' (string expected, got %s)", call, type(value)), 3)
  end
  return host.text(value)
end

-- The stub for `name`: its own, or else that of the longest key whose `*` covers it.
local function stub(section, name)
  local found, best = section[name], ""
  if found == nil then
    for key, value in pairs(section) do
      local better = #key > #best or (#key == #best and key < best)
      if better and name:find("^" .. key:gsub("%p", "%%%0"):gsub("%%%*", ".*") .. "$") then
        found, best = value, key
      end
    end
  end
  if found ~= nil then
    host.stubbed()
  end
  if type(found) == "function" then
    return found(name)
  end
  return found
end

-- Commands

local function stubbed_command(call, command)
  local found = stub(stubs.commands, command)
  if type(found) == "table" then
    return found.output or "", found.status or 0
  elseif found then
    return found, 0
  elseif not trusted then
    needs(call, command, "commands", '"its output"')
  end
end

-- A trusted command must not touch the requests on sfit's input, or the reports on its output.
function io.popen(command, mode)
  command = text_argument("popen", command)
  local output, status = stubbed_command("io.popen", command)
  if output then
    return host.handle(output, status)
  end
  return real.io.popen((mode == "w" and "exec >&2\n" or "exec </dev/null\n") .. command, mode or "r")
end

function os.execute(command)
  if command == nil then
    return true
  end
  command = text_argument("execute", command)
  local _, status = stubbed_command("os.execute", command)
  return host.exit_result(status or select(3, real.os.execute("exec </dev/null >&2\n" .. command)))
end

-- Files

local function missing(path)
  return nil, path .. ": No such file or directory", 2
end

local function open(call, path, mode)
  local found, reading = stub(stubs.files, path), mode:find("^rb?$")
  if found or path == "/dev/null" or (found == false and not mode:find("^r")) then
    return host.handle(not mode:find("^w") and found or "")
  elseif found == false then
    return missing(path)
  end
  local content, absent
  if reading then
    content, absent = host.read(path)
  end
  if content then
    return host.handle(content)
  elseif trusted then
    return real.io.open(path, mode)
  elseif absent then
    host.assume(format("whether the controller has `%s`, which is not in the site's folder", path))
    return missing(path)
  end
  needs(call, path, "files", reading and '"its content"' or '""')
end

function io.open(path, mode)
  return open("io.open", text_argument("open", path), mode or "r")
end

local function opened(file, problem)
  return file or error(problem, 3)
end

local function standard()
  local handle = host.handle("")
  handle.standard = true
  return handle
end
io.stdin, io.stdout, io.stderr = standard(), standard(), standard()
local input, output = io.stdin, io.stdout

function io.input(file)
  if file then
    host.spoil()
  end
  input = type(file) == "string" and opened(open("io.input", file, "r")) or file or input
  return input
end

function io.output(file)
  if file then
    host.spoil()
  end
  output = type(file) == "string" and opened(open("io.output", file, "w")) or file or output
  return output
end

function io.lines(path, ...)
  return (path and opened(open("io.lines", path, "r")) or input):lines(...)
end

function io.read(...) return input:read(...) end
function io.write(...) return output:write(...) end
function io.flush() return output:flush() end
function io.close(file) return (file or output):close() end
function io.tmpfile() return trusted and real.io.tmpfile() or host.reach("io.tmpfile()") end
function os.tmpname() return trusted and real.os.tmpname() or "/tmp/lua_000000" end

function io.type(file)
  return host.is_handle(file) and (file.closed and "closed file" or "file") or real.io.type(file)
end

for _, name in pairs({ "remove", "rename" }) do
  os[name] = function(path, ...)
    local found = stub(stubs.files, text_argument(name, path))
    if found == false then
      return missing(path)
    elseif found then
      return true
    elseif trusted then
      return real.os[name](path, ...)
    end
    needs("os." .. name, path, "files", '""')
  end
end

-- Code

-- Returns nothing at all if there is no such file to be had.
local function chunk(path, environment)
  local found = stub(stubs.files, path)
  if found == false then
    return nil, "cannot open " .. path
  elseif found then
    return host.compile(found, "=" .. path, environment)
  end
  return host.compile_file(path, environment)
end

local function needed_chunk(call, path, environment)
  local loaded, problem = chunk(text_argument(call, path), environment)
  if not loaded and not problem then
    needs(call, path, "files", '"its content"')
  end
  return loaded, problem
end

function reaching.loadfile(path, _, environment)
  return needed_chunk("loadfile", path, environment)
end

function reaching.dofile(path)
  local loaded, problem = needed_chunk("dofile", path)
  return (loaded or error(problem, 0))()
end

function reaching.loadlib(path, ...)
  if trusted then
    return real.package.loadlib(path, ...)
  end
  host.reach(format("package.loadlib(%s)", quoted(path)))
end

-- What the stub lacks, the real module may well have.
local function stubbed_module(name, module)
  local function lacking(_, key)
    key = host.text(key)
    host.reach(name .. "." .. key, "modules", name, "function() end", key)
  end
  return type(module) == "table" and not getmetatable(module) and setmetatable(module, { __index = lacking }) or module
end

local function loader(name)
  local found = stubs.modules[name]
  if found ~= nil then
    host.stubbed()
  end
  if found == false then
    error(format("module '%s' not found", name), 3)
  elseif found ~= nil then
    return function() return stubbed_module(name, found) end
  end
  found = package.preload[name] or host.modules[name]
  for template in (package.path .. ";./?.lua;./?/init.lua"):gmatch("[^;]+") do
    if found then
      return found
    end
    local problem
    found, problem = chunk((template:gsub("%?", function() return (name:gsub("%.", "/")) end)))
    if problem then
      error(problem, 0)
    end
  end
  if trusted and not found then
    real.package.cpath = package.cpath
    local ok, module = pcall(real.require, name)
    found = ok and function() return module end
  end
  return found or needs("require", name, "modules", "{}")
end

function reaching.require(name)
  name = text_argument("require", name)
  if not package.loaded[name] then
    package.loaded[name] = loader(name)(name) or package.loaded[name] or true
  end
  return package.loaded[name]
end

-- The process

function os.getenv(name)
  local found = stub(stubs.env, text_argument("getenv", name))
  if found ~= nil then
    return found or nil
  elseif trusted then
    return real.os.getenv(name)
  end
  needs("os.getenv", name, "env", '"its value"')
end

return reaching

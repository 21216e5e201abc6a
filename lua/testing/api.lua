-- The globals of a test file. Returns the list that its tests are added to. Running one returns whether it asserted.
local send, matchers, nearest, fields, schema = ...
local tests, defaults, last, asserted = {}, {}, nil, false

-- Stubs that are given in place are sent as the text of a stubs file.
local function as_code(value)
  if type(value) == "function" then
    error("a function can be a stub only in a stubs file", 0)
  elseif type(value) ~= "table" then
    return type(value) == "string" and ("%q"):format(value) or tostring(value)
  end
  local entries = {}
  for key, item in pairs(value) do
    entries[#entries + 1] = ("[%s] = %s"):format(as_code(key), as_code(item))
  end
  return "{" .. table.concat(entries, ", ") .. "}"
end

local function laid_over(base, options)
  if type(options) ~= "table" then
    error("options must be a table, such as { user = \"alice\" }", 0)
  end
  local merged = {}
  for _, layer in ipairs({ base, options }) do
    for key, value in pairs(layer) do
      merged[key] = value
    end
  end
  if options.stubs then
    merged.stubs = { (table.unpack or unpack)(base.stubs or {}) }
    local inline = type(options.stubs) == "table"
    table.insert(merged.stubs, inline and { code = "return " .. as_code(options.stubs) } or { file = options.stubs })
  end
  return merged
end

-- A misspelt key would be nil, and so pass for one that is not set.
local function allow_only(names, object, label)
  local function index(_, name)
    local meant = type(name) == "string" and (nearest(name, names) or "")
    if meant and meant ~= name then
      error(("%s has no `%s`%s"):format(label, name, meant == "" and "" or "; did you mean `" .. meant .. "`?"), 2)
    end
  end
  setmetatable(object, { __index = index })
end

-- The keys that a part of the report's schema allows, in any of its forms, and the part for each key and for items.
local function shape(part, found)
  for name, inner in pairs(part.properties or {}) do
    found.names[#found.names + 1], found.parts[name] = name, inner
  end
  found.items = found.items or part.items
  for _, form in ipairs(part.anyOf or part.oneOf or { schema["$defs"][(part["$ref"] or ""):match("[^/]*$")] }) do
    shape(form, found)
  end
  return found
end

local function guard(value, part, label)
  if type(value) == "table" and type(part) == "table" then
    local found = shape(part, { names = {}, parts = {} })
    for key, inner in pairs(value) do
      local name = type(key) == "string" and "`" .. key .. "`" or "an item of " .. label
      guard(inner, found.parts[key] or found.items, name)
    end
    if #found.names > 0 then
      allow_only(found.names, value, label)
    end
  end
end

local function ask(command, args, change, options)
  local report, story = send(command, args or "", change, laid_over(defaults, options or {}))
  last = story
  allow_only(fields, report.job_desc, "`job_desc`")
  guard(report, schema, "the result")
  return report
end

function setup(options)
  defaults = laid_over(defaults, options)
end

function test(name, body)
  if type(name) ~= "string" or type(body) ~= "function" then
    error("`test` takes a name and a function", 2)
  end
  local own = defaults
  local function run()
    defaults, last, asserted = own, nil, false
    body()
    return asserted
  end
  tests[#tests + 1] = { name = name, run = run }
end

for _, command in ipairs({ "sbatch", "salloc", "srun" }) do
  _G[command] = function(args, options) return (ask(command, args, nil, options)) end
end

function modify(args, change, options)
  return (ask("sbatch", args, change or "", options))
end

local assert = assert
function _G.assert(...)
  asserted = true
  return assert(...)
end

function expect(...)
  asserted = true
  if select("#", ...) ~= 2 then
    error("`expect` takes what there is and what there should be", 2)
  end
  local lines = {}
  for _, each in ipairs(matchers.differences(...)) do
    lines[#lines + 1] = ("%s\n- expected %s\n+ actual   %s"):format(each.path, each.expected, each.actual)
  end
  if #lines > 0 then
    error(table.concat(lines, "\n") .. (last and "\n\nthe last request: " .. last or ""), 2)
  end
end

absent, contains, lacks = matchers.absent, matchers.contains, matchers.lacks
at_least, at_most = matchers.at_least, matchers.at_most

return tests

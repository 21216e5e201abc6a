-- `expect` and its matchers: compares what a test got with the part of it that the test spells out.
local nearest, show = ...
local Matcher = { __tostring = function(matcher) return matcher.words end }

local function is_list(value)
  return type(value) == "table" and getmetatable(value) ~= Matcher and (next(value) == nil or value[1] ~= nil)
end

local function keys(object)
  local names = {}
  for key in pairs(object) do
    names[#names + 1] = tostring(key)
  end
  return names
end

-- Adds one entry to `found` for each place where the two differ.
local function compare(actual, expected, path, found, hint)
  local same = actual == expected
  if getmetatable(expected) == Matcher then
    same = expected.holds(actual)
  elseif type(expected) == "table" and type(actual) == "table" then
    same = not is_list(expected) or (is_list(actual) and #actual == #expected)
    for key, item in pairs(same and expected or {}) do
      local inner = type(key) == "number" and ("%s[%d]"):format(path, key) or path .. (path == "" and "" or ".") .. key
      compare(actual[key], item, inner, found, actual[key] == nil and nearest(tostring(key), keys(actual)))
    end
  end
  if not same then
    found[#found + 1] = {
      path = path == "" and "value" or path,
      expected = show(expected),
      actual = show(actual) .. (hint and " (did you mean `" .. hint .. "`?)" or ""),
    }
  end
  return found
end

local function matcher(words, holds)
  return setmetatable({ words = words, holds = holds }, Matcher)
end

local api = {}

api.absent = matcher("nothing", function(actual) return actual == nil end)

function api.at_least(least)
  return matcher("at least " .. least, function(actual) return type(actual) == "number" and actual >= least end)
end

function api.at_most(most)
  return matcher("at most " .. most, function(actual) return type(actual) == "number" and actual <= most end)
end

local function has(actual, part)
  if type(actual) == "string" then
    return type(part) == "string" and actual:find(part, 1, true) ~= nil
  end
  for _, item in ipairs(type(actual) == "table" and actual or {}) do
    if #compare(item, part, "", {}) == 0 or (type(item) == "string" and has(item, part)) then
      return true
    end
  end
  return false
end

function api.contains(part)
  return matcher("something with " .. show(part), function(actual) return has(actual, part) end)
end

function api.lacks(part)
  return matcher("something without " .. show(part), function(actual) return actual and not has(actual, part) end)
end

function api.differences(actual, expected)
  return compare(actual, expected, "", {})
end

return api

-- Writes a value for a person: a table by what it holds, and not by its address.
local type, tostring, pairs, getmetatable = type, tostring, pairs, getmetatable
local format, gsub, concat = string.format, string.gsub, table.concat
local DEEPEST = 3

local function show(value, depth)
  local meta = getmetatable(value)
  if type(value) == "string" then
    return (gsub(format("%q", value), "\\\n", "\\n"))
  elseif type(value) ~= "table" or (type(meta) == "table" and meta.__tostring) then
    return tostring(value)
  elseif depth > DEEPEST then
    return "{ ... }"
  end
  local parts = {}
  for key, item in pairs(value) do
    local label = key == #parts + 1 and "" or tostring(key) .. " = "
    parts[#parts + 1] = label .. show(item, depth + 1)
  end
  return #parts == 0 and "{}" or "{ " .. concat(parts, ", ") .. " }"
end

return function(value)
  return show(value, 0)
end

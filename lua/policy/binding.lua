-- Makes `sfit`, `job` and `partition` for a policy. They hold nothing themselves: each use is a question to
-- `ask`, which stands for the policy that is loading or the rule that is running.
local functions, unknown, show, seal = ...
local error, pairs, setmetatable = error, pairs, setmetatable
local ask

local sfit = {}
for index, name in ipairs(functions) do
  sfit[name] = function(...) return ask(index, ...) end
end
_G.sfit = setmetatable(sfit, { __index = unknown })
package.loaded.sfit = sfit

local job = seal({}, {
  __index = function(_, name) return ask("get", name) end,
  __newindex = function(_, name, value) ask("set", name, value) end,
  __pairs = function() return pairs(ask("whole job")) end,
  __tostring = show,
  __metatable = false,
})

local partitions, numbers = {}, {}
local Partition = {
  __index = function(self, name) return ask("partition", numbers[self], name) end,
  __newindex = function() error("a policy cannot change a partition", 2) end,
  __pairs = function(self) return pairs(ask("whole partition", numbers[self])) end,
  __tostring = show,
  __metatable = false,
}

local function partition(number)
  if not partitions[number] then
    partitions[number] = seal({}, Partition)
    numbers[partitions[number]] = number
  end
  return partitions[number]
end

local function builtin()
  local own = ask
  -- It may be an earlier override, which leaves its own `ask` behind.
  local changed = own("builtin")
  ask = own
  return changed
end

return {
  job = job,
  partition = partition,
  load = function(asker, chunk)
    ask = asker
    chunk({})
  end,
  apply = function(asker, rule, number, overrides)
    ask = asker
    return (rule(job, partition(number), overrides and builtin or nil))
  end,
}

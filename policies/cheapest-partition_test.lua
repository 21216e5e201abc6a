setup {
  slurm = "24.11",
  policy = "cheapest-partition.lua",
  slurm_conf = [[
    SelectTypeParameters=CR_Core_Memory
    EnforcePartLimits=ALL
    NodeName=n[1-8] CPUs=32 RealMemory=128000
    NodeName=old[1-4] CPUs=8 RealMemory=32000
    NodeName=big CPUs=32 RealMemory=1000000
    PartitionName=DEFAULT DefMemPerCPU=2000 DefaultTime=60 MaxTime=1-0
    PartitionName=batch Nodes=n[1-8] TRESBillingWeights=CPU=4 Default=YES
    PartitionName=twin Nodes=n[1-8] TRESBillingWeights=CPU=4
    PartitionName=old Nodes=old[1-4] TRESBillingWeights=CPU=2
    PartitionName=quick Nodes=old[1-4] TRESBillingWeights=CPU=1 DefaultTime=10 MaxTime=30
    PartitionName=secret Nodes=n[1-8] TRESBillingWeights=CPU=0.1 Hidden=YES
    PartitionName=bigmem Nodes=big TRESBillingWeights=CPU=16
  ]],
}

test("a job goes to the cheapest partition that fits it", function()
  expect(sbatch("-c 4 --time=20").allocation, { partition = "quick", billing = 4 })
  expect(sbatch("-c 4 --time=90").adjustments, { { to = "old", why = "it is billed 8 there, and 16 in `batch`" } })
end)

test("a job is not moved to a shorter default time", function()
  expect(sbatch("-c 4").allocation, { partition = "old", time_limit_minutes = 60 })
end)

test("the default partition wins a tie", function()
  expect(sbatch("-c 16"), { adjustments = {}, allocation = { partition = "batch" } })
end)

test("a job that the default partition cannot take goes where it can start", function()
  expect(sbatch("--mem=500G"), { as_written = { verdict = "refused" }, allocation = { partition = "bigmem" } })
end)

test("a job that fits nowhere stays where it is", function()
  expect(sbatch("--mem=5T"), { verdict = "refused", adjustments = {} })
end)

test("the user's own choice stands", function()
  expect(sbatch("-p bigmem").adjustments, {})
end)

test("the choice can be narrowed", function()
  local narrowed = { policy = {}, policy_code = [[sfit.use("cheapest-partition", { among = { "old" } })]] }
  expect(sbatch("--time=20", narrowed).allocation.partition, "old")
end)

test("`among` must be a list", function()
  local code = 'sfit.use("cheapest-partition", { among = "debug" })'
  local _, problem = pcall(sbatch, "", { policy = {}, policy_code = code })
  expect(tostring(problem), contains("`among` must be a list"))
end)

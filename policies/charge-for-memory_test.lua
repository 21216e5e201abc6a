-- On the demo site a CPU is worth 7744M.
setup { site = "demo", slurm = "24.11", policy = "charge-for-memory.lua" }

test("memory for each GPU is charged in CPUs", function()
  local request = "-p gpu --gpus=1 --mem-per-gpu=300G"
  expect(sbatch(request, { policy = {} }).allocation.cpus, 1)
  expect(sbatch(request).allocation, { cpus = 40, memory_mib = 300 * 1024 })
end)

test("--mincpus is no way round the charge", function()
  local request = "-n 1 --mincpus=8 --mem=60G"
  expect(sbatch(request, { policy = {}, adjust = true }).allocation.cpus, 1)
  expect(sbatch(request).allocation.cpus, 8)
end)

test("a job that pays for its memory is left alone", function()
  expect(sbatch("-c 4 --mem=16G"), { verdict = "runs", adjustments = {} })
end)

test("a range of nodes and --mem=0 are charged too", function()
  expect(sbatch("-N 2-4 --mem=100G").allocation, { nodes = 4, cpus = 56 })
  expect(sbatch("--mem=0").allocation, { cpus = 48, memory_mib = 363 * 1024 })
end)

-- Slurm goes by the first node, whose CPUs are worth all its memory. Those of the second are worth half.
setup {
  slurm_conf = [[
    SelectTypeParameters=CR_Core_Memory
    GresTypes=gpu
    NodeName=a CPUs=8 RealMemory=8000
    NodeName=b CPUs=16 RealMemory=32000 Gres=gpu:1
    PartitionName=all Nodes=ALL Default=YES DefMemPerCPU=1000 MaxMemPerCPU=1000
  ]],
}

test("--mem=0 gets no more memory than all of a node's CPUs allow", function()
  expect(sbatch("--gpus=1 --mem=0", { policy = {} }).allocation, { cpus = 8, memory_mib = 32000 })
  expect(sbatch("--gpus=1 --mem=0").allocation, { cpus = 16, memory_mib = 16000 })
  local uncut = { policy = {}, policy_code = 'sfit.use("charge-for-memory", { cut = false })' }
  expect(sbatch("--gpus=1 --mem=0", uncut).allocation, { cpus = 16, memory_mib = 32000 })
end)

test("an amount that the job names is never cut", function()
  expect(sbatch("--gpus=1 --mem-per-gpu=30000").allocation, { cpus = 16, memory_mib = 30000 })
end)

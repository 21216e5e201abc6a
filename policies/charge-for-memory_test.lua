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

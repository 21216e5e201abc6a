-- On the demo site the largest node of `batch` has 48 CPUs and 363G.
setup { site = "demo", slurm = "24.11", policy = "clamp-to-node.lua" }

test("memory that was doubled past the largest node comes down to it", function()
  local report = sbatch("-c 4 --mem=512G")
  expect(report, { as_written = { verdict = "refused" }, allocation = { memory_mib = 363 * 1024 } })
  expect(report.adjustments[1], { rule = "clamp-to-node", option = "--mem", from = "512G", to = "363G" })
end)

test("CPUs come down too, and leave room for each task on the node", function()
  expect(sbatch("-c 64 --mem=512G").allocation, { cpus = 48, memory_mib = 363 * 1024 })
  expect(sbatch("-N 1 -n 2 -c 32").allocation, { cpus = 48, cpus_per_task = 24 })
end)

test("the largest node of any listed partition counts", function()
  expect(sbatch("-p gpu,bigmem --mem=2T").allocation, { partition = "bigmem", memory_mib = 1540000 })
end)

test("a job that fits, or that the built-in rules can start, loses nothing", function()
  expect(sbatch("--mem=256G").allocation.memory_mib, 256 * 1024)
  expect(sbatch("-n 64 --mem=8G").adjustments, { { rule = "cpus-for-memory" } })
end)

test("a job that fails for another reason is left as it is", function()
  expect(sbatch("--mem=512G --time=30-0"), { verdict = "refused", adjustments = {} })
end)

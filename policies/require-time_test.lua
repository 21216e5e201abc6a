setup { site = "demo", slurm = "24.11", policy = "require-time.lua" }

test("a job with no time limit is refused, and told the most that it can have", function()
  local report = sbatch("-n 4")
  expect(report.verdict, "refused")
  expect(report.diagnostics[1], {
    code = "policy-refused",
    message = "a job in `batch` needs a time limit: add `--time`, of at most 2-00:00:00",
  })
end)

test("a limit counts on the command line and in the script", function()
  expect(sbatch("--time=10").verdict, "runs")
  expect(sbatch("", { script = "#!/bin/sh\n#SBATCH --time=10\n" }).verdict, "runs")
end)

test("an unlimited time is no limit", function()
  local report = sbatch("--time=0", { slurm_conf = "NodeName=n\nPartitionName=all Nodes=n Default=YES" })
  expect(report.diagnostics[1].message, "a job in `all` needs a time limit: add `--time`")
end)

test("partitions can be excepted", function()
  local excepting = { policy = {}, policy_code = [[sfit.use("require-time", { except = { "debug" } })]] }
  expect(sbatch("-p debug", excepting).verdict, "runs")
  expect(sbatch("-p debug,batch", excepting).verdict, "refused")
end)

test("`except` must be a list", function()
  local _, problem = pcall(sbatch, "", { policy = {}, policy_code = 'sfit.use("require-time", { except = "debug" })' })
  expect(tostring(problem), contains("`except` must be a list"))
end)

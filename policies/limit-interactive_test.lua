setup { site = "demo", slurm = "24.11", policy = "limit-interactive.lua" }

test("a batch job is left alone", function()
  expect(sbatch("-N 2 -t 1-0"), { verdict = "runs", adjustments = {} })
end)

test("a long or wide interactive job is refused", function()
  expect(salloc("-t 480").verdict, "runs")
  expect(salloc("-t 481").diagnostics[1].message, contains("at most 08:00:00"))
  expect(srun("-n 64 -t 5 true").diagnostics[1].message, contains("at most 1 node"))
end)

test("one with no time limit gets the most", function()
  local report = salloc("", { slurm_conf = "NodeName=n\nPartitionName=all Nodes=n Default=YES" })
  expect(report.allocation.time_limit_minutes, 480)
end)

test("GPUs count however they are asked for", function()
  local one = { policy = {}, policy_code = 'sfit.use("limit-interactive", { gpus = 1 })' }
  for _, gpus in ipairs({ "--gres=gpu:2", "-G 2", "-n 2 --gpus-per-task=1", "-p gpu --exclusive" }) do
    expect(salloc("-t 5 " .. gpus, one).diagnostics[1].message, contains("at most 1 GPU"))
  end
end)

test("scontrol update is no way round the limits", function()
  expect(modify("-N 1", "NumNodes=2", { command = "salloc" }), { verdict = "refused", messages = contains("1 node") })
  expect(modify("-N 1", "NumNodes=2").verdict, "allowed")
end)

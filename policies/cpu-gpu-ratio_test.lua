-- On the demo site the largest node of `gpu` has 48 CPUs and 2 GPUs, and a CPU is worth 7744M.
setup { site = "demo", slurm = "24.11", policy = "cpu-gpu-ratio.lua" }

local function with(settings)
  return { policy = {}, policy_code = ('sfit.use("cpu-gpu-ratio", %s)'):format(settings) }
end

test("a job may have an even share of the node's CPUs for each GPU", function()
  expect(sbatch("-p gpu --gpus=1 -c 24").verdict, "runs")
  expect(sbatch("-p gpu --gres=gpu:v100:2 -c 48").verdict, "runs")
  expect(sbatch("-p gpu --gpus=1 -c 25").diagnostics[1], {
    code = "policy-refused",
    message = contains("allows 24 CPUs for each GPU, and this job would hold 25 for 1"),
  })
end)

test("CPUs that are held for the sake of memory count", function()
  expect(sbatch("-p gpu --gpus=1 --mem=300G").verdict, "refused")
end)

test("a job without GPUs is left alone", function()
  expect(sbatch("-c 48").verdict, "runs")
end)

test("the ratio can be set", function()
  expect(sbatch("-p gpu --gpus=2 -c 8", with("{ cpus_per_gpu = 4 }")).verdict, "runs")
  expect(sbatch("-p gpu --gpus=2 -c 9", with("{ cpus_per_gpu = 4 }")).verdict, "refused")
end)

test("it can warn and not refuse", function()
  local report = sbatch("-p gpu --gpus=1 -c 25", with("{ warn = true }"))
  expect(report, { verdict = "runs", diagnostics = { { code = "policy-warning" } } })
end)

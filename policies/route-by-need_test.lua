setup {
  slurm = "24.11",
  slurm_conf = [[
    SelectTypeParameters=CR_Core_Memory
    GresTypes=gpu
    DefMemPerCPU=1000
    NodeName=c CPUs=8 RealMemory=8000
    NodeName=m CPUs=8 RealMemory=64000
    NodeName=g CPUs=8 RealMemory=64000 Gres=gpu:2
    PartitionName=cpu Nodes=c Default=YES
    PartitionName=big Nodes=m
    PartitionName=accel Nodes=g
  ]],
  policy_code = 'sfit.use("route-by-need", { gpu = "accel", memory = "big" })',
}

test("any way to ask for a GPU leads to the partition for GPUs", function()
  for _, gpus in ipairs({ "--gres=gpu", "-G 1 --mem=9G", "--gpus-per-node=2", "-n 2 --gpus-per-task=1" }) do
    expect(sbatch(gpus).allocation.partition, "accel")
  end
end)

test("memory counts once no node of the default partition has it", function()
  expect(sbatch("--mem=8000").allocation.partition, "cpu")
  expect(sbatch("--mem=8001").allocation.partition, "big")
  expect(sbatch("-c 4 --mem-per-cpu=3G").allocation.partition, "big")
end)

test("the threshold can be set", function()
  local low = { policy_code = 'sfit.use("route-by-need", { memory = "big", above = 4096 })' }
  expect(sbatch("--mem=5G", low).allocation.partition, "big")
end)

test("a partition that the user named stands", function()
  expect(sbatch("-p big --mem=1G").adjustments, {})
  expect(sbatch("-p cpu -G 1").verdict, "refused")
end)

test("a job that only gets GPUs with its whole node stays where it is", function()
  local conf = "GresTypes=gpu\nNodeName=g Gres=gpu:2\nPartitionName=all Nodes=g Default=YES\n"
    .. "PartitionName=accel Nodes=g"
  expect(sbatch("--exclusive", { slurm_conf = conf }).allocation, { partition = "all", gres = { gpu = 2 } })
end)

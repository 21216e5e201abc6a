sfit.disable("cpus-per-gpu")

sfit.override("cpus-for-memory", function(job, partition, builtin)
  if partition.name ~= "debug" then builtin() end
end)

sfit.rule("long-jobs", function(job, partition)
  if job.time and job.time > partition.max_time and sfit.predict(job, { partition = "long" }).verdict == "runs" then
    job.partition = "long"
    return "only `long` allows this much time"
  end
end)

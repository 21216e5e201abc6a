---@meta
-- Generated from src/policy/api. To update: UPDATE_DOCS=1 cargo test

---@alias Rule fun(job: Job, partition: Partition): string?
---@alias Override fun(job: Job, partition: Partition, builtin: fun(): boolean): string?
---@alias RuleOptions { summary: string?, last: boolean?, unknown_partitions: boolean?, updates: boolean? }

---@class Job
---@field partition string? One name, or several with commas
---@field account string? The account
---@field qos string? The QOS
---@field time number? Minutes; `math.huge` is unlimited
---@field time_min number? Minutes
---@field nodes integer? The least of `--nodes`. Assigning it asks for exactly so many
---@field max_nodes integer? The most of `--nodes`. Unsetting it unsets `nodes` too
---@field ntasks integer? Tasks in all
---@field ntasks_per_node integer? Tasks on each node
---@field ntasks_per_gpu integer? Tasks for each GPU
---@field cpus_per_task integer? CPUs for each task
---@field cpus_per_gpu integer? CPUs for each GPU
---@field mincpus integer? The least CPUs on each node, if that is more than one task has
---@field mem integer? MiB on each node; 0 is all of it. Assigning one of the three `mem` fields unsets the others
---@field mem_per_cpu integer? MiB for each CPU
---@field mem_per_gpu integer? MiB for each GPU
---@field gpus integer? GPUs in all
---@field gpus_per_node integer? GPUs on each node, also when given as `--gres=gpu`
---@field gpus_per_task integer? GPUs for each task
---@field gpu_count integer GPUs in all: those that it is predicted to get, which with whole nodes is all of theirs. If it would not start, those that it asks for on the fewest nodes that it allows. Read-only
---@field asks_for_gpus boolean Whether it asks for a GPU, in any way. Read-only
---@field gpu_type string? The type of GPU asked for. Assigning a count keeps it, and assigning it to a job with no GPUs does nothing
---@field gres string? What `--gres` asks for besides GPUs, such as `scratch:100`
---@field constraint string? The features that its nodes must have
---@field licenses string? Such as `ansys:2`
---@field array string? Such as `1-100%10`
---@field exclusive boolean Whether it asks for whole nodes
---@field nodelist string? The nodes that it must have. Read-only
---@field reservation string? The reservation. Read-only
---@field job_name string? Its name. Read-only
---@field comment string? Its comment
---@field nice integer? How much lower its priority is. Assign 0 or more
---@field interactive boolean Whether it comes from salloc or srun, and not from sbatch. Read-only
---@field script string? The batch script. Read-only
---@field work_dir string? The folder that it runs in, if that is known. Read-only
---@field dependency string? Such as `afterok:7`. Read-only
---@field user string? Who submits, if that is known. Read-only
---@field uid integer? That user's number, if it is known. Read-only
---@field groups string[]? That user's groups, if they are known. Read-only

---@class Partition
---@field name string PartitionName
---@field default boolean Whether jobs that name no partition go here
---@field hidden boolean Hidden
---@field up boolean Whether it takes and starts jobs
---@field priority_tier integer PriorityTier
---@field qos string? Its own QOS
---@field min_nodes integer MinNodes
---@field max_nodes number MaxNodes
---@field max_time number MaxTime, in minutes
---@field max_cpus_per_node number MaxCPUsPerNode
---@field max_mem number MaxMemPerNode, its own or the cluster's, in MiB
---@field max_mem_per_cpu number MaxMemPerCPU, its own or the cluster's, in MiB
---@field default_time number? DefaultTime, in minutes
---@field default_mem integer? DefMemPerNode, its own or the cluster's, in MiB
---@field default_mem_per_cpu integer? DefMemPerCPU, its own or the cluster's, in MiB
---@field nodes integer How many nodes it has
---@field node_types NodeType[] One entry for each kind of node in it

---@class NodeType
---@field nodes integer How many of them the partition has
---@field cpus integer The CPUs that jobs can have on one
---@field mem integer The memory that jobs can have on one, in MiB
---@field gpus integer Its GPUs, of every type
---@field gres table<string, integer> Its generic resources, by name (`gpu`) and by type (`gpu:a100`)
---@field features string[] Its features

---@class Prediction
---@field verdict string `runs`, `waits`, `blocked`, `refused` or `unknown`
---@field error string? What Slurm says, if it refuses the job
---@field reason string? What squeue shows, if the job waits or is blocked
---@field allocation Allocation? What the job is given, if it runs or waits

---@class Allocation
---@field partition string Where it starts
---@field account string? The account in force
---@field qos string? The QOS in force
---@field nodes integer Its nodes
---@field tasks integer Its tasks
---@field cpus integer Its CPUs, on all nodes together
---@field cpus_per_task integer After Slurm's own changes for memory
---@field memory_mib integer On all nodes together; 0 where memory is not consumable
---@field gres table<string, integer> On all nodes together, by name: `gres.gpu`
---@field billing integer What it is billed for each unit of time
---@field time_limit_minutes number The time limit in force

sfit = {}

---Adds a rule. It runs before the built-in rules, or after them with the option `last = true`. The option `summary` is its line in `sfit rules`. With `unknown_partitions = true`, it also runs for a listed name that the site lacks. With `updates = true`, it also judges `scontrol update`. Call it outside rules.
---@param name string
---@param options RuleOptions?
---@param body Rule
---@overload fun(name: string, body: Rule)
function sfit.rule(name, options, body) end

---Replaces a rule. The body's third argument runs the rule that it replaces, and returns whether that changed the job. Call it outside rules.
---@param name string
---@param options RuleOptions?
---@param body Override
---@overload fun(name: string, body: Override)
function sfit.override(name, options, body) end

---Turns a rule off. Call it outside rules.
---@param name string
function sfit.disable(name) end

---Loads one of the shipped policies, with these settings. Call it outside rules.
---@param name string
---@param settings table?
function sfit.use(name, settings) end

---Makes the built-in rules also fire for jobs that Slurm starts with fewer CPUs than MaxMemPerCPU calls for. Call it outside rules.
function sfit.charge_for_memory() end

---What Slurm would do with the job as it stands, or with these fields changed; `false` unsets one. The job stays as it is, and no rule is applied. Call it in a rule.
---@param job Job
---@param changes table?
---@return Prediction
function sfit.predict(job, changes) end

---In `scontrol update`, the fields of the job before the change. `nil` for a new job. Call it in a rule.
---@return Job?
function sfit.before() end

---Stops the job. No further rule runs. Call it in a rule.
---@param message string
function sfit.refuse(message) end

---Tells the user, once, and lets the job go on. Call it in a rule.
---@param message string
function sfit.warn(message) end

---The site's partition of that name, if it has one. Call it in a rule.
---@param name string
---@return Partition?
function sfit.partition(name) end

---All the site's partitions, in the order of its configuration. Call it in a rule.
---@return Partition[]
function sfit.partitions() end

---An amount of memory for a message: `8192` is `8G`. Call it anywhere.
---@param mib number
---@return string
function sfit.show_mem(mib) end

---A time for a message: `90` is `01:30:00`. Call it anywhere.
---@param minutes number
---@return string
function sfit.show_time(minutes) end

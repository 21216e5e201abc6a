//! The cluster-wide keys, which slurm.conf and `scontrol show config` spell alike.

use super::pair::Pair;
use crate::job::Memory;
use crate::site::config::{DEFAULT_GOVERNORS, DEFAULT_TASK_SAMPLING, Validation};
use crate::site::{
    BillingMode, Config, EnforcePartLimits, Enforcement, License, Problem, Scheduler, Select, Selector, Unit,
};
use crate::slurm::number::task_interval;

const ALWAYS_TRACKED: [&str; 8] = ["cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages"];

#[derive(Debug, Default)]
pub struct Settings {
    pub config: Config,
    default_memory: MemoryKeys,
    max_memory: MemoryKeys,
}

impl Settings {
    /// Returns whether the key is one that sfit reads.
    pub fn set(&mut self, pair: Pair) -> Result<bool, Problem> {
        let config = &mut self.config;
        let key = pair.lower_key();
        let is_of_scheduling = super::scheduling::set(&mut config.scheduling, &key, pair)?;
        match key.as_str() {
            "clustername" => config.cluster_name = pair.text().map(str::to_ascii_lowercase),
            "selecttype" => config.selector = selector(pair)?,
            "selecttypeparameters" => config.select = select(pair),
            "enforcepartlimits" => config.enforce_part_limits = enforce_part_limits(pair)?,
            "defmempercpu" => self.default_memory.per_cpu = Some(pair.limit()?),
            "defmempernode" => self.default_memory.per_node = Some(pair.limit()?),
            "maxmempercpu" => self.max_memory.per_cpu = Some(pair.limit()?),
            "maxmempernode" => self.max_memory.per_node = Some(pair.limit()?),
            "defcpupergpu" => config.def_cpu_per_gpu = pair.limit()?,
            "defmempergpu" => config.def_mem_per_gpu = pair.limit()?,
            "jobdefaults" => pair
                .inner()
                .filter(|inner| !inner.is(pair.key))
                .try_for_each(|inner| self.set(inner).map(drop))?,
            "grestypes" => config.gres_types = pair.list(),
            "licenses" => config.licenses = licenses(pair)?,
            "maxarraysize" => config.max_array_size = unless(1001, pair.number()?),
            "maxjobcount" => config.max_job_count = unless(10000, pair.number()?),
            "cpufreqgovernors" => {
                config.cpu_governors = pair.owned().filter(|list| list != DEFAULT_GOVERNORS)
            }
            "jobacctgatherfrequency" => {
                config.task_sampling = unless(DEFAULT_TASK_SAMPLING, task_interval(pair.value).unwrap_or(0))
            }
            "slurmctldparameters" => {
                config.step_manager = pair.inner().any(|inner| inner.is("enable_stepmgr"));
                config.expedited_requeue = pair.inner().any(|inner| inner.is("enable_expedited_requeue"));
            }
            "mpiparams" => {
                let ranges = pair.inner().filter(|inner| inner.is("ports")).flat_map(Pair::ranges).flatten();
                config.mpi_ports =
                    ranges.fold(0, |sum: u32, range| sum.saturating_add(range.end - range.start));
            }
            "disablerootjobs" => config.disable_root_jobs = pair.flag()?,
            "nodefeaturesplugins" => {
                config.feature_helpers = plugins(pair, &[]).any(|name| name == "helpers")
            }
            "maxnodecount" => config.max_node_count = pair.number()?,
            "maxtaskspernode" => config.max_tasks_per_node = unless(512, pair.number()?),
            "allowspecresourcesusage" => config.allow_spec_resources_usage = pair.flag()?,
            "schedulertype" if pair.says(&["sched/builtin"]) => config.scheduler = Scheduler::Builtin,
            "schedulertype" => config.scheduler = Scheduler::Backfill,
            "schedulerparameters" => {
                let find = |key| pair.inner().find(|inner| inner.is(key));
                config.max_array_tasks = find("max_array_tasks").map(Pair::number).transpose()?;
                config.backfill_off = find("bf_interval").is_some_and(|interval| interval.value == "-1");
                config.assoc_limit_stop = find("assoc_limit_stop").is_some();
                config.time_min_is_soft = find("time_min_as_soft_limit").is_some();
                config.max_script_size = find("max_script_size").and_then(|size| size.number().ok());
                config.max_submit_line_size =
                    find("max_submit_line_size").and_then(|size| size.number().ok());
                config.validation = Validation {
                    ignore_constraint: find("ignore_constraint_validation").is_some(),
                    ignore_prefer: find("ignore_prefer_validation").is_some(),
                    allow_zero_lic: find("allow_zero_lic").is_some(),
                    extra_constraints: find("extra_constraints").is_some(),
                };
                config.spec_cores_first = find("spec_cores_first").is_some();
                config.max_switch_wait = find("max_switch_wait").and_then(|wait| wait.number().ok());
                config.pack_serial_at_end = find("pack_serial_at_end").is_some();
            }
            "prioritytype" => config.priority_multifactor = pair.says(&["priority/multifactor"]),
            "priorityflags" => config.billing = billing(pair),
            "accountingstorageenforce" => config.enforce = enforcement(pair),
            "accountingstoragetype" => {
                config.accounting_storage = plugin(pair, &["none", "filetxt"]).is_some()
            }
            "accountingstoragetres" => {
                config.tracked_tres = pair.list();
                config
                    .tracked_tres
                    .retain(|tres| !ALWAYS_TRACKED.contains(&tres.to_ascii_lowercase().as_str()));
            }
            "jobsubmitplugins" => config.job_submit_plugins = plugins(pair, &["none"]).collect(),
            "clifilterparameters" => {
                let path = pair.value.split(',').find_map(|it| it.strip_prefix("cli_filter_lua_path="));
                config.cli_filter_lua_path = path.map(str::to_owned);
            }
            "clifilterplugins" => config.cli_filter_plugins = plugins(pair, &["none"]).collect(),
            "topologyplugin" => config.topology = plugin(pair, &["none", "default", "flat"]),
            "topologyparam" => {
                let has = |word| pair.items().any(|item| item.eq_ignore_ascii_case(word));
                (config.topology_optional, config.dragonfly) = (has("TopoOptional"), has("Dragonfly"));
                config.unrolls_node_ranges = pair.value.to_ascii_lowercase().contains("topomaxsizeunroll=");
            }
            "federationparameters" => config.federation = pair.text().is_some(),
            "plugstackconfig" => config.plug_stack = pair.owned(),
            "privatedata" => {
                config.private_data = pair.lower_list();
                config.private_data.retain(|word| word != "none");
            }
            _ => return Ok(is_of_scheduling),
        }
        Ok(true)
    }

    pub fn finish(self) -> Config {
        let positive = |memory: &Memory| memory.mib() > 0;
        let chosen = |keys: MemoryKeys| keys.chosen().filter(positive);
        Config {
            default_memory: chosen(self.default_memory),
            max_memory: chosen(self.max_memory),
            ..self.config
        }
    }
}

/// A `…MemPerCPU` key and its `…MemPerNode` twin. The inner `None` is UNLIMITED.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct MemoryKeys {
    pub per_cpu: Option<Option<u64>>,
    pub per_node: Option<Option<u64>>,
}

impl MemoryKeys {
    /// The per-node key wins where both are given. UNLIMITED is zero.
    pub fn chosen(self) -> Option<Memory> {
        let per_node = self.per_node.map(|mib| Memory::PerNode(mib.unwrap_or(0)));
        per_node.or(self.per_cpu.map(|mib| Memory::PerCpu(mib.unwrap_or(0))))
    }
}

fn unless(default: u32, value: u32) -> Option<u32> {
    (value != default).then_some(value)
}

fn plugins(pair: Pair, inert: &[&str]) -> impl Iterator<Item = String> {
    let names = pair.items().map(|item| item.rsplit('/').next().unwrap_or(item).to_ascii_lowercase());
    names.filter(|name| !inert.contains(&name.as_str()))
}

fn plugin(pair: Pair, inert: &[&str]) -> Option<String> {
    plugins(pair, inert).next()
}

fn selector(pair: Pair) -> Result<Option<Selector>, Problem> {
    match plugin(pair, &[]).as_deref() {
        None => Ok(None),
        Some("linear") => Ok(Some(Selector::Linear)),
        Some("cons_tres" | "cons_res" | "cray" | "cray_aries" | "serial") => Ok(Some(Selector::Consumable)),
        Some(_) => Err(pair.not("select/cons_tres, select/cons_res or select/linear")),
    }
}

pub fn select(pair: Pair) -> Select {
    let mut select = Select::default();
    for word in pair.lower_list() {
        let word = word.strip_prefix("cr_").unwrap_or(&word);
        select.memory |= word.ends_with("memory");
        match word.strip_suffix("_memory").unwrap_or(word) {
            "cpu" => select.unit = Some(Unit::Cpu),
            "core" => select.unit = Some(Unit::Core),
            "socket" => select.unit = Some(Unit::Socket),
            "one_task_per_core" => select.one_task_per_core = true,
            "core_default_dist_block" => select.default_dist_block = true,
            "lln" => select.least_loaded_nodes = true,
            "pack_nodes" => select.pack_nodes = true,
            "enforce_binding_gres" => select.enforce_binding_gres = true,
            "multiple_sharing_gres_pj" => select.multiple_sharing_gres = true,
            _ => {}
        }
    }
    select
}

fn enforce_part_limits(pair: Pair) -> Result<EnforcePartLimits, Problem> {
    match pair.flag() {
        _ if pair.says(&["all"]) => Ok(EnforcePartLimits::All),
        _ if pair.says(&["any"]) => Ok(EnforcePartLimits::Any),
        Ok(true) => Ok(EnforcePartLimits::Any),
        Ok(false) => Ok(EnforcePartLimits::No),
        Err(_) => Err(pair.not("ALL, ANY or NO")),
    }
}

fn billing(pair: Pair) -> BillingMode {
    let has = |flag| pair.inner().any(|inner| inner.is(flag));
    match (has("max_tres"), has("max_tres_gres")) {
        (_, true) => BillingMode::MaxTresGres,
        (true, false) => BillingMode::MaxTres,
        (false, false) => BillingMode::Sum,
    }
}

fn enforcement(pair: Pair) -> Enforcement {
    let has = |words: &[&str]| pair.inner().any(|inner| words.iter().any(|word| inner.is(word)));
    let safe = has(&["all", "safe"]);
    let limits = safe || has(&["limits", "2"]);
    let (qos, wckeys) = (has(&["all", "qos"]), has(&["all", "wckeys"]));
    let associations = limits || qos || wckeys || has(&["associations", "1"]);
    Enforcement { associations, limits, qos, safe, wckeys }
}

pub fn licenses(pair: Pair) -> Result<Vec<License>, Problem> {
    let license = |item: &str| {
        let (name, count) = item.split_once([':', '*', '=']).unwrap_or((item, "1"));
        let count = count.parse().map_err(|_| pair.not("a list of licenses such as `matlab:10,ansys`"))?;
        Ok(License { name: name.to_owned(), count })
    };
    let mut all =
        pair.items().flat_map(|item| item.split(';')).map(license).collect::<Result<Vec<_>, Problem>>()?;
    all.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(all)
}

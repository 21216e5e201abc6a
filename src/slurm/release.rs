//! The modelled releases, and the one table of how they differ.
//!
//! Code asks for a named property and never compares versions.

use std::fmt;
use std::str::FromStr;

use thiserror::Error;

/// A release series such as 24.11. Patch levels are not told apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub year: u8,
    pub month: u8,
}

#[derive(Debug, Clone, PartialEq, Eq, Error)]
#[error("`{0}` is not a Slurm release, such as 24.11")]
pub struct BadVersion(String);

impl FromStr for Version {
    type Err = BadVersion;

    fn from_str(text: &str) -> Result<Self, BadVersion> {
        let mut numbers = text.trim().split('.').map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(year)), Some(Ok(month @ 1..=12))) => Ok(Self { year, month }),
            _ => Err(BadVersion(text.to_owned())),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.year, self.month)
    }
}

/// Which modelled releases stand for a version.
#[derive(Debug, Clone, Copy)]
pub enum Coverage {
    Exact(&'static Release),
    /// Predicted with both: older, newer.
    Between(&'static Release, &'static Release),
    /// Older or newer than all of them; this is the nearest.
    Outside(&'static Release),
}

impl Version {
    /// The release whose library has this major version. Since 24.05 there have been two a year.
    pub fn of_api(major: u8) -> Option<Self> {
        let (year, month) = match major {
            36..=40 => [(20, 11), (21, 8), (22, 5), (23, 2), (23, 11)][usize::from(major - 36)],
            41.. => (24 + (major - 41) / 2, if major % 2 == 1 { 5 } else { 11 }),
            _ => return None,
        };
        Some(Self { year, month })
    }

    /// The modelled release that is fewest months away.
    pub fn nearest(self) -> &'static Release {
        let months = |version: Self| u32::from(version.year) * 12 + u32::from(version.month);
        let nearest = RELEASES.iter().min_by_key(|release| months(release.version).abs_diff(months(self)));
        nearest.unwrap_or(Release::newest())
    }

    pub fn coverage(self) -> Coverage {
        let older = RELEASES.iter().rfind(|release| release.version <= self);
        let newer = RELEASES.iter().find(|release| release.version >= self);
        match (older, newer) {
            (Some(release), _) if release.version == self => Coverage::Exact(release),
            (Some(older), Some(newer)) => Coverage::Between(older, newer),
            _ => Coverage::Outside(older.or(newer).unwrap_or(Release::newest())),
        }
    }
}

impl Release {
    /// What comes before the name of a GRES in a TRES list.
    pub fn gres_prefix(&self) -> &'static str {
        if self.gres_after_slash { "gres/" } else { "gres:" }
    }

    pub fn newest() -> &'static Self {
        &RELEASES[RELEASES.len() - 1]
    }
}

/// One row of the table, for the page that lists them.
#[derive(Debug, Clone, Copy)]
pub struct Difference {
    pub area: &'static str,
    pub behaviour: &'static str,
    /// In the order of [`RELEASES`].
    pub holds: [bool; 3],
}

macro_rules! releases {
    ($($area:literal { $($name:ident [$a:ident $b:ident $c:ident] $behaviour:literal;)* })*) => {
        /// What one release does where releases differ.
        #[derive(Debug, PartialEq, Eq)]
        pub struct Release {
            pub version: Version,
            $($(#[doc = $behaviour] pub $name: bool,)*)*
        }

        /// Oldest first.
        pub static RELEASES: [Release; 3] = [
            Release { version: Version { year: 22, month: 5 }, $($($name: $a,)*)* },
            Release { version: Version { year: 24, month: 11 }, $($($name: $b,)*)* },
            Release { version: Version { year: 26, month: 5 }, $($($name: $c,)*)* },
        ];

        pub static DIFFERENCES: &[Difference] =
            &[$($(Difference { area: $area, behaviour: $behaviour, holds: [$a, $b, $c] },)*)*];
    };
}

const Y: bool = true;
const N: bool = false;

// Columns: 22.05, 24.11, 26.05.
releases! {
    "Configuration" {
        linear_by_default [Y N N] "With no SelectType, the selector is select/linear and not select/cons_tres.";
        memory_consumable_by_default [N Y Y] "With select/cons_tres and no SelectTypeParameters, memory is a consumable resource.";
        partition_memory_hides_gpu_default [N N Y] "A partition's own default memory sets aside the cluster's DefMemPerGPU.";
    }
    "sbatch" {
        has_power_option [Y N N] "There is `--power`, and salloc and srun have `--uid` and `--gid`.";
        has_tres_options [N Y Y] "There are `--tres-per-task`, `--tres-bind`, `--segment`, `--stepmgr`, `--extra`, `--container-id`, `--oom-kill-step`, `--exclusive=topo`, `--resv-ports` for jobs, and the sharing words of `--gres-flags`.";
        has_external_jobs [N N Y] "There are `--external`, `--resources`, `--mem-update`, `--container-type`, the options for segments, `--requeue=expedite` and `--exclusive=allocation`.";
        gres_after_slash [N Y Y] "A GRES in a TRES list is written `gres/gpu` and not `gres:gpu`.";
        node_count_lists [N Y Y] "`-N` takes a list or a stepped range, such as `2,4,8`.";
        every_listed_node_is_needed [Y N N] "A job takes every node that `-w` names, even beyond `-N`.";
        tasks_per_node_sets_tasks [Y N N] "`--ntasks-per-node` makes the task count explicit, and never sets the node count.";
        strict_option_pairs [N Y Y] "sbatch refuses `--exclusive` with `--oversubscribe`, `-N` with `-m arbitrary`, and more tasks than threads per core.";
        gres_excludes_gpus_per_node [N N Y] "sbatch refuses `--gres=gpu` with `--gpus-per-node`.";
        gpus_per_task_lists [Y N Y] "Every type in a list given to `--gpus-per-task` counts, and not only the first.";
        hint_excludes_sockets_and_cores [N N Y] "`--hint` is ignored beside `--sockets-per-node` or `--cores-per-socket`.";
        segment_divides_nodes [N N Y] "sbatch refuses a node count that `--segment` does not divide.";
        backslash_keeps_blank [N Y Y] "In a directive, a backslash keeps a blank within the word.";
        lone_frequency_is_user_space [N Y Y] "`--cpu-freq` with one frequency also asks for the UserSpace governor.";
        pbs_directory_options [N Y Y] "sbatch translates `#PBS -d` and `#PBS -w`.";
    }
    "job_submit.lua" {
        lua_error_refuses [N N Y] "An error in the script refuses the job and is shown to the user. Otherwise the job is admitted in silence, with the edits made so far.";
        lua_modify_tells_user [N Y Y] "`slurm.log_user` works in `slurm_job_modify`.";
        lua_sees_whole_command [N Y Y] "For salloc and srun, `job_desc.argv` holds the command and its arguments.";
        lua_power_flags [Y N N] "There is `job_desc.power_flags`.";
        lua_association_fields [N Y Y] "There are `assoc_qos`, `assoc_comment`, `mcs_label`, `max_cpus_per_socket`, `slurm.get_qos_priority`, and a name in `slurm` for every error code.";
        lua_core_spec_fields [N N Y] "There are `core_spec`, `thread_spec`, `segment_size`, `slurm.from_json` and `slurm.to_json`.";
        lua_5_1_assumed [Y Y N] "Where nothing says which Lua the controller has, sfit assumes 5.1 and not 5.4, as on the controllers that it was checked against.";
    }
    "Admission" {
        groups_always_enforced [Y N N] "A user outside AllowGroups is refused even with EnforcePartLimits=NO.";
        node_minimum_defaults_first [N Y Y] "A job without `-N` counts as wanting one node before its partition is looked at, so MinNodes can refuse it.";
        partitions_sorted_on_arrival [N Y Y] "The first checks go through a list of partitions by PriorityTier, and not as it was typed.";
        tasks_imply_max_nodes [N N Y] "A job without a node maximum takes its task count for one, which MaxNodes then judges.";
        tasks_must_cover_nodes [N N Y] "The controller refuses a job with fewer tasks than its least number of nodes.";
        lone_partition_tested_despite_limits [N Y Y] "With EnforcePartLimits=NO, a job over its one partition's limits is still refused if no node could hold it.";
        oversized_jobs_skip_node_test [N N Y] "With EnforcePartLimits=NO, a job with more nodes or CPUs than a partition allows is accepted untested.";
        down_partition_accepts_anything [N Y Y] "A partition that is DOWN accepts even a job that its nodes could not hold.";
        memory_resizes_tasks [N Y Y] "`--mem` above MaxMemPerCPU changes CPUs per task and the job's CPU count, and not only its CPUs per node.";
        exclusive_estimate_is_first_node [Y N N] "Memory limits size an exclusive job by its partition's first node, and not by the largest.";
        cpus_per_gpu_raise_min_cpus [N Y Y] "`--cpus-per-gpu` raises the job's CPU count at submission.";
        gres_tasks_raise_min_cpus [N N Y] "Tasks that GRES options imply get their `--cpus-per-task` too.";
        gpu_memory_default_counts_at_submission [N N Y] "Accounting limits count DefMemPerGPU at submission.";
        empty_partition_is_default [N N Y] "An empty `--partition=` means the default partition, and is not an error.";
        exclusive_trial_sticks [Y N N] "A job that is tried in an exclusive partition, or with select/linear, stays exclusive in every other partition and for memory limits.";
        features_checked_first [N Y Y] "Features are checked before the partition and the limits, and not after them.";
        memory_trial_loses_per_task_tres [N Y N] "Where EnforcePartLimits is on, `-c` with `--mem-per-cpu` above MaxMemPerCPU loses the job its `--gpus-per-task`; select/linear refuses it.";
        digit_starts_gres_count [Y N N] "A GRES type that starts with a digit, such as `1g.10gb`, is refused unless a count follows it.";
        only_last_node_name_checked [N Y N] "In `--nodelist` and `--exclude`, a name that is no node's is passed over unless it comes last.";
        max_job_count_is_inclusive [N N Y] "An array may have as many tasks as MaxJobCount, and the refusal of more names that setting.";
        work_dir_required [N Y Y] "A job without a working directory is refused.";
        batch_error_is_plural [Y N N] "The refusal of `--batch` speaks of `--constraints`.";
    }
    "Accounting" {
        several_qos [N Y Y] "A job may list several QOS, and runs under the first that lets it start.";
        account_lists_follow_tree [N Y Y] "AllowAccounts and DenyAccounts also cover the accounts beneath those named, and have no effect unless associations are enforced.";
        barred_account_has_no_reason [N Y Y] "A job whose account a partition bars pends as PartitionConfig, with no word of the account.";
        run_minutes_per_user [N Y Y] "A QOS enforces MaxTRESRunMinsPerUser and MaxTRESRunMinsPerAccount.";
        group_and_user_tres_override_together [Y Y N] "At submission, GrpTRES or MaxTRESPerUser in the prevailing QOS sets aside both in the other QOS.";
    }
    "Allocation" {
        specialised_cores_withheld [N Y Y] "Specialised cores are withheld from jobs even on a node that has yet to register.";
        specialised_cores_count_against_cap [N Y N] "Specialised cores count against MaxCPUsPerNode.";
        capacity_is_whole_tasks [N Y Y] "A node offers a job only CPUs that make whole tasks, and no more tasks than `--ntasks-per-node`.";
        layout_can_fail [N Y Y] "A job whose tasks exceed the CPUs picked for it waits for ever, and is not placed on too few.";
        tasks_per_node_fills_nodes [N N Y] "Every node gets `--ntasks-per-node` tasks, even where `-n` asks for fewer in all.";
        tasks_always_cap_nodes [Y N N] "A job never gets more nodes than it has tasks, even if its GPUs need them.";
        offers_capped_by_job_tasks [N N Y] "A node sets aside cores for no more tasks than the whole job has.";
        single_node_takes_first_fit [N N Y] "A job for one node takes the first that fits, and not the one that fits most tightly.";
        drops_like_nodes_together [Y N N] "When no choice of nodes works, all the poorest are dropped at once before the next try.";
        drops_nodes_by_product [N N Y] "When no choice of nodes works, the poorest is the one with the fewest CPUs times GPUs.";
        least_loaded_cuts_all_nodes [Y Y N] "With LLN, no node offers a job more CPUs than the first of its Weight gave it. Otherwise a node can be credited with the CPUs of another.";
        gpus_cap_tasks [N Y Y] "A node takes no more tasks than its GPUs have CPUs for, and every node of a `--gpus` job gets a GPU.";
        gpu_cpus_always_allocated [N Y Y] "CPUs per GPU are allocated node by node, with or without `--gres-flags=enforce-binding`.";
        gpu_cpus_count_usable_threads [N Y Y] "CPUs per GPU count only the threads that `--threads-per-core` allows.";
        tasks_per_gpu_span_nodes [N Y Y] "With `--ntasks-per-gpu` and no `-N`, a job can take more than one node.";
        counted_gres_shape_offers [Y Y N] "A GRES that is only a count, such as scratch space, changes which cores a job is given.";
        small_bound_jobs_keep_to_one_socket [Y Y N] "With enforced binding, a `--gpus` job of one CPU a node may use the GPUs of only one socket.";
        gpu_tasks_need_a_thread_each [N Y N] "A job with `--gpus-per-task` that leaves threads idle can wait for ever.";
        cpus_cut_by_whole_cores [Y N N] "A GPU job loses a whole core of CPUs at a time as its cores are cut down, and can end one CPU short.";
        missing_socket_gpus_block [N N Y] "A job with cores on more sockets than it can have `--gpus-per-socket` for waits for ever, and does not start with fewer GPUs.";
        spread_job_has_own_search [N N Y] "`--spread-job` divides tasks evenly, and takes a node of every Weight even beyond the job's node count.";
        names_drained_nodes [Y N N] "The reason `ReqNodeNotAvail` names drained nodes too, and not only those that are down.";
    }
    "Job steps" {
        cpu_variables_kept_in_step [Y Y N] "When `--mem` above MaxMemPerCPU changes a job's `-c`, srun still starts: SLURM_TRES_PER_TASK is changed too.";
        impossible_step_memory_is_refused [Y Y N] "A step on all the job's nodes that needs more memory than one has is refused, and does not wait.";
        step_counts_usable_threads [N N Y] "With `--threads-per-core`, only the threads that a step may use count as its free CPUs.";
        srun_inherits_cpus_per_task [N Y Y] "srun inherits the job's `--cpus-per-task`.";
        inherited_tasks_give_way [N Y Y] "With its own `-N`, a step's task count follows from `--ntasks-per-node`, and not from the job's `-n`.";
        step_cpus_are_a_total [Y N N] "The controller knows only a step's total of CPUs, and shares it out by the task only where the job's nodes allow that.";
        step_gres_checked_first [Y N N] "A step is refused at once if it has fewer `--gpus` than nodes, or asks for a GRES that the job lacks.";
        inherited_cpus_allow_tasks_per_gpu [N N Y] "srun runs in a job that has both `--cpus-per-task` and `--ntasks-per-gpu`.";
    }
}

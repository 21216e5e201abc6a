//! The modelled releases, and the one table of how they differ.
//!
//! Code asks for a named property and never compares versions.

pub use super::version::{Span, Version};

/// The last version of each modelled release, oldest first.
pub const LAST_VERSIONS: [Version; 8] = [
    Version::new("22.05.11"),
    Version::new("23.02.8"),
    Version::new("23.11.11"),
    Version::new("24.05.8"),
    Version::new("24.11.7"),
    Version::new("25.05.8"),
    Version::new("25.11.7"),
    Version::new("26.05.3"),
];
const MOST_PATCH_LEVELS: usize = 12;

/// Each release at its last patch level, oldest first.
pub static RELEASES: [Release; LAST_VERSIONS.len()] = {
    let mut releases = [Release::at(LAST_VERSIONS[0]); LAST_VERSIONS.len()];
    let mut index = 0;
    while index < releases.len() {
        releases[index] = Release::at(LAST_VERSIONS[index].series());
        index += 1;
    }
    releases
};

/// By release, then by patch level.
static PATCH_LEVELS: [[Release; MOST_PATCH_LEVELS]; LAST_VERSIONS.len()] = {
    let mut levels = [[Release::at(LAST_VERSIONS[0]); MOST_PATCH_LEVELS]; LAST_VERSIONS.len()];
    let mut index = 0;
    while index < levels.len() * MOST_PATCH_LEVELS {
        let (release, patch) = (index / MOST_PATCH_LEVELS, index % MOST_PATCH_LEVELS);
        levels[release][patch] = Release::at(Version { patch: Some(patch as u8), ..LAST_VERSIONS[release] });
        index += 1;
    }
    levels
};

impl Version {
    /// What stands for this version: itself if it is modelled, or else the latest release before it, or else the oldest.
    pub(crate) const fn release(self) -> &'static Release {
        let mut index = RELEASES.len() - 1;
        while index > 0 && LAST_VERSIONS[index].months() > self.months() {
            index -= 1;
        }
        match (self.patch, LAST_VERSIONS[index].patch) {
            (Some(patch), Some(last)) if patch <= last && self.months() == LAST_VERSIONS[index].months() => {
                &PATCH_LEVELS[index][patch as usize]
            }
            _ => &RELEASES[index],
        }
    }

    pub(crate) fn is_modelled(self) -> bool {
        self.release().version.series() == self.series()
    }
}

impl Release {
    /// For a version written in the code, such as `24.11` or `24.11.0`.
    pub const fn named(version: &str) -> &'static Self {
        Version::new(version).release()
    }

    pub fn newest() -> &'static Self {
        &RELEASES[RELEASES.len() - 1]
    }

    /// What comes before the name of a GRES in a TRES list.
    pub fn gres_prefix(&self) -> &'static str {
        if self.gres_after_slash { "gres/" } else { "gres:" }
    }
}

/// One row of the table, for the page that lists them.
#[cfg(test)]
#[derive(Debug, Clone, Copy)]
pub struct Difference {
    pub area: &'static str,
    pub behaviour: &'static str,
    /// The versions of which it is true.
    pub spans: &'static [Span],
}

macro_rules! releases {
    ($($area:literal { $($name:ident [$($span:literal)+] $behaviour:literal;)* })*) => {
        /// What one version does where versions differ.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub struct Release {
            /// With no patch level, it is the last.
            pub version: Version,
            $($(#[doc = $behaviour] pub $name: bool,)*)*
        }

        impl Release {
            const fn at(version: Version) -> Self {
                Self { version, $($($name: $(const { Span::new($span) }.contains(version))||+,)*)* }
            }
        }

        #[cfg(test)]
        pub static DIFFERENCES: &[Difference] =
            &[$($(Difference { area: $area, behaviour: $behaviour, spans: &[$(Span::new($span)),+] },)*)*];
    };
}

// One row is one behaviour. `"23.11..24.05.2"` is from 23.11.0 up to, and without, 24.05.2.
releases! {
    "Configuration" {
        linear_by_default ["..23.11"] "With no SelectType, the selector is select/linear and not select/cons_tres.";
    }
    "sbatch" {
        gres_after_slash ["23.11.."] "A GRES in a TRES list is written `gres/gpu` and not `gres:gpu`.";
        gres_count_after_equals ["23.11.."] "A GRES count may follow `=`, as in `--gres=gpu=1`.";
        cpus_per_task_is_tres ["23.11.."] "`--cpus-per-task` is also sent in `tres_per_task`, and sbatch refuses it beside `--cpus-per-gpu`.";
        per_task_count_after_equals ["24.05.."] "In `tres_per_task`, a count is written `cpu=2` and not `cpu:2`, and `--tres-per-task=cpu=2` sets CPUs per task.";
        exclusive_takes_topo ["24.05.."] "There is `--exclusive=topo`.";
        exclusive_takes_allocation ["26.05.."] "There is `--exclusive=allocation`.";
        gres_flags_for_sharing ["23.11.2.."] "`--gres-flags` takes `one-task-per-sharing` and `multiple-tasks-per-sharing`.";
        node_count_lists ["23.02.."] "`-N` takes a list or a stepped range, such as `2,4,8`.";
        every_listed_node_is_needed ["..23.02"] "A job takes every node that `-w` names, even beyond `-N`.";
        tasks_per_node_sets_tasks ["..23.02"] "`--ntasks-per-node` makes the task count explicit.";
        tasks_per_node_sets_nodes ["23.11.."] "`-n` with `--ntasks-per-node` sets the least number of nodes.";
        gres_excludes_gpus_per_node ["26.05.."] "sbatch refuses `--gres=gpu` with `--gpus-per-node`.";
        exclusive_excludes_oversubscribe ["23.02.."] "sbatch refuses `--exclusive` with `--oversubscribe`.";
        arbitrary_excludes_nodes ["23.11.."] "sbatch refuses `-N` with `-m arbitrary`.";
        arbitrary_counts_repeats ["23.11.."] "With `-m arbitrary`, a node that `-w` names twice gets two tasks.";
        tasks_per_core_within_threads ["23.02.."] "sbatch refuses an `--ntasks-per-core` above `--threads-per-core`.";
        gpus_per_task_lists ["..23.11" "25.05.."] "Every type in a list given to `--gpus-per-task` counts, and not only the first.";
        hint_excludes_sockets_and_cores ["25.11.."] "`--hint` is ignored beside `--sockets-per-node` or `--cores-per-socket`.";
        segment_divides_nodes ["26.05.."] "sbatch refuses a node count that `--segment` does not divide.";
        backslash_keeps_blank ["24.05.."] "In a directive, a backslash keeps a blank within the word.";
        lone_frequency_is_user_space ["23.11.."] "`--cpu-freq` with one frequency also asks for the UserSpace governor.";
        mail_types_add_up ["..25.05"] "The events of several `--mail-type` options add up. Otherwise the last counts.";
        pbs_directory_options ["23.02.."] "sbatch translates `#PBS -d` and `#PBS -w`.";
    }
    "cli_filter.lua" {
        cli_filter_sees_command ["23.02.."] "For salloc and srun, `options.argv` holds the command and its arguments.";
        cli_filter_unset_time_is_nil ["23.11.."] "Without `--time`, `options.time` is nil. Otherwise it is `2982616-04:14:00`.";
        pty_takes_a_program ["23.02.."] "`options.pty` is nil or the text after `--pty`. Otherwise it is `unset` or `set`.";
    }
    "job_submit.lua" {
        lua_error_refuses ["26.05.."] "An error in the script refuses the job and is shown to the user. Otherwise the job is admitted in silence, with the edits made so far.";
        lua_modify_tells_user ["23.02.."] "`slurm.log_user` works in `slurm_job_modify`.";
        lua_sees_whole_command ["23.02.."] "For salloc and srun, `job_desc.argv` holds the command and its arguments.";
        lua_5_1_assumed ["..23.02" "24.11..25.05"] "Where nothing says which Lua the controller has, sfit assumes 5.1 and not 5.4, as on the controllers that it was checked against.";
    }
    "Admission" {
        has_host_list_functions ["24.11.."] "A list of nodes may have functions such as `feature{gpu}`.";
        has_extra_constraints ["23.11.."] "There is SchedulerParameters=extra_constraints.";
        empty_extra_is_refused ["24.11.."] "Under extra_constraints, an empty `--extra` is refused.";
        has_unvalidated_constraints ["24.11.."] "There is SchedulerParameters=ignore_constraint_validation.";
        submit_line_size_is_set ["23.11.."] "There is SchedulerParameters=max_submit_line_size.";
        license_list_is_limited ["..23.02"] "A list of licences may be at most 1024 bytes long.";
        empty_gres_is_refused ["..23.11"] "An empty `--gres=`, or an empty entry in its list, is refused.";
        deadline_checked_at_submission ["23.02.."] "A job whose time does not fit before its `--deadline` is refused, and not cancelled later.";
        components_share_qos_limits ["26.05.."] "A heterogeneous job is refused if it breaks a limit of a QOS, even without DenyOnLimit. A limit on one job is for each component.";
        dependency_needs_known_job ["23.02.."] "`afterok` and `afternotok` are refused for a job that the controller does not know.";
        reservation_signal_needs_preemption ["24.11.."] "`--signal=R:` is refused on a cluster without preemption.";
        groups_always_enforced ["..23.02"] "A user outside AllowGroups is refused even with EnforcePartLimits=NO.";
        qos_list_checked_first ["24.11.."] "A partition's AllowQos and DenyQos are checked before its groups and accounts, and not after them.";
        node_minimum_defaults_first ["23.02.."] "A job without `-N` counts as wanting one node before its partition is looked at, so MinNodes can refuse it.";
        partitions_sorted_on_arrival ["24.11.."] "The first checks go through a list of partitions by PriorityTier, and not as it was typed.";
        tasks_imply_max_nodes ["26.05.."] "A job without a node maximum takes its task count for one, which MaxNodes then judges.";
        tasks_must_cover_nodes ["26.05.."] "The controller refuses a job with fewer tasks than its least number of nodes.";
        lone_partition_tested_despite_limits ["24.11.."] "With EnforcePartLimits=NO, a job over its one partition's limits is still refused if no node could hold it.";
        too_many_cpus_pend_untested ["24.11.6..25.05" "25.05.1.."] "With EnforcePartLimits=NO, a job with more CPUs than a partition has is accepted untested.";
        too_many_nodes_pend_untested ["25.11.2.."] "With EnforcePartLimits=NO, a job with more nodes than a partition allows is accepted untested.";
        down_partition_accepts_anything ["24.11.."] "A partition that is DOWN accepts even a job that its nodes could not hold.";
        memory_resizes_tasks ["24.11.4.."] "`--mem` above MaxMemPerCPU changes CPUs per task and the job's CPU count, and not only its CPUs per node.";
        linear_refuses_gpu_options ["..23.11" "24.11.."] "With select/linear, a job with `--gpus`, `--cpus-per-gpu` or `--mem-per-gpu` is refused. Otherwise their counts are ignored.";
        given_cpus_per_task_is_kept ["24.05.2..24.11.1"] "`--mem-per-cpu` above MaxMemPerCPU leaves `-c` as it is, so each task gets less memory than it asked for, and one task can take two nodes.";
        exclusive_estimate_is_first_node ["..24.11"] "Memory limits size an exclusive job by its partition's first node, and not by the largest.";
        cpus_per_gpu_raise_min_cpus ["24.05.."] "`--cpus-per-gpu` raises the job's CPU count at submission.";
        gres_tasks_raise_min_cpus ["25.05.1.."] "A job with GRES gets `--cpus-per-task` for every task, even for those that GRES options imply, and with `--overcommit`.";
        gpu_memory_default_counts_at_submission ["25.05.."] "Accounting limits count DefMemPerGPU at submission.";
        empty_partition_is_default ["25.11.."] "An empty `--partition=` means the default partition, and is not an error.";
        exclusive_trial_sticks ["..23.11.6"] "A job that is tried in an exclusive partition, or with select/linear, stays exclusive in every other partition and for memory limits.";
        features_checked_first ["23.02.."] "Features are checked before the partition and the limits, and not after them.";
        memory_trial_loses_per_task_tres ["24.11.1..25.05"] "Where EnforcePartLimits is on, `-c` with `--mem-per-cpu` above MaxMemPerCPU loses the job its `--gpus-per-task`; select/linear refuses it.";
        digit_starts_gres_count ["..23.11"] "A GRES type that starts with a digit, such as `1g.10gb`, is refused unless a count follows it.";
        only_last_node_name_checked ["24.11..25.05"] "In `--nodelist` and `--exclude`, a name that is no node's is passed over unless it comes last.";
        max_job_count_is_inclusive ["25.05.."] "An array may have as many tasks as MaxJobCount.";
        max_job_count_is_named ["26.05.."] "The refusal of too many jobs names MaxJobCount.";
        work_dir_required ["23.11.."] "A job without a working directory is refused.";
        dependency_separators_agree ["25.11.."] "A `--dependency` with both `,` and `?` is refused.";
        batch_error_is_plural ["..24.11"] "The refusal of `--batch` speaks of `--constraints`.";
    }
    "Accounting" {
        backfill_lengthens_time_min ["25.05.."] "A job that backfill starts on its `--time-min` gets as much of its `--time` as MaxTime allows.";
        has_soft_time_min ["23.11.."] "There is SchedulerParameters=time_min_as_soft_limit.";
        several_qos ["24.11.."] "A job may list several QOS, and runs under the first that lets it start.";
        account_lists_follow_tree ["23.02.."] "AllowAccounts and DenyAccounts also cover the accounts beneath those named, and have no effect unless associations are enforced.";
        barred_account_has_no_reason ["23.02.."] "A job whose account a partition bars pends as PartitionConfig, with no word of the account.";
        limits_count_last_exclusive_node ["23.02.4..23.11.5"] "Limits count the GRES of only the last node of an exclusive job.";
        linear_counts_other_types ["23.02.."] "With select/linear and only the types of a GRES tracked, a node's other types count as the first one. Otherwise only an untyped request does.";
        run_minutes_per_user ["24.05.."] "A QOS enforces MaxTRESRunMinsPerUser and MaxTRESRunMinsPerAccount.";
        group_and_user_tres_override_together ["..25.11.1"] "At submission, GrpTRES or MaxTRESPerUser in the prevailing QOS sets aside both in the other QOS.";
    }
    "Allocation" {
        specialised_cores_withheld ["23.02.."] "The cores of CoreSpecCount are withheld from jobs even on a node that has yet to register.";
        specialised_cores_count_against_cap ["24.11.1..25.05.3"] "Specialised cores count against MaxCPUsPerNode.";
        capacity_is_whole_tasks ["23.02.."] "A node offers a job only CPUs that make whole tasks, and no more tasks than `--ntasks-per-node`.";
        layout_can_fail ["24.11.."] "A job whose tasks exceed the CPUs picked for it waits for ever, and is not placed on too few.";
        overcommit_fills_offer ["23.11..24.11"] "With `--overcommit` and `-c`, tasks take all the CPUs that were picked, and not only those of one task.";
        layout_counts_tasks ["24.11.1.."] "A job is given CPUs for its tasks alone: `-n1 --mincpus=8` gets one, and not eight.";
        tasks_per_node_fills_nodes ["25.11.."] "Every node gets `--ntasks-per-node` tasks, even where `-n` asks for fewer in all.";
        tasks_per_node_lifts_node_cap ["22.05.9.."] "With `--ntasks-per-node`, a job can get more nodes than it has tasks.";
        tasks_always_cap_nodes ["..24.05"] "A job never gets more nodes than it has tasks, even if its GPUs need them.";
        offers_capped_by_job_tasks ["25.11.."] "A node sets aside cores for no more tasks than the whole job has.";
        single_node_takes_first_fit ["26.05.."] "A job for one node takes the first that fits, and not the one that fits most tightly.";
        last_node_offers_floor ["24.11.."] "A job passes over a node whose cores beside its GPUs are fewer than `--mincpus`, if a later one has enough.";
        drops_like_nodes_together ["..24.11"] "When no choice of nodes works, all the poorest are dropped at once before the next try.";
        drops_nodes_by_product ["25.11.."] "When no choice of nodes works, the node with the fewest CPUs times GPUs is dropped before the next try.";
        tried_nodes_stay_small ["24.05.."] "A node that a `--gpus` job has tried in vain offers it no more than the CPUs beside its GPUs, so the job can be refused though it would fit.";
        nodes_tried_for_gpu_cpus_stay_small ["..23.02"] "A node that a job with `--gpus` and `--cpus-per-gpu` has tried in vain offers it no more CPUs in later tries.";
        least_loaded_cuts_all_nodes ["..25.11"] "With LLN, no node offers a job more CPUs than the first of its Weight gave it. Otherwise a node can be credited with the CPUs of another.";
        cut_nodes_need_a_socket_of_tasks ["..25.11"] "A node that has CPUs for fewer tasks than `--ntasks-per-socket` is of no use, even if the job has no more to place.";
        least_loaded_refuses_job_gres ["23.02..23.11"] "With LLN, a `--gpus` job is refused if the first nodes that it picks have too few GPUs.";
        gpus_cap_tasks ["23.11.."] "A node takes no more tasks than its GPUs have CPUs for.";
        job_gpus_reach_every_node ["24.05.."] "Every node of a `--gpus` job gets a GPU.";
        offered_tasks_come_first ["23.11..24.11"] "A job with GRES can get fewer CPUs on its last nodes than `--mincpus`, `--cpus-per-gpu` or memory call for.";
        tasks_per_node_keep_their_gpus ["24.11.."] "A node gives `--gpus-per-task` for all of `--ntasks-per-node`, even if a memory limit has left it CPUs for fewer tasks.";
        exclusive_tasks_follow_gres ["24.05.."] "An exclusive job has tasks for the GPUs that it asked for on a node, and not for all that it holds.";
        idle_cpus_refuse_gpu_jobs ["24.11.4.."] "A `--gpus` job is refused if `--mincpus` is more than its tasks and GPUs use.";
        only_job_gpu_cpus_count ["..24.11.4"] "With `--gpus` and `--cpus-per-gpu`, only the CPUs of the GPUs count towards the job's, so more tasks than that take more nodes.";
        job_gpu_cpus_are_exact ["24.05..24.11.4"] "With `--gpus` and `--cpus-per-gpu`, a node gives just the CPUs of its GPUs, even where memory calls for more.";
        gpu_cpus_held_on_each_node ["24.11.."] "A job holds the CPUs of its GPUs on each node, and not only in all.";
        job_gpus_share_tasks ["23.02.2..23.11"] "A `--gpus` job first looks for nodes with the CPUs of each GPU's share of its tasks, rounded up: `-n49 --gpus=4` takes four nodes of 24 CPUs.";
        whole_sockets_stay_on_offer ["23.02.."] "Under CR_Socket, a job with GPUs for each node can use every core of their sockets.";
        gpu_cpus_always_allocated ["23.11.."] "A node sets aside the CPUs of its GPUs, with or without `--gres-flags=enforce-binding`.";
        gpu_cpus_count_usable_threads ["24.05.."] "CPUs per GPU count only the threads that `--threads-per-core` allows.";
        tasks_per_gpu_span_nodes ["23.02.."] "With `--ntasks-per-gpu` and no `-N`, a job can take more than one node.";
        small_bound_jobs_keep_to_one_socket ["..25.11"] "With enforced binding, a `--gpus` job of one CPU a node may use the GPUs of only one socket.";
        binding_withholds_far_gpus ["24.05..24.11"] "With enforced binding, a job gets only those of its GPUs that are on the sockets of its tasks.";
        gpu_tasks_need_a_thread_each ["23.11..25.11"] "A job with `--gpus-per-task` that leaves threads idle can wait for ever.";
        cpus_cut_by_whole_cores ["..23.02"] "A GPU job loses a whole core of CPUs at a time as its cores are cut down, and can end one CPU short.";
        missing_socket_gpus_block ["25.11.."] "A job with cores on more sockets than it can have `--gpus-per-socket` for waits for ever, and does not start with fewer GPUs.";
        spread_job_has_own_search ["25.05.."] "`--spread-job` divides tasks evenly, and takes a node of every Weight even beyond the job's node count.";
        spread_job_gpus_crash ["24.05..25.05"] "`--spread-job` with `--gpus` or `--gpus-per-task` can crash the controller.";
        spread_past_maximum_blocks ["25.05..26.05"] "A `--spread-job` that takes more nodes than its maximum waits for ever, and does not start on them.";
        names_drained_nodes ["..24.11.2"] "The reason `ReqNodeNotAvail` names drained nodes too, and not only those that are down.";
    }
    "Topology" {
        has_block_sizes ["24.05.."] "topology/block has BlockSizes, and sfit models it.";
        has_topology_yaml ["25.05.."] "There is topology.yaml, and a partition can have a topology of its own.";
        topology_has_own_error ["24.11.."] "A job whose `--segment` is wrong is refused for its topology, and not for its nodes.";
        tree_has_own_error ["24.11..26.05"] "A job that no switch can hold is refused for its topology, and not for its nodes.";
        hides_segment ["24.05..25.05"] "A job may have a `--segment`, but scontrol does not show it.";
        segment_may_span_blocks ["25.11.."] "`--segment` may be larger than a base block.";
        small_jobs_ignore_segment ["26.05.."] "`--segment` has no effect on a job with no more nodes than that, and does not refuse it.";
    }
    "Job steps" {
        cpu_variables_kept_in_step ["24.05..25.05"] "When `--mem` above MaxMemPerCPU changes a job's `-c`, srun still starts: SLURM_TRES_PER_TASK is changed too.";
        split_cpus_kept_in_step ["24.05.."] "When `--mem-per-cpu` above MaxMemPerCPU changes a job's `-c`, srun still starts.";
        impossible_step_memory_is_refused ["..25.05"] "A step on all the job's nodes that needs more memory than one has is refused, and does not wait.";
        wide_step_task_is_refused ["..24.05"] "A step on all the job's nodes whose tasks need more CPUs than those have is refused, and does not wait.";
        step_counts_gpus_of_tasks ["..24.05"] "A step is refused if the job lacks the `--cpus-per-gpu` for all its `--gpus-per-task`.";
        step_counts_usable_threads ["26.05.."] "With `--threads-per-core`, only the threads that a step may use count as its free CPUs.";
        spare_threads_seem_free ["24.05..24.11"] "While nodes are picked for a step, the spare threads of other steps' cores count as free CPUs.";
        makes_output_folders ["23.02.."] "The folder of a batch job's output file is made if it is missing.";
        srun_inherits_cpus_per_task ["23.11.."] "srun inherits the job's `--cpus-per-task`.";
        inherited_tasks_give_way ["23.02.."] "With its own `-N`, a step's task count follows from `--ntasks-per-node`, and not from the job's `-n`.";
        step_cpus_are_a_total ["..23.11"] "The controller knows only a step's total of CPUs, and shares it out by the task only where the job's nodes allow that.";
        step_gres_checked_first ["..23.02"] "A step is refused at once if it has fewer `--gpus` than nodes, or asks for a GRES that the job lacks.";
        inherited_cpus_allow_tasks_per_gpu ["25.05.1.."] "srun runs in a job that has both `--cpus-per-task` and `--ntasks-per-gpu`.";
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_selects_its_release_and_patch_level() {
        for (typed, modelled, is_modelled) in [
            ("24.11", "24.11", true),
            ("24.11.0", "24.11.0", true),
            ("23.02.7-1.el9", "23.02.7", true),
            ("24.11.7", "24.11.7", true),
            ("24.11.40", "24.11", true),
            ("24.11.x", "24.11", true),
            ("24.08.1", "24.05", false),
            ("20.11.9", "22.05", false),
            ("27.05.0", "26.05", false),
        ] {
            let version: Version = typed.parse().unwrap();
            let found = (version.release().version.to_string(), version.is_modelled());
            assert_eq!(found, (modelled.to_owned(), is_modelled), "{typed}");
        }
    }
}

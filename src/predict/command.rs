//! Options that the command refuses for who runs it, or for how the cluster is set up.

use std::borrow::Cow;

use crate::job::{JobDesc, User};
use crate::model::{FieldFault, Model};
use crate::request::{Command, Opt, Request, governor_code};

/// Whose job it is: root may submit as another user with `--uid`.
pub(super) fn owner<'u>(request: &Request, caller: &'u User) -> Cow<'u, User> {
    match request.value(0, Opt::Uid) {
        Some(text) if Some(text) != caller.name.as_deref() && text.parse().ok() != caller.uid.or(Some(0)) => {
            let uid = text.parse().ok();
            Cow::Owned(User { name: uid.is_none().then(|| text.to_owned()), uid, groups: None })
        }
        _ => Cow::Borrowed(caller),
    }
}

pub(super) fn check(
    model: &Model<'_>,
    request: &Request,
    component: usize,
    desc: &JobDesc,
    caller: &User,
) -> Result<(), FieldFault> {
    let (config, release) = (&model.site.config, model.release);
    // Another cluster has settings of its own.
    if request.value(0, Opt::Clusters).is_some_and(|names| Some(names) != config.cluster_name.as_deref()) {
        return Ok(());
    }
    let value = |option| request.value(component, option);
    let has_empty_entry = |list: &str| list.split(',').any(str::is_empty);
    for given in request.options() {
        match given.option {
            Opt::Uid | Opt::Gid if !caller.is_root() && *caller != User::default() => {
                return Err(if given.option == Opt::Uid { FieldFault::Uid } else { FieldFault::Gid });
            }
            Opt::Gres if release.empty_gres_is_refused && value(Opt::Gres).is_some_and(has_empty_entry) => {
                return Err(FieldFault::EmptyGres);
            }
            Opt::CpuFreq => {
                let allowed = config.cpu_governors();
                let asked = desc.carried.number("cpu_freq_gov");
                if asked.is_some() && allowed.split(',').all(|name| governor_code(name, release) != asked) {
                    return Err(FieldFault::Governor { allowed: allowed.to_owned() });
                }
            }
            // srun reserves ports for its step, which needs no step manager.
            Opt::ResvPorts if request.submission().command != Command::Srun => {
                if !config.step_manager && value(Opt::Stepmgr).is_none() {
                    return Err(FieldFault::NoStepManager);
                }
                let asked = value(Opt::ResvPorts).and_then(|count| count.parse().ok()).unwrap_or(1);
                if asked > config.mpi_ports {
                    return Err(FieldFault::Ports { asked, ports: config.mpi_ports });
                }
            }
            Opt::Requeue
                if !config.expedited_requeue
                    && value(Opt::Requeue).is_some_and(|how| how.eq_ignore_ascii_case("expedite")) =>
            {
                return Err(FieldFault::NoExpeditedRequeue);
            }
            Opt::Signal
                if release.reservation_signal_needs_preemption && config.scheduling.preempt_by.is_none() =>
            {
                let flags = value(Opt::Signal).and_then(|text| text.split_once(':'));
                if flags.is_some_and(|(flags, _)| flags.contains(['R', 'r'])) {
                    return Err(FieldFault::SignalWithoutPreemption);
                }
            }
            _ => {}
        }
    }
    let submission = request.submission();
    let script = submission.script.as_ref().map_or(0, Vec::len);
    FieldFault::unless_within("the script", script, config.max_script_size.unwrap_or(4 << 20))?;
    let line = submission.args.iter().fold(submission.command.name().len(), |sum, word| sum + 1 + word.len());
    let most = config.max_submit_line_size.filter(|_| release.submit_line_size_is_set);
    FieldFault::unless_within("the command line", line, most.unwrap_or(1 << 20))
}

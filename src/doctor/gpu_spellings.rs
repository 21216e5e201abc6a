//! Ways of asking for a GPU that a site's `job_submit.lua` takes for none at all, where it acts on another.

use super::Doctor;
use super::script::{REFUSES, effect};
use crate::explore::Probe;
use crate::job::User;
use crate::job_submit::{End, Host};
use crate::report::words::names;
use crate::report::{Code, Diagnostic};
use crate::request::{Request, Submission};
use crate::site::{Partition, Site};

/// Each with the field that it fills. Scripts were written for the first.
const SPELLINGS: [(&str, &str); 8] = [
    ("--gres=gpu:1", "tres_per_node"),
    ("--gres=gpu", "tres_per_node, which may have no count"),
    ("--gpus=1", "tres_per_job"),
    ("--gpus-per-node=1", "tres_per_node"),
    ("-n1 --gpus-per-task=1", "tres_per_task"),
    ("--sockets-per-node=1 --gpus-per-socket=1", "tres_per_socket"),
    ("-n1 --ntasks-per-gpu=1", "ntasks_per_tres"),
    ("-n1 --tres-per-task=gres/gpu=1", "tres_per_task"),
];
/// Beside each of those and beside none, so that only the GPU differs.
const ONE_TASK: &str = "--nodes=1 --ntasks=1 --sockets-per-node=1";

/// Requests for a GPU, whose fields releases spell differently.
pub(super) fn samples() -> Vec<Probe> {
    ["--gres=gpu:", "--gpus="].into_iter().map(|option| Probe::default().and(option, 1)).collect()
}

/// The options to try them beside: no partition, one with GPUs and one without, each alone and with all that a strict
/// script may insist on. None on a cluster with no GPUs.
fn places(site: &Site, user: &User) -> Vec<String> {
    let has_gpus = |partition: &Partition| {
        partition.members.iter().any(|member| site.nodes.classes[member.class].gres("gpu").is_some())
    };
    let first = |gpus| site.partitions.iter().find(|partition| has_gpus(partition) == gpus);
    let Some(with_gpus) = first(true) else { return Vec::new() };
    let named = [with_gpus]
        .into_iter()
        .chain(first(false))
        .map(|partition| format!("--partition={}", partition.name));
    let partitions: Vec<_> = [String::new()].into_iter().chain(named).collect();
    let account = user.name.as_deref().and_then(|name| site.accounting.default_account(name));
    let strict = format!("--job-name=work --account={} --time=10", account.unwrap_or("research"));
    ["", &strict]
        .iter()
        .flat_map(|more| partitions.iter().map(move |place| format!("{more} {place}")))
        .collect()
}

impl Doctor<'_> {
    pub(super) fn gpu_spellings(&mut self, host: &Host, user: &User) {
        let (mut missed, mut example) = (Vec::new(), None);
        for place in places(self.site, user) {
            // A crash is a finding of its own.
            let effect = |spelling: &str| {
                let args =
                    [&place, ONE_TASK, spelling].join(" ").split_whitespace().map(String::from).collect();
                let request = Request::read(Submission { args, ..Submission::default() }, host.release());
                let run = host.submit(&mut *request.job(0).ok()?, user, &request, 0);
                (!run.end.is_unknown() && !matches!(run.end, End::Crashed { .. }))
                    .then(|| (effect(&run), run.messages))
            };
            let Some(without) = effect("") else { continue };
            let effects: Vec<_> = SPELLINGS.into_iter().filter_map(|it| Some((it, effect(it.0)?))).collect();
            // Refusing a newer spelling, to send users to the first, is a policy and not an oversight.
            let acts = |(spelling, with): &&(_, (String, _))| {
                *with != without && (*spelling == SPELLINGS[0] || !with.0.starts_with(REFUSES))
            };
            let Some(((seen, _), with)) = effects.iter().find(acts) else { continue };
            for (spelling, _) in effects.iter().filter(|(_, effect)| *effect == without) {
                missed.extend(Some(*spelling).filter(|spelling| !missed.contains(spelling)));
                example.get_or_insert((*seen, with.0.clone(), without.0.clone()));
            }
        }
        let Some((seen, with, without)) = example else { return };
        let spellings = names(missed.iter().map(|(spelling, _)| *spelling));
        let message = format!("job_submit.lua sees the GPU in `{seen}`, but misses it in {spellings}");
        let mut fields: Vec<_> = missed.iter().map(|(_, field)| *field).collect();
        fields.sort_unstable();
        fields.dedup();
        let mut help = format!("also look for GPUs in {}", fields.join(", "));
        if with != without {
            help = format!("with `{seen}` it {with}, and otherwise it {without}; {help}");
        }
        let finding = Diagnostic::new(Code::GpuSpellingMissed, message).number("missed", missed.len() as u64);
        self.report_of_site(finding.help(help));
    }
}

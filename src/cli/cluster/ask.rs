//! One round of queries, as an ordinary user can make them.

use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use super::command::{is_program, is_sfit, on_path, output, timed_output};
use super::{ClusterError, LIVE, Live, identity};
use crate::site::accounting::{Accounting, Spending};
use crate::site::{Seal, ShownConfig, Snapshot};

/// Listing every job of a large cluster takes this many times longer than anything else.
const JOBS_PATIENCE: u32 = 6;

/// How much to ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Configuration,
    Load,
    /// The load, and which nodes changed while it was listed, so that jobs and totals can be compared.
    SettledLoad,
}

pub struct ClusterAnswers {
    pub snapshot: Snapshot,
    pub controller: ShownConfig,
    /// The files that could not be had, and why. What depends on them is reported as unchecked.
    pub left_out: BTreeMap<&'static str, ClusterError>,
}

type FileAnswer = (&'static str, Result<String, ClusterError>);

impl Live<'_> {
    pub fn ask(&self, depth: Depth) -> Result<ClusterAnswers, ClusterError> {
        let mut snapshot = Snapshot::default();
        snapshot.files.insert(Snapshot::CONFIG, self.show(&["config"])?);
        let controller = snapshot.controller(Path::new(LIVE))?.ok_or_else(|| ClusterError::Failed {
            command: "scontrol show config".into(),
            why: "it printed nothing".into(),
        })?;
        snapshot.files.extend(identity::of_caller(self.patience).map(|text| (Snapshot::IDENTITY, text)));
        let caller = snapshot.caller(Path::new(LIVE))?.and_then(|user| user.name);

        let settings = &controller;
        let (answers, later_nodes) = thread::scope(|scope| {
            let user = self.user.or(caller.as_deref());
            let accounting = scope.spawn(move || self.accounting(settings, user));
            let help = scope.spawn(|| vec![(Snapshot::SBATCH_HELP, self.sbatch_help())]);
            let (mut answers, later_nodes) = self.state(depth)?;
            let weighs_shares =
                depth != Depth::Configuration && settings.config.scheduling.priority.fair_share > 0;
            answers.extend(
                user.filter(|_| weighs_shares).map(|user| (Snapshot::SHARES, self.fair_shares(user))),
            );
            answers.extend(self.topology(settings));
            for other in [accounting, help] {
                answers.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
            Ok::<_, ClusterError>((answers, later_nodes))
        })?;
        let mut left_out = BTreeMap::new();
        for (name, answer) in answers {
            match answer {
                Ok(text) => _ = snapshot.files.entry(name).and_modify(|kept| *kept += &text).or_insert(text),
                Err(error) => _ = left_out.insert(name, error),
            }
        }
        snapshot.files.retain(|name, _| !left_out.contains_key(name));
        if let Some(error) = left_out.get(Snapshot::NODES)
            && left_out.contains_key(Snapshot::PARTITIONS)
        {
            return Err(ClusterError::Private(error.to_string()));
        }
        if let Some(later) = later_nodes {
            snapshot.note_unsettled(Path::new(LIVE), &later)?;
        }
        if let Some(folder) = &controller.folder {
            snapshot.add_gres_conf(folder, controller.config.cluster_name.as_deref());
            snapshot.add_helpers_conf(folder, &controller.config);
        }
        match self.spending(&snapshot, &controller, self.user.or(caller.as_deref())) {
            Some(Ok(text)) => _ = snapshot.files.insert(Snapshot::SPENDING, Spending::compacted(&text)),
            Some(Err(error)) => _ = left_out.insert(Snapshot::SPENDING, error),
            None => {}
        }
        // Only clusters with a database can be federated.
        let federation =
            controller.config.accounting_storage.then(|| self.show(&["federation"]).ok()).flatten();
        snapshot.files.extend(
            federation
                .filter(|text| text.starts_with("Federation:"))
                .map(|text| (Snapshot::FEDERATION, text)),
        );
        Ok(ClusterAnswers { snapshot, controller, left_out })
    }

    /// With hidden partitions and their nodes (`-a`), what is held where (`-d`), and future nodes.
    fn show(&self, what: &[&str]) -> Result<String, ClusterError> {
        let (thing, options) = what.split_last().unwrap_or((&"", &[]));
        timed_output(&self.scontrol, &[options, &["show", thing]].concat(), "", self.patience)
    }

    fn jobs(&self) -> Result<String, ClusterError> {
        let (seal, args) = (Seal::fresh(), ["-a", "-d", "show", "jobs"]);
        timed_output(&self.scontrol, &args, &seal.0, self.patience * JOBS_PATIENCE)
            .map(|text| seal.open(text))
    }

    fn nodes(&self) -> Result<String, ClusterError> {
        match self.show(&["-a", "-d", "--future", "nodes"]) {
            // Older releases do not have that option, and point to their help.
            Err(ClusterError::Failed { why, .. }) if why.contains("--help") => {
                self.show(&["-a", "-d", "nodes"])
            }
            answer => answer,
        }
    }

    /// The controller's answers, and the nodes once more. It may deny a query, but not fail one.
    fn state(&self, depth: Depth) -> Result<(Vec<FileAnswer>, Option<String>), ClusterError> {
        let unless_denied = |name, answer: Result<String, ClusterError>| match answer {
            Err(error) if !error.is_denial() => Err(error),
            answer => Ok((name, answer)),
        };
        let mut answers = vec![
            unless_denied(Snapshot::PARTITIONS, self.show(&["-a", "partitions"]))?,
            (Snapshot::RESERVATIONS, self.show(&["reservations"])),
            unless_denied(Snapshot::NODES, self.nodes())?,
        ];
        if depth != Depth::Configuration {
            answers.push(unless_denied(Snapshot::JOBS, self.jobs())?);
        }
        let comparable = depth == Depth::SettledLoad && answers[2..].iter().all(|(_, answer)| answer.is_ok());
        Ok((answers, comparable.then(|| self.nodes()).transpose()?))
    }

    fn accounting(&self, controller: &ShownConfig, user: Option<&str>) -> Vec<FileAnswer> {
        let cluster =
            controller.config.cluster_name.as_deref().filter(|_| controller.config.accounting_storage);
        let (Some(cluster), Some(user)) = (cluster, user) else { return Vec::new() };
        let mut answers: Vec<FileAnswer> = Vec::new();
        for (name, args) in Accounting::queries(cluster, user) {
            // A database that did not answer once is not waited for again.
            let answer = match answers.last() {
                Some((_, Err(ClusterError::TimedOut { command, patience }))) => {
                    Err(ClusterError::TimedOut { command: command.clone(), patience: *patience })
                }
                _ => self.beside("sacctmgr").and_then(|sacctmgr| output(&sacctmgr, &args, self.patience)),
            };
            answers.push((name, answer));
        }
        answers
    }

    fn fair_shares(&self, user: &str) -> Result<String, ClusterError> {
        let args = ["-P", "-U", "-m", "-u", user, "-o", "Account,User,Partition,FairShare"];
        output(&self.beside("sshare")?, &args, self.patience)
    }

    /// `None` for a user without budgets.
    fn spending(
        &self,
        snapshot: &Snapshot,
        controller: &ShownConfig,
        user: Option<&str>,
    ) -> Option<Result<String, ClusterError>> {
        let user = user.filter(|_| controller.config.enforce.limits)?;
        let accounting =
            snapshot.accounting(Path::new(LIVE), controller.config.cluster_name.as_deref()).ok()?;
        Some(output(&self.scontrol, &accounting.spending_query(user)?, self.patience))
    }

    /// With a topology.yaml, only `topoconf` shows that there is a topology at all.
    fn topology(&self, controller: &ShownConfig) -> Vec<FileAnswer> {
        let may_be_several = controller.version.is_some_and(|version| version.release().has_topology_yaml);
        let all = may_be_several.then(|| (Snapshot::TOPOLOGY_YAML, self.show(&["topoconf"])));
        let own = controller.config.topology.as_ref().map(|_| (Snapshot::TOPOLOGY, self.show(&["topology"])));
        all.into_iter().chain(own).collect()
    }

    fn sbatch_help(&self) -> Result<String, ClusterError> {
        output(&self.beside("sbatch")?, &["--help"], self.patience)
    }

    /// The command from scontrol's own installation: one earlier on PATH may be a wrapper that calls sfit.
    pub(super) fn beside(&self, name: &'static str) -> Result<PathBuf, ClusterError> {
        let beside = Some(self.scontrol.with_file_name(name)).filter(|path| is_program(path));
        beside
            .into_iter()
            .chain(on_path(name))
            .find(|path| !is_sfit(path))
            .ok_or(ClusterError::NoCommand(name))
    }
}

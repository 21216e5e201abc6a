//! Settings that slurmctld does not start with. Each was tried on every modelled release.

use super::{Doctor, SiteFinding, as_severe};
use crate::model::Model;
use crate::report::{Code, Diagnostic, Severity};

use crate::site::{Billed, Gap, SiteSource, UnknownKey, WrittenKey};
use crate::slurm::release::{RELEASES, Span};
use crate::slurm::spelling;

const ALWAYS: Span = Span::new("22.05..");
const REMOVE: &str = "remove the line";

/// Keys, the values of theirs that are fatal (none stands for any), on which releases, and what to do.
const FATAL: &[(&str, &str, Span, &str)] = &[
    (
        "AccountingStorageLoc CacheGroups CheckpointType ChosLoc DefaultStorageHost DefaultStorageLoc \
         DefaultStoragePass DefaultStoragePort DefaultStorageType DefaultStorageUser JobCheckpointDir Layouts \
         MemLimitEnforce MsgAggregationParams SchedulerPort SchedulerRootFilter SlurmctldPlugstack SlurmdPlugstack",
        "",
        ALWAYS,
        REMOVE,
    ),
    ("SchedulerAuth", "", Span::new("24.05.."), REMOVE),
    ("AccountingStoreJobComment", "", ALWAYS, "write AccountingStoreFlags=job_comment"),
    ("SallocDefaultCommand", "", ALWAYS, "write LaunchParameters=use_interactive_step"),
    ("FastSchedule", "0", ALWAYS, REMOVE),
    ("FastSchedule", "2", ALWAYS, "write SlurmdParameters=config_overrides"),
    ("SelectType", "select/cons_res", Span::new("23.11.."), "write select/cons_tres"),
    ("SelectType", "select/cray select/serial", ALWAYS, "write select/cons_tres"),
    ("SchedulerType", "sched/wiki2 sched/hold", ALWAYS, "write sched/backfill"),
    (
        "AccountingStorageType",
        "accounting_storage/filetxt",
        ALWAYS,
        "use slurmdbd, or JobCompType=jobcomp/filetxt",
    ),
    ("AccountingStorageType", "accounting_storage/mysql", ALWAYS, "write accounting_storage/slurmdbd"),
    ("SwitchType", "switch/generic", ALWAYS, REMOVE),
    ("TaskPluginParam", "Sched Cpusets", ALWAYS, "remove that word"),
    ("MaxBatchRequeue PreemptParameters SuspendExcStates", "", Span::new("..23.02"), LATER),
    ("HashPlugin TLSParameters", "", Span::new("..24.05"), LATER),
    ("CertmgrParameters DataParserParameters", "", Span::new("..24.11"), LATER),
    ("CertgenParameters EpilogTimeout PrologTimeout", "", Span::new("..25.05"), LATER),
    ("CliFilterParameters", "", Span::new("..25.11"), LATER),
    ("HealthCheckTimeout LicenseParameters MetricsParameters", "", Span::new("..26.05"), LATER),
];
const LATER: &str = "the key came with a later release; remove the line until you upgrade";

const ENFORCEMENTS: [&str; 10] =
    ["associations", "limits", "qos", "safe", "wckeys", "nojobs", "nosteps", "all", "1", "2"];

fn lists(list: &str, word: &str) -> bool {
    list.split([' ', ',']).any(|own| own.eq_ignore_ascii_case(word))
}

/// What keeps slurmctld from starting after a change. Today's controller runs, so a failure on both sides only shows
/// that sfit was not told its release.
pub fn new_start_failures(today: &Model<'_>, changed: &Model<'_>) -> Vec<Diagnostic> {
    let [known, mut found] = [today, changed].map(|model| {
        let mut doctor = Doctor::new(model.site, model.release);
        doctor.startup();
        let mut found = doctor.found.findings;
        found
            .retain(|it| it.diagnostic.severity == Severity::Error || it.diagnostic.code == Code::UnknownKey);
        found
    });
    found.retain(|new| known.iter().all(|old| old.setting != new.setting));
    found.into_iter().map(|finding| finding.diagnostic).collect()
}

impl Doctor<'_> {
    pub(super) fn startup(&mut self) {
        for gap in self.site.gaps() {
            if let Gap::Key(key) = gap {
                self.unknown_key(&key);
            }
        }
        let written = self.site.written_keys();
        // Of a key that is given twice, the last counts.
        let last = |key: &str| written.iter().rfind(|own| own.key.eq_ignore_ascii_case(key));
        for &(keys, values, span, remedy) in FATAL {
            let is_fatal =
                |own: &&WrittenKey| values.is_empty() || values.split(' ').any(|bad| lists(&own.value, bad));
            for own in keys.split_whitespace().filter_map(last).filter(is_fatal) {
                self.fatal(own, span, remedy.to_owned());
            }
        }
        if let Some(own) = last("AccountingStorageEnforce")
            && let Some(bad) =
                own.value.split(',').find(|word| !ENFORCEMENTS.iter().any(|it| lists(it, word)))
        {
            let remedy = match spelling::nearest(bad, ENFORCEMENTS[..8].iter().copied()) {
                Some(meant) => format!("write `{meant}` for `{bad}`"),
                None => format!(
                    "its words are {}; to enforce nothing, remove the line",
                    ENFORCEMENTS[..8].join(", ")
                ),
            };
            self.fatal(own, ALWAYS, remedy);
        }
        if let Some(own) = last("SelectTypeParameters") {
            match (self.site.config.select.unit.is_some(), self.model.is_linear()) {
                (true, true) => {
                    self.fatal(own, ALWAYS, "set SelectType=select/cons_tres, or write CR_Memory".into())
                }
                (false, false) => self.fatal(
                    own,
                    ALWAYS,
                    "it needs one of CR_CPU, CR_Core and CR_Socket, with or without `_Memory`".into(),
                ),
                _ => {}
            }
        }
        if let Some(own) =
            last("PriorityDecayHalfLife").filter(|own| own.value.bytes().all(|it| b"0-:".contains(&it)))
            && last("PriorityUsageResetPeriod").is_none()
        {
            self.fatal(own, ALWAYS, "set PriorityUsageResetPeriod too, if only to NONE".into());
        }
        self.preemption(last("PreemptType"), last("PreemptMode"));
        self.untracked_weights();
    }

    fn report_setting(&mut self, setting: String, diagnostic: Diagnostic, partition: Option<&str>) {
        let (setting, partitions) = (Some(setting), Vec::from_iter(partition.map(str::to_owned)));
        self.found.findings.push(SiteFinding { diagnostic, node_list: None, partitions, setting });
    }

    /// Not an error, since the key may be of a later release.
    fn unknown_key(&mut self, UnknownKey { key, place, meant }: &UnknownKey) {
        let message =
            format!("{place} has the key `{key}`, which Slurm does not know, so slurmctld does not start");
        let remedy = meant.map_or("remove it".into(), |meant| format!("write `{meant}`"));
        let help = format!("{remedy}, unless your Slurm is newer than sfit");
        self.report_setting(key.clone(), Diagnostic::new(Code::UnknownKey, message).help(help), None);
    }

    fn preemption(&mut self, kind: Option<&WrittenKey>, mode: Option<&WrittenKey>) {
        let has = |word| mode.is_some_and(|mode| lists(&mode.value, word));
        let preempts = has("cancel") || has("requeue") || has("suspend");
        let kind = kind.filter(|kind| !kind.value.ends_with("none"));
        let (own, remedy) = match (kind, mode) {
            (Some(kind), _) if !preempts && !has("on") => {
                (kind, "set PreemptMode to CANCEL, REQUEUE or SUSPEND,GANG")
            }
            (None, Some(mode)) if preempts => (mode, "set PreemptType too"),
            (_, Some(mode)) if has("suspend") && !has("gang") => (mode, "write SUSPEND,GANG"),
            _ => return,
        };
        self.fatal(own, ALWAYS, remedy.to_owned());
    }

    fn untracked_weights(&mut self) {
        let site = self.site;
        for partition in site.partitions.iter().filter(|_| site.origin.source == SiteSource::Files) {
            let names = partition.billing_weights.iter().filter_map(|(billed, _)| match billed {
                Billed::Gres { name, kind: None } => Some(format!("gres/{name}")),
                Billed::Gres { name, kind: Some(kind) } => Some(format!("gres/{name}:{kind}")),
                _ => None,
            });
            for name in names.filter(|name| !site.config.tracked_tres.iter().any(|own| lists(own, name))) {
                let message = format!(
                    "slurmctld does not start: `{}` has a billing weight for {name}, which is not tracked",
                    partition.name
                );
                let finding = Diagnostic::new(Code::InvalidValue, message);
                let finding = finding.help(format!("add {name} to AccountingStorageTRES"));
                self.report_setting(format!("{} {name}", partition.name), finding, Some(&partition.name));
            }
        }
    }

    /// An error for the site's release, and a warning for a later one.
    fn fatal(&mut self, WrittenKey { key, value, place }: &WrittenKey, span: Span, remedy: String) {
        let own = self.model.release.version;
        let later =
            RELEASES.iter().map(|release| release.version).filter(|version| version.series() > own.series());
        let Some(version) = [own].into_iter().chain(later).find(|&version| span.contains(version)) else {
            return;
        };
        let (severity, verb) =
            if version == own { (Severity::Error, "does") } else { (Severity::Warning, "will") };
        let message = format!("slurmctld {version} {verb} not start with `{key}={value}` ({place})");
        let finding = as_severe(severity, Diagnostic::new(Code::InvalidValue, message).help(remedy));
        self.report_setting(format!("{key}={value}"), finding, None);
    }
}

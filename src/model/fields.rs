//! Fields that the controller refuses whatever the job's size. Most only a site's script can get wrong.

use super::gres::tres_lists;
use super::{Cause, Doubt, FieldFault, Judgement, Model, Rejection, extra};
use crate::job::{JobDesc, Memory, NICE_OFFSET, User};
use crate::site::Partition;
use crate::slurm::feature::Constraint;
use crate::slurm::number::task_interval;
use crate::slurm::{Release, SlurmError, array, list, tres};

const DEFAULT_MAX_ARRAY_SIZE: u32 = 1001;
const DEFAULT_MAX_JOB_COUNT: u32 = 10_000;

const NAME_BYTES: usize = 1024;
const PATH_BYTES: usize = 4096;

/// The longest that the controller takes of each carried field.
const CARRIED_LENGTHS: [(&str, &str, usize); 12] = [
    ("name", "the job's name", NAME_BYTES),
    ("comment", "`--comment`", NAME_BYTES),
    ("extra", "`--extra`", NAME_BYTES),
    ("mail_user", "`--mail-user`", NAME_BYTES),
    ("mcs_label", "`--mcs-label`", NAME_BYTES),
    ("network", "`--network`", NAME_BYTES),
    ("wckey", "`--wckey`", NAME_BYTES),
    ("std_in", "the path of `--input`", PATH_BYTES),
    ("std_out", "the path of `--output`", PATH_BYTES),
    ("std_err", "the path of `--error`", PATH_BYTES),
    ("work_dir", "the working directory", PATH_BYTES),
    ("burst_buffer", "`--bb`", 8192),
];

impl Model<'_> {
    /// The refusal of what only an admin may ask for. It comes before any `job_submit` plugin, which may set these.
    pub fn check_before_filter(&self, desc: &JobDesc, user: &User) -> Option<Judgement> {
        let fault = match (desc.carried.number("nice"), desc.carried.number("reboot")) {
            _ if user.is_root() => return None,
            (Some(..NICE_OFFSET), _) => FieldFault::NegativeNice,
            (_, Some(1..)) => FieldFault::Reboot,
            _ => return None,
        };
        Some(Rejection::from(fault).into_outcome(vec![Doubt::AdminLevel]))
    }

    /// The jobs that the request makes: those of its array, or one.
    pub(super) fn array_tasks(&self, desc: &JobDesc) -> Result<u32, Rejection> {
        let Some(text) = desc.array_inx.as_deref().filter(|text| !text.is_empty()) else { return Ok(1) };
        let config = &self.site.config;
        let size = config.max_array_size.unwrap_or(DEFAULT_MAX_ARRAY_SIZE);
        let most = config.max_array_tasks.unwrap_or(size);
        let allowed = array::parse(text)
            .filter(|array| array.highest.max(array.widest_step) < size && array.tasks <= most);
        let Some(tasks) = allowed.map(|array| array.tasks) else {
            let cause = Cause::BadArray { text: text.to_owned(), max_array_size: size };
            return Err(Rejection::new(SlurmError::InvalidArray, cause));
        };
        let limit = config.max_job_count.unwrap_or(DEFAULT_MAX_JOB_COUNT);
        let room = if self.release.max_job_count_is_inclusive { limit } else { limit.saturating_sub(1) };
        let error =
            if self.release.max_job_count_is_named { SlurmError::MaxJobCount } else { SlurmError::TryAgain };
        if tasks > room {
            return Err(Rejection::new(error, Cause::Field(FieldFault::MaxJobCount { tasks, limit, room })));
        }
        Ok(tasks)
    }

    pub(super) fn check_fields(&self, desc: &JobDesc) -> Result<(), FieldFault> {
        let emptied = |name| desc.carried.text(name) == Some("");
        if emptied("script") {
            return Err(FieldFault::NoScript);
        }
        if emptied("work_dir") && self.release.work_dir_required {
            return Err(FieldFault::NoWorkDir);
        }
        let tested =
            self.tests_extra(desc).filter(|text| !text.is_empty() || self.release.empty_extra_is_refused);
        if tested.is_some_and(|text| !extra::is_constraint(text)) {
            return Err(FieldFault::BadExtra);
        }
        tres_lists(desc)
            .try_for_each(|(_, list)| list::items(list).try_for_each(|entry| self.check_tres(entry)))
    }

    /// The job's `--extra`, where the cluster takes it for a test of the nodes.
    pub(super) fn tests_extra<'j>(&self, desc: &'j JobDesc) -> Option<&'j str> {
        let is_on = self.site.config.validation.extra_constraints && self.release.has_extra_constraints;
        is_on.then(|| desc.carried.text("extra"))?
    }

    pub(super) fn check_lengths(&self, desc: &JobDesc) -> Result<(), FieldFault> {
        let licenses = if self.release.license_list_is_limited { &desc.licenses } else { &None };
        let lists = [
            ("`--account`", &desc.account, NAME_BYTES),
            ("`--array`", &desc.array_inx, PATH_BYTES),
            ("`--constraint`", &desc.features, NAME_BYTES),
            ("`--licenses`", licenses, NAME_BYTES),
            ("`--partition`", &desc.partition, NAME_BYTES),
            ("`--prefer`", &desc.prefer, NAME_BYTES),
            ("`--qos`", &desc.qos, NAME_BYTES),
            ("`--reservation`", &desc.reservation, NAME_BYTES),
        ];
        for (what, text, most) in lists {
            FieldFault::unless_within(what, text.as_ref().map_or(0, |text| text.len()), most)?;
        }
        for (field, text) in desc.carried.texts().filter(|(_, text)| text.len() > NAME_BYTES) {
            if let Some(&(_, what, most)) = CARRIED_LENGTHS.iter().find(|(name, ..)| *name == field) {
                FieldFault::unless_within(what, text.len(), most)?;
            }
        }
        Ok(())
    }

    /// Slurm watches memory by sampling, so a job with a limit on it may not ask for fewer samples.
    pub(super) fn check_sampling(&self, desc: &JobDesc, partition: &Partition) -> Result<(), FieldFault> {
        let Some(asked) = desc.carried.text("acctg_freq").and_then(task_interval) else { return Ok(()) };
        let most = self.site.config.task_sampling_seconds();
        let is_limited = self.memory_request(desc.pn_min_memory, partition) != Memory::PerNode(0);
        if most > 0 && is_limited && !(1..=most).contains(&asked) {
            return Err(FieldFault::Sampling { most });
        }
        Ok(())
    }

    fn check_tres(&self, entry: &str) -> Result<(), FieldFault> {
        let (prefix, others): (_, &[&str]) = if self.release.gres_after_slash {
            ("gres/", &["cpu=", "cpu:", "license/"])
        } else {
            ("gres:", &[])
        };
        if !entry.starts_with(prefix) && !others.iter().any(|other| entry.starts_with(other)) {
            return Err(FieldFault::TresPrefix { entry: entry.to_owned(), prefix });
        }
        let is_bad_count =
            |last: &str| last.starts_with(|c: char| c.is_ascii_digit()) && tres::count(last).is_none();
        if self.release.digit_starts_gres_count && entry.rsplit(':').next().is_some_and(is_bad_count) {
            return Err(FieldFault::TresCount { entry: entry.trim_start_matches(prefix).to_owned() });
        }
        Ok(())
    }
}

/// `--batch` may name only features that the job's nodes are chosen by.
pub(super) fn check_batch_features(
    desc: &JobDesc,
    constraint: Option<&Constraint>,
    release: &Release,
) -> Result<(), Rejection> {
    let Some(text) = desc.carried.text("batch_features") else { return Ok(()) };
    let chosen_by =
        |name: &&str| constraint.is_some_and(|constraint| constraint.names().any(|own| own == *name));
    let stray = text.split(['&', '|']).find(|name| !name.is_empty() && !chosen_by(name));
    let Some(name) = stray else { return Ok(()) };
    let mut rejection = Rejection::from(FieldFault::BatchFeature { name: name.to_owned() });
    if release.batch_error_is_plural {
        rejection.refusal.error = SlurmError::BatchConstraints;
    }
    Err(rejection)
}

impl FieldFault {
    pub fn unless_within(what: &'static str, length: usize, most: usize) -> Result<(), Self> {
        if length > most { Err(Self::TooLong { what, length, most }) } else { Ok(()) }
    }
}

impl From<FieldFault> for Judgement {
    fn from(fault: FieldFault) -> Self {
        Rejection::from(fault).into_outcome(Vec::new())
    }
}

impl From<FieldFault> for Rejection {
    fn from(fault: FieldFault) -> Self {
        let error = match fault {
            FieldFault::NegativeNice => SlurmError::InvalidNice,
            FieldFault::Reboot => SlurmError::AccessDenied,
            FieldFault::NoScript => SlurmError::NoScript,
            FieldFault::NoWorkDir => SlurmError::NoWorkDir,
            FieldFault::EmptyGres | FieldFault::TresPrefix { .. } | FieldFault::TresCount { .. } => {
                SlurmError::InvalidTres
            }
            FieldFault::BatchFeature { .. } => SlurmError::BatchConstraint,
            FieldFault::MaxJobCount { .. } => SlurmError::MaxJobCount,
            FieldFault::Dependency(_) => SlurmError::Dependency,
            FieldFault::RelativeQos(_) => SlurmError::InvalidQos,
            FieldFault::Uid => SlurmError::UidDenied,
            FieldFault::Gid => SlurmError::GidDenied,
            FieldFault::Governor { .. } => SlurmError::InvalidGovernor,
            FieldFault::NoStepManager => SlurmError::NoStepManager,
            FieldFault::NoExpeditedRequeue => SlurmError::NotSupported,
            FieldFault::Ports { .. } => SlurmError::TooManyPorts,
            FieldFault::SignalWithoutPreemption => SlurmError::NoPreemption,
            FieldFault::Sampling { .. } => SlurmError::InvalidFrequency,
            FieldFault::TooLong { .. } => SlurmError::TooLong,
            FieldFault::BadExtra | FieldFault::NoNodeData => SlurmError::InvalidExtra,
        };
        Self::new(error, Cause::Field(fault))
    }
}

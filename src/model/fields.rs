//! Fields that the controller refuses whatever the job's size. Most only a site's script can get wrong.

use super::gres::tres_lists;
use super::{Cause, Doubt, FieldFault, Model, Outcome, Rejection};
use crate::job::{JobDesc, User};
use crate::slurm::feature::Constraint;
use crate::slurm::{Release, SlurmError, array, tres};

const DEFAULT_MAX_ARRAY_SIZE: u32 = 1001;
const DEFAULT_MAX_JOB_COUNT: u32 = 10_000;

/// A nice value of 0, as it is sent.
const NICE_ZERO: u64 = 1 << 31;

impl Model<'_> {
    /// The refusal of what only an admin may ask for. It comes before any `job_submit` plugin, which may set these.
    pub fn check_before_filter(&self, desc: &JobDesc, user: &User) -> Option<Outcome> {
        let fault = match (desc.carried.number("nice"), desc.carried.number("reboot")) {
            _ if user.uid == Some(0) => return None,
            (Some(..NICE_ZERO), _) => FieldFault::NegativeNice,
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
        let (room, error) = match self.release.max_job_count_is_inclusive {
            true => (limit, SlurmError::MaxJobCount),
            false => (limit.saturating_sub(1), SlurmError::TryAgain),
        };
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
        tres_lists(desc)
            .try_for_each(|(_, list)| tres::entries(list).try_for_each(|entry| self.check_tres(entry)))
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

impl From<FieldFault> for Rejection {
    fn from(fault: FieldFault) -> Self {
        let error = match fault {
            FieldFault::NegativeNice => SlurmError::InvalidNice,
            FieldFault::Reboot => SlurmError::AccessDenied,
            FieldFault::NoScript => SlurmError::NoScript,
            FieldFault::NoWorkDir => SlurmError::NoWorkDir,
            FieldFault::TresPrefix { .. } | FieldFault::TresCount { .. } => SlurmError::InvalidTres,
            FieldFault::BatchFeature { .. } => SlurmError::BatchConstraint,
            FieldFault::MaxJobCount { .. } => SlurmError::MaxJobCount,
            FieldFault::Dependency(_) => SlurmError::Dependency,
        };
        Self::new(error, Cause::Field(fault))
    }
}

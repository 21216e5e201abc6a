//! Reads what `sbatch --test-only` prints.

use crate::job_submit::CLIENT_ERROR;
use crate::slurm::SlurmError;

const REFUSED: &str = "allocation failure: ";
/// How the errors begin for a job that only cannot start now, besides [`NEVER_OR_LATER`].
const NOT_NOW: [&str; 8] = [
    // For a reservation that has not begun, and for one that is over by `--begin`.
    "Invalid time specified",
    "Requested reservation is invalid",
    "Requested nodes are busy",
    "Required node not available",
    "Requested reservation not usable now",
    "Licenses currently unavailable",
    "Partition is in DOWN state",
    "Requested topology configuration",
];
const NEVER_OR_LATER: [SlurmError; 3] =
    [SlurmError::NodeConfigUnavailable, SlurmError::PartitionConfigUnavailable, SlurmError::AccountingPolicy];

/// What `sbatch --test-only` said. It queues nothing, yet the job passes every filter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DryRun {
    pub result: DryResult,
    /// What the filters told the user.
    pub messages: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DryResult {
    /// It names neither for a heterogeneous job.
    Accepted { partition: Option<String>, cpus: Option<u64> },
    /// With the error that a real submission gets too.
    Refused(String),
    /// With an error that `--test-only` also gives for a job that would be queued, to start later or never.
    CannotStart(String),
}

impl DryRun {
    /// `None` if it is no answer about the job. What a cli_filter.lua says is left out if sfit has that already.
    pub fn read(errors: &str, has_cli_filter: bool) -> Option<Self> {
        let mut lines: Vec<&str> =
            errors.lines().map(|line| line.strip_prefix("sbatch: ").unwrap_or(line)).collect();
        lines.iter_mut().for_each(|line| *line = line.strip_prefix("error: ").unwrap_or(line));
        // The jobs that it would preempt follow its start.
        lines.pop_if(|line| line.trim_start().starts_with("Preempts: "));
        let last = lines.pop()?;
        // The controller names the limit that a job breaks in one word, such as `QOSMaxWallDurationPerJobLimit`.
        let is_detail =
            |line: &str| ["QOS", "Assoc", "Max"].iter().any(|it| line.starts_with(it)) && !line.contains(' ');
        let names_limit = lines.iter().any(|line| is_detail(line));
        lines.retain(|line| {
            !(line.is_empty() || is_detail(line) || has_cli_filter && line.starts_with("lua: "))
        });
        let result = match last.strip_prefix(REFUSED) {
            // A filter that refuses with this error gives its reason in words.
            Some(error)
                if error == SlurmError::AccountingPolicy.to_string() && !lines.is_empty() && !names_limit =>
            {
                DryResult::Refused(error.into())
            }
            Some(error)
                if NOT_NOW.iter().any(|start| error.starts_with(start))
                    || NEVER_OR_LATER.iter().any(|known| known.to_string() == error) =>
            {
                DryResult::CannotStart(error.into())
            }
            Some(error) => DryResult::Refused(error.into()),
            None if last == CLIENT_ERROR => DryResult::Refused(last.into()),
            None if last.contains(" to start at ") => {
                let cpus =
                    last.split_once(" using ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
                let partition = Self::partition(last).map(str::to_owned);
                DryResult::Accepted { cpus: cpus.filter(|_| partition.is_some()), partition }
            }
            None => return None,
        };
        Some(Self { result, messages: lines.into_iter().map(str::to_owned).collect() })
    }

    /// The partition in `Job 7 to start at … using 2 processors on nodes n1 in partition batch`.
    /// A heterogeneous job has none, and `--quiet` hides the line.
    pub fn partition(errors: &str) -> Option<&str> {
        let line = errors.lines().rfind(|line| line.contains(" to start at "))?;
        Some(line.rsplit_once(" in partition ")?.1.trim())
    }
}

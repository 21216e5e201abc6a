//! What `sbatch --test-only` says. It queues nothing, yet the job passes every wrapper and filter.

/// The partition in `Job 7 to start at … using 2 processors on nodes n1 in partition batch`.
/// A heterogeneous job has none, and `--quiet` hides the line.
pub fn partition(errors: &str) -> Option<&str> {
    let line = errors.lines().rfind(|line| line.contains(" to start at "))?;
    Some(line.rsplit_once(" in partition ")?.1.trim())
}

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
    }
    "sbatch" {
    }
    "job_submit.lua" {
    }
    "Admission" {
    }
    "Accounting" {
        several_qos [N Y Y] "A job may list several QOS, and runs under the first that lets it start.";
        account_lists_follow_tree [N Y Y] "AllowAccounts and DenyAccounts also cover the accounts beneath those named, and have no effect unless associations are enforced.";
        run_minutes_per_user [N Y Y] "A QOS enforces MaxTRESRunMinsPerUser and MaxTRESRunMinsPerAccount.";
        group_and_user_tres_override_together [Y Y N] "At submission, GrpTRES or MaxTRESPerUser in the prevailing QOS sets aside both in the other QOS.";
    }
    "Allocation" {
    }
    "Job steps" {
    }
}

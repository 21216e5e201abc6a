//! A private file that keeps a cluster's configuration for ten minutes.
//!
//! It is replaced by renaming, so readers need no lock. The lock only keeps a crowd from asking at once.
//! Whatever goes wrong here costs a round of queries and nothing else.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use rustix::process::{getgid, getuid};

use super::cache_format::{decode, digest, encode};
use crate::cli::shared::user_folder;
use crate::site::Snapshot;

/// How long a cluster that gave no answer is left alone.
const SILENCE: Duration = Duration::from_secs(120);

pub struct Cache {
    path: PathBuf,
}

/// Whoever holds it asks the controller.
pub enum CacheTurn {
    Mine {
        _lock: Option<File>,
    },
    /// Another process is still asking.
    Missed,
}

impl Cache {
    /// `None` where no folder is this user's alone.
    pub fn new(scontrol: &Path, user: Option<&str>) -> Option<Self> {
        let usual = user_folder("XDG_CACHE_HOME", ".cache");
        let spare = || private(env::temp_dir().join(format!("sfit-{}", getuid().as_raw())));
        let folder = usual.and_then(|folder| private(folder.join("sfit"))).or_else(spare)?;
        // One home folder often serves several clusters.
        let cluster = (
            rustix::system::uname().nodename().to_owned(),
            scontrol,
            ["SLURM_CONF", "SLURM_CONF_SERVER"].map(env::var_os),
        );
        let key = digest((env!("CARGO_PKG_VERSION"), cluster, user, getgid().as_raw()));
        Some(Self { path: folder.join(format!("cluster-{key:016x}")) })
    }

    /// `None` if it is missing, old or damaged.
    pub fn read(&self) -> Option<Snapshot> {
        decode(&fs::read_to_string(&self.path).ok()?, now())
    }

    pub fn write(&self, snapshot: &Snapshot) {
        let file = self.path.parent().and_then(|folder| tempfile::NamedTempFile::new_in(folder).ok());
        if let Some(mut file) = file
            && file.write_all(encode(snapshot, now()).as_bytes()).is_ok()
        {
            let _ = file.persist(&self.path);
        }
    }

    pub fn note_silence(&self) {
        let _ = File::create(self.path.with_extension("silent"))
            .and_then(|file| file.set_modified(SystemTime::now()));
    }

    pub fn was_silent(&self) -> bool {
        let noted = fs::metadata(self.path.with_extension("silent")).and_then(|file| file.modified());
        noted.is_ok_and(|noted| noted.elapsed().is_ok_and(|since| since < SILENCE))
    }

    pub fn wait_for_turn(&self, patience: Duration) -> CacheTurn {
        let started = Instant::now();
        let lock = File::create(self.path.with_extension("lock")).ok();
        // Some file systems have no locks. Then each process asks for itself.
        while lock.as_ref().is_some_and(|lock| {
            flock(lock, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK)
        }) {
            if started.elapsed() > patience {
                return CacheTurn::Missed;
            }
            thread::sleep(Duration::from_millis(5));
        }
        CacheTurn::Mine { _lock: lock }
    }
}

/// The folder, made if need be, if nobody else can put anything in it.
fn private(folder: PathBuf) -> Option<PathBuf> {
    let make = |_| {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .and_then(|()| fs::symlink_metadata(&folder))
    };
    let found = fs::symlink_metadata(&folder).or_else(make).ok()?;
    (found.is_dir() && found.uid() == getuid().as_raw() && found.mode() & 0o022 == 0).then_some(folder)
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_folder_that_others_can_write_to_is_not_used() {
        let root = tempfile::tempdir().unwrap();
        let folder = private(root.path().join("new/sfit")).unwrap();
        assert_eq!(fs::metadata(&folder).unwrap().mode() & 0o777, 0o700);
        symlink(&folder, root.path().join("link")).unwrap();
        assert_eq!(private(root.path().join("link")), None);
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(private(folder), None);
    }
}

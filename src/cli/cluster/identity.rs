//! Who a user is. Slurm asks the name service, which knows of groups that a shell from before does not hold.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::command::{on_path, output};
use super::{ClusterError, LIVE};
use crate::job::User;
use crate::site::{Site, SiteSource, Snapshot};

/// What `id` says of a user, or of this process.
fn id(name: Option<&str>, patience: Duration) -> Result<String, ClusterError> {
    let args: Vec<&str> = name.into_iter().flat_map(|name| ["--", name]).collect();
    output(&on_path("id").next().unwrap_or_else(|| "/usr/bin/id".into()), &args, patience)
}

/// What `id` says of the caller by name, or failing that of this process.
pub(super) fn of_caller(patience: Duration) -> Option<String> {
    let own = id(None, patience).ok()?;
    let named = read(own.clone()).and_then(|user| id(Some(&user.name?), patience).ok());
    Some(named.unwrap_or(own))
}

fn read(text: String) -> Option<User> {
    Snapshot { files: [(Snapshot::IDENTITY, text)].into() }.caller(Path::new(LIVE)).ok()?
}

/// Whether the site's files are the ones that Slurm itself reads here. A copy may be of another cluster, with other users.
fn is_of_this_machine(site: &Site) -> bool {
    let own = std::env::var_os("SLURM_CONF").map_or("/etc/slurm/slurm.conf".into(), PathBuf::from);
    let real = |path: &Path| path.canonicalize().ok();
    real(&own).is_some_and(|own| site.origin.conf_file.as_deref().and_then(real) == Some(own))
}

/// The same user as the name service has them now, where the site is this machine's cluster and that could matter.
pub fn complete(user: User, site: &Site, patience: Duration) -> User {
    let mut lists = site.partitions.iter().filter_map(|partition| partition.allow_groups.as_ref());
    let is_due = match (site.origin.source, &user.groups) {
        (SiteSource::Files, None) => is_of_this_machine(site),
        (SiteSource::Files | SiteSource::Demo | SiteSource::Snapshot, _) => false,
        (_, None) => user.uid.is_none() || lists.next().is_some(),
        // They may have joined one since the cache was filled.
        (_, Some(own)) => lists.any(|allowed| !own.iter().any(|group| allowed.contains(group))),
    };
    let found = user.name.as_deref().filter(|_| is_due).and_then(|name| read(id(Some(name), patience).ok()?));
    found.filter(|found| found.name == user.name).unwrap_or(user)
}

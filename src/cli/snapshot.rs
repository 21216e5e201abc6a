//! `sfit snapshot`: saves the cluster at hand, whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::cluster::{ClusterAnswers, ClusterError, Depth, LIVE, Live};
use super::output::{self, Failure, Status};
use super::shared::Shared;
use crate::job_submit::ScriptKind;
use crate::report::escape::visible;
use crate::report::words::count;
use crate::site::{Gap, Site, SiteSource, Snapshot};

#[derive(Debug, clap::Args)]
pub struct SnapshotArgs {
    /// Where to save it: a new or empty folder
    folder: PathBuf,
    /// Replace the snapshot that is in the folder, and leave its other files alone
    #[arg(long)]
    replace: bool,
}

pub fn run(args: &SnapshotArgs, shared: &Shared) -> Result<Status, Failure> {
    // SFIT_SITE may well name the very snapshot that is being renewed.
    if shared.site.is_some() && shared.site != std::env::var_os("SFIT_SITE").map(PathBuf::from) {
        let message = "`sfit snapshot` saves the cluster at hand, and takes no `--site`";
        return Err(Failure::new(message).help("a slurm.conf needs no snapshot: copy its folder"));
    }
    let folder = args.folder.as_path();
    let cannot_save =
        |error: io::Error| Failure::new(format!("cannot save to `{}`: {error}", folder.display()));
    if folder.exists() && fs::read_dir(folder).map_err(cannot_save)?.next().is_some() {
        may_replace(args)?;
    }
    let answers = Live::new(shared.user.as_deref(), shared.patience(), false)
        .and_then(|live| live.ask(Depth::SettledLoad));
    let ClusterAnswers { mut snapshot, controller, left_out } = answers.map_err(|error| match error {
        ClusterError::TimedOut { .. } => error.failure(),
        _ => Failure::new(error).help("run `sfit snapshot` where `scontrol` works, such as on a login node"),
    })?;
    snapshot.redact_jobs(rustix::process::getuid().as_raw());
    let site = snapshot.site(Path::new(LIVE), SiteSource::Live)?;
    save(folder, &snapshot, &site, !controller.config.private_data.is_empty()).map_err(cannot_save)?;

    let counts = [
        count(site.nodes.all().len(), "node"),
        count(site.partitions.len() as u64, "partition"),
        count(site.load.as_ref().map_or(0, |load| load.jobs.len() as u64), "job"),
    ];
    output::print(&format!("saved {} in {}\n", counts.join(", "), visible(&folder.to_string_lossy())))?;
    let unanswered = left_out.iter().map(|(name, why)| format!("{name}: {why}"));
    for note in unanswered.chain(unseen(&site)) {
        output::eprint(&format!("  left out: {}\n", visible(&note)));
    }
    Ok(Status::Good)
}

/// Only a snapshot is replaced, and only on request.
fn may_replace(SnapshotArgs { folder, replace }: &SnapshotArgs) -> Result<(), Failure> {
    let occupied = Failure::new(format!("`{}` is not empty", folder.display()));
    let is_snapshot = folder.join(Snapshot::CONFIG).exists() && !folder.join("slurm.conf").exists();
    match (is_snapshot, replace) {
        (true, true) => Ok(()),
        (true, false) => Err(occupied.help("`--replace` replaces the snapshot that is there")),
        (false, _) => Err(occupied.help("name a new folder")),
    }
}

/// What no query shows to this user.
fn unseen(site: &Site) -> impl Iterator<Item = String> {
    let filters = site.gaps().into_iter().filter(Gap::is_filter).map(|gap| gap.to_string());
    let hides_jobs = site.load.as_ref().is_some_and(|load| !load.all_jobs);
    filters.chain(hides_jobs.then(|| "other users' jobs, which PrivateData hides".into()))
}

/// Writes every file apart first, so that a failure leaves the folder as it was.
fn save(folder: &Path, snapshot: &Snapshot, site: &Site, private: bool) -> io::Result<()> {
    let existed = folder.exists();
    let near = if existed { folder } else { folder.parent().unwrap_or(folder) };
    let near = Path::new(".").join(near);
    fs::create_dir_all(&near)?;
    let mode = if private { 0o700 } else { 0o777 };
    let apart = tempfile::Builder::new()
        .prefix(".sfit-")
        .permissions(Permissions::from_mode(mode))
        .tempdir_in(near)?;
    for (name, text) in &snapshot.files {
        let mut file =
            File::options().write(true).create_new(true).mode(mode & 0o666).open(apart.path().join(name))?;
        file.write_all(text.as_bytes())?;
    }
    if let Some(script) = site.cli_filter_script() {
        fs::copy(script, apart.path().join(ScriptKind::CliFilter.file_name()))?;
    }
    for script in lua_files(site) {
        fs::copy(&script, apart.path().join(script.file_name().unwrap_or_default()))?;
    }
    if !existed {
        return fs::rename(apart.path(), folder);
    }
    for entry in fs::read_dir(apart.path())? {
        let entry = entry?;
        fs::rename(entry.path(), folder.join(entry.file_name()))?;
    }
    let stale =
        Snapshot::names().filter(|name| !snapshot.files.contains_key(name)).map(|name| folder.join(name));
    stale.filter(|path| path.exists()).try_for_each(fs::remove_file)
}

/// The site's scripts and the modules beside them, as far as the caller may read them.
fn lua_files(site: &Site) -> Vec<PathBuf> {
    let script = site.job_submit_script().map(Path::to_owned).or_else(|| site.cli_filter_script());
    let entries = script.and_then(|script| fs::read_dir(script.parent()?).ok());
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    let paths = paths.filter(|path| !path.ends_with(ScriptKind::CliFilter.file_name()));
    paths
        .filter(|path| {
            path.extension().is_some_and(|end| end == "lua") && path.is_file() && File::open(path).is_ok()
        })
        .collect()
}

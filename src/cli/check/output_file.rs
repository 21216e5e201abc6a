//! Whether a batch job can write its output, where sfit runs beside the folder for it.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::predict::locate;
use crate::report::{Code, Diagnostic};
use crate::request::{Command, Opt, Request};

/// Away from the cluster, only a path from the present folder means the same here as there.
pub fn warning(request: &Request, is_on_cluster: bool) -> Option<Diagnostic> {
    let submission = request.submission();
    let start = Path::new(submission.work_dir.as_deref().filter(|_| submission.command == Command::Sbatch)?);
    [Opt::Output, Opt::Error].into_iter().find_map(|option| {
        let file =
            Path::new(request.value(0, Opt::Chdir).unwrap_or_default()).join(request.value(0, option)?);
        // What follows a pattern such as `%j` is not known.
        let is_fixed = |part: &std::path::Component<'_>| !part.as_os_str().as_encoded_bytes().contains(&b'%');
        let folder = start.join(file.parent()?.components().take_while(is_fixed).collect::<PathBuf>());
        let nearest = folder.ancestors().find(|folder| folder.exists())?;
        let is_open = |path: &Path| access(path, Access::WRITE_OK).is_ok();
        // A file system may be mounted on the compute nodes alone, and `/dev/null` is there for all.
        let is_elsewhere = file.is_absolute() && (!is_on_cluster || nearest.parent().is_none());
        let has_more = file.parent()?.components().any(|part| !is_fixed(&part));
        let (message, help) = if is_elsewhere || is_open(&start.join(&file)) {
            return None;
        } else if !(nearest.is_dir() && is_open(nearest) || has_more && nearest == folder) {
            (
                format!("you cannot write in `{}`", nearest.display()),
                format!("give `{option}` a folder of your own"),
            )
        } else if nearest != folder && !request.release().makes_output_folders {
            (
                format!("there is no folder `{}`", folder.strip_prefix(start).unwrap_or(&folder).display()),
                "make it first, with `mkdir -p`".to_owned(),
            )
        } else {
            return None;
        };
        let found =
            Diagnostic::new(Code::OutputFolder, format!("{message}, so the job fails with no output"));
        Some(found.help(help).at(request.place(0, option).and_then(|place| locate(request, &place))))
    })
}

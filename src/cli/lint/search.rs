//! Finds the batch scripts in a folder.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::cli::output::Failure;

/// A file is taken as it is. Hidden folders and links to folders are not searched.
pub fn scripts_in(path: &Path) -> Vec<Result<PathBuf, Failure>> {
    if !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let is_shown =
        |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let script = |entry: walkdir::Result<DirEntry>| {
        let file = entry?.into_path();
        let is_script =
            file.is_file() && is_batch_script(&file).map_err(|error| Failure::unreadable(&file, &error))?;
        Ok(is_script.then_some(file))
    };
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown);
    let mut found: Vec<_> = entries.map(script).filter_map(Result::transpose).collect();
    if found.is_empty() {
        found.push(Err(Failure::new(format!("`{}` has no script with an `#SBATCH` line", path.display()))));
    }
    found
}

/// It starts with a `#!` or a directive, unlike a page that quotes a script.
fn is_batch_script(file: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(file)?.take(1 << 16).read_to_end(&mut start)?;
    // A script that sbatch cannot read, as in UTF-16 or with its directives indented, is one to report.
    start.retain(|&byte| byte.is_ascii() && byte != 0);
    let text = start.trim_ascii_start();
    let is_directive = |line: &[u8]| line.trim_ascii_start().starts_with(b"#SBATCH");
    Ok(is_directive(text) || (text.starts_with(b"#!") && text.split(|&byte| byte == b'\n').any(is_directive)))
}

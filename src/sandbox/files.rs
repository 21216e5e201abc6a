//! Lua source files, and which file of the site's folder, if any, a path in a script stands for.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::LuaError;

/// Where distributions keep Slurm's configuration.
const CONFIGURATION_FOLDERS: [&str; 2] = ["/etc/slurm", "/etc/slurm-llnl"];
const MOST_BYTES: u64 = 16 << 20;
const USUAL_BYTES: usize = 16 << 10;

/// A piece of Lua, and where it came from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LuaFile {
    /// What the script and Lua's own messages call it.
    pub name: String,
    /// What sfit's messages call it.
    pub path: Arc<Path>,
    pub text: Arc<[u8]>,
}

impl LuaFile {
    pub fn new(path: impl AsRef<Path>, text: impl AsRef<[u8]>) -> Self {
        let path = path.as_ref().strip_prefix(".").unwrap_or(path.as_ref());
        Self { name: path.display().to_string(), path: path.into(), text: text.as_ref().into() }
    }

    /// [`Self::read`], with an error that names the file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LuaError> {
        Self::read(&path)
            .map_err(|error| LuaError::new(format!("cannot read `{}`: {error}", path.as_ref().display())))
    }

    pub fn read(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut text = Vec::with_capacity(USUAL_BYTES);
        File::open(&path)?.take(MOST_BYTES + 1).read_to_end(&mut text)?;
        if text.len() as u64 > MOST_BYTES {
            return Err(io::Error::other(format!("larger than {} MiB", MOST_BYTES >> 20)));
        }
        Ok(Self::new(path, text))
    }
}

/// The text as Lua compiles a file: without a byte-order mark or a `#!` line, and with its line numbers.
pub(super) fn code(text: &[u8]) -> &[u8] {
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    match text.first() {
        Some(b'#') => &text[memchr::memchr(b'\n', text).unwrap_or(text.len())..],
        _ => text,
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Mapped {
    File(PathBuf),
    /// It belongs in the folder, and is not there.
    Absent,
    Outside,
}

/// The file of a site's folder that a script's path stands for, if there is one.
pub fn within(folder: &Path, path: &str) -> Option<PathBuf> {
    if let Mapped::File(file) = map(folder, &[], Path::new(path)) { Some(file) } else { None }
}

/// `aliases` are further folders of the controller that `folder` stands for.
pub(super) fn map(folder: &Path, aliases: &[String], path: &Path) -> Mapped {
    let Ok(root) = folder.canonicalize() else { return Mapped::Outside };
    let inside = |rest: &Path| match root.join(rest).canonicalize() {
        Ok(real) if real.starts_with(&root) && real.is_file() => {
            Mapped::File(folder.join(rest).components().collect())
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound && !climbs(rest) => Mapped::Absent,
        _ => Mapped::Outside,
    };
    let known = aliases.iter().map(Path::new).chain([&*root]).chain(CONFIGURATION_FOLDERS.map(Path::new));
    if let Some(rest) = known.filter_map(|known| path.strip_prefix(known).ok()).next() {
        return inside(rest);
    }
    // A relative path, or one like /opt/slurm/etc/lib/x.lua, counts only if the folder has such a file.
    let parts: Vec<_> = path.components().collect();
    let names_slurm = |part: &Component| part.as_os_str().to_string_lossy().contains("slurm");
    let tails = match parts.iter().position(names_slurm) {
        _ if path.is_relative() => 0..1,
        Some(index) => index + 1..parts.len(),
        None => 0..0,
    };
    let mut found = tails.map(|start| inside(&parts[start..].iter().collect::<PathBuf>()));
    found.find(|mapped| matches!(mapped, Mapped::File(_))).unwrap_or(Mapped::Outside)
}

fn climbs(path: &Path) -> bool {
    path.components().any(|part| part == Component::ParentDir)
}

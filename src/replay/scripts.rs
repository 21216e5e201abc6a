//! The batch scripts that the accounts have kept, as `sacct -B` prints them.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::request::MAX_SCRIPT_BYTES;

/// The job's id follows, then a line of dashes. It is mid-line after a script with no final newline.
const TITLE: &str = "Batch Script for ";

pub struct Scripts(Store);

enum Store {
    /// A file for each job, named by its id.
    Folder(PathBuf),
    /// All in one, and where each is, sorted.
    File(File, Vec<ScriptEntry>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ScriptEntry {
    /// Of the job's id, which saves keeping a million ids.
    hash: u64,
    start: u64,
    end: u64,
}

impl Scripts {
    pub fn open(path: &Path) -> io::Result<Self> {
        if path.is_dir() {
            return Ok(Self(Store::Folder(path.to_owned())));
        }
        let file = File::open(path)?;
        let index = index(BufReader::new(&file))?;
        if index.is_empty() {
            return Err(io::Error::other(format!("it has no line `{TITLE}...`, as `sacct -B` prints")));
        }
        Ok(Self(Store::File(file, index)))
    }

    /// The script of a job. One that is kept for an array serves each of its tasks.
    pub(super) fn of(&self, id: &str) -> io::Result<Option<Vec<u8>>> {
        match (self.read(id)?, id.split_once('_')) {
            (None, Some((array, _))) => self.read(array),
            (script, _) => Ok(script),
        }
    }

    fn read(&self, id: &str) -> io::Result<Option<Vec<u8>>> {
        let mut text = Vec::new();
        match &self.0 {
            Store::Folder(folder) => match File::open(folder.join(id)) {
                Ok(file) => file.take(MAX_SCRIPT_BYTES as u64).read_to_end(&mut text).map(drop)?,
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                Err(error) => return Err(error),
            },
            Store::File(file, index) => {
                let Ok(at) = index.binary_search_by_key(&hash(id), |entry| entry.hash) else {
                    return Ok(None);
                };
                let ScriptEntry { start, end, .. } = index[at];
                text.resize((end - start).min(MAX_SCRIPT_BYTES as u64) as usize, 0);
                file.read_exact_at(&mut text, start)?;
            }
        }
        // sbatch took the script, so it began with `#!` and had no CRLF: those came with saving it.
        let text = String::from_utf8_lossy(&text).replace("\r\n", "\n");
        Ok(text.find("#!").map(|start| text[start..].into()))
    }
}

fn hash(id: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(id)
}

fn index(mut input: impl BufRead) -> io::Result<Vec<ScriptEntry>> {
    let (mut index, mut line, mut offset) = (Vec::<ScriptEntry>::new(), Vec::new(), 0);
    // The hash of the id in a title on the line before, and where that title starts.
    let mut title: Option<(u64, u64)> = None;
    while (&mut input).take(MAX_SCRIPT_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
        let next = offset + line.len() as u64;
        let opened = title.filter(|_| line.starts_with(b"----------"));
        if let Some(last) = index.last_mut() {
            last.end = opened.map_or(next, |(_, start)| start.max(last.start));
        }
        index.extend(opened.map(|(hash, _)| ScriptEntry { hash, start: next, end: next }));
        title = memmem::rfind(&line, TITLE.as_bytes())
            .map(|at| (hash(String::from_utf8_lossy(&line[at + TITLE.len()..]).trim()), offset + at as u64));
        offset = next;
        line.clear();
    }
    index.sort_unstable();
    Ok(index)
}

//! Finds the script that sbatch will read, and reads it without using it up.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::process::{Resource, getrlimit};

use super::call::SbatchCall;
use crate::cli::check::read_script;
use crate::cli::output::Failure;
use crate::request::{Fault, MAX_SCRIPT_BYTES, Opt, Request, Unseen};

/// sbatch itself gives up beyond this.
const MOST_COPIED: u64 = 512 << 20;

pub enum FoundScript {
    /// `None` where sbatch reads no script.
    Script(Option<Vec<u8>>),
    /// sbatch will say so.
    Unreadable,
    /// To read it might take it, or other input, away from sbatch or the caller. With why.
    Unsafe(String),
}

/// `options` is the command line alone. If standard input is read, the call gets a copy of it.
pub fn find(options: &Request, call: &mut SbatchCall) -> Result<FoundScript, Failure> {
    let ends_at_once = options.errors().iter().any(|error| {
        use Fault::{AmbiguousOption, MissingValue, UnknownLetter, UnknownOption, UnwantedValue};
        matches!(
            error.what,
            UnknownOption { .. }
                | UnknownLetter(_)
                | AmbiguousOption { .. }
                | MissingValue(_)
                | UnwantedValue(_)
        )
    });
    if let Some(name) = unclear_option(options) {
        return Ok(FoundScript::Unsafe(format!("sfit cannot tell whether `--{name}` takes the next word")));
    }
    if ends_at_once || options.value(0, Opt::Wrap).is_some() {
        return Ok(FoundScript::Script(None));
    }
    if let Some(name) = options.operand().and_then(|index| call.words.get(index)) {
        let path = locate(name, options.value(0, Opt::Chdir));
        match fs::metadata(&path) {
            Ok(file) if file.is_file() => {
                return Ok(read_script(&path)
                    .map_or(FoundScript::Unreadable, |text| FoundScript::Script(Some(text))));
            }
            Ok(file) if is_standard_input(&file) => {}
            Ok(file) if !file.is_dir() => return Ok(read_once()),
            _ => return Ok(FoundScript::Unreadable),
        }
    }
    if call.input.is_none() {
        let Ok(mut copy) = scratch_file() else { return Ok(read_once()) };
        // Half a script must not be submitted.
        io::copy(&mut io::stdin().take(MOST_COPIED + 1), &mut copy)
            .map_err(|error| Failure::new(format!("cannot read the script from standard input: {error}")))?;
        call.input = Some(Rc::new(copy));
    }
    let read = |mut copy: &File| {
        let mut text = Vec::new();
        copy.rewind().and_then(|()| copy.take(MAX_SCRIPT_BYTES as u64 + 1).read_to_end(&mut text)).ok()?;
        Some(text)
    };
    Ok(call
        .input
        .as_deref()
        .and_then(read)
        .map_or(FoundScript::Unreadable, |text| FoundScript::Script(Some(text))))
}

fn read_once() -> FoundScript {
    FoundScript::Unsafe("the script can be read only once".into())
}

/// A plugin's option with no `=` may or may not take the next word, and so decides which word is the script.
/// Its help is trusted, but not so far as to read standard input.
fn unclear_option(options: &Request) -> Option<String> {
    let has_source = options.operand().is_some() || options.value(0, Opt::Wrap).is_some();
    let stands_alone =
        |name: &str| options.submission().args.iter().any(|word| word.strip_prefix("--") == Some(name));
    options.unseen().into_iter().find_map(|unseen| match unseen.what {
        Unseen::PluginOption { name, known } if !(known && has_source) && stands_alone(&name) => Some(name),
        _ => None,
    })
}

/// sbatch looks for a bare name in the job's working folder first, then on PATH.
fn locate(name: &OsStr, chdir: Option<&str>) -> PathBuf {
    let as_typed = Path::new(".").join(name);
    if matches!(name.as_encoded_bytes().first(), Some(b'.' | b'/')) {
        return as_typed;
    }
    let (work, path) = (Path::new(chdir.unwrap_or(".")), env::var_os("PATH").unwrap_or_default());
    let folders =
        [work.to_owned()].into_iter().chain(env::split_paths(&path).map(|folder| work.join(folder)));
    folders.map(|folder| folder.join(name)).find(|found| found.exists()).unwrap_or(as_typed)
}

fn is_standard_input(file: &fs::Metadata) -> bool {
    let input = io::stdin().as_fd().try_clone_to_owned().and_then(|input| File::from(input).metadata());
    input.is_ok_and(|input| (input.dev(), input.ino()) == (file.dev(), file.ino()))
}

/// In memory where that is possible, since /tmp may be full.
fn scratch_file() -> io::Result<File> {
    // `ulimit -f` holds for a file in memory too, and would lose the rest of the script.
    if getrlimit(Resource::Fsize).current.is_some_and(|bytes| bytes <= MOST_COPIED) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::memfd_create("script", rustix::fs::MemfdFlags::CLOEXEC)?.into());
    #[cfg(not(target_os = "linux"))]
    tempfile::tempfile()
}

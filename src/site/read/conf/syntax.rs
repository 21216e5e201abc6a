//! The syntax of Slurm's configuration files: comments, continuations, quotes and `Include`.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use smallvec::SmallVec;

use crate::site::read::pair::Pair;
use crate::site::read::{MAX_INCLUDE_DEPTH, MAX_LINE, text};
use crate::site::{Problem, SiteError};

/// Where clusters keep their configuration. A copy of it keeps the same files in its own folder.
const USUAL_FOLDERS: [&str; 4] = ["/etc/slurm", "/etc/slurm-llnl", "/usr/local/etc", "/opt/slurm/etc"];

#[derive(Debug, Clone)]
pub struct ConfPlace {
    pub path: Rc<Path>,
    pub line: usize,
}

impl ConfPlace {
    pub fn error(&self, problem: Problem) -> SiteError {
        problem.at(&self.path, self.line)
    }
}

/// Takes the pairs of each line that has some.
pub type Visit<'v> = dyn FnMut(&[Pair], &ConfPlace) -> Result<(), Problem> + 'v;

/// Reads a file and those that it includes.
pub struct ConfReader<'a> {
    folder: &'a Path,
    /// What `%c` stands for in the name of an included file.
    cluster: String,
    open: Vec<Rc<Path>>,
    /// Files that each include the next several times would otherwise take for ever.
    bytes_left: u64,
    /// Lines that start with one of these keys are passed over.
    pub skips: &'a [&'a str],
}

impl<'a> ConfReader<'a> {
    pub fn new(folder: &'a Path, cluster: Option<&str>) -> Self {
        let cluster = cluster.unwrap_or_default().to_owned();
        Self { folder, cluster, open: Vec::new(), bytes_left: text::MAX_CONF << 20, skips: &[] }
    }

    pub fn read(&mut self, path: &Path, content: &str, visit: &mut Visit) -> Result<(), SiteError> {
        let path: Rc<Path> = path.into();
        self.open.push(path.clone());
        let mut lines = text::lines(content);
        while let Some((line, first)) = lines.next() {
            let place = ConfPlace { path: path.clone(), line };
            let whole = joined(first, &mut lines).map_err(|problem| place.error(problem))?;
            if let Some(name) = included(&whole) {
                let (path, content) = self.include(name).map_err(|problem| place.error(problem))?;
                self.read(&path, &content, visit)?;
            } else if !whole.trim().is_empty() && !self.skips.iter().any(|key| whole.starts_with(key)) {
                let pairs = pairs(&whole).map_err(|problem| place.error(problem))?;
                if let Some(cluster) = pairs.iter().find(|pair| pair.is("ClusterName")) {
                    self.cluster = cluster.value.to_ascii_lowercase();
                }
                visit(&pairs, &place).map_err(|problem| place.error(problem))?;
            }
        }
        self.open.pop();
        Ok(())
    }

    fn include(&mut self, name: &str) -> Result<(PathBuf, String), Problem> {
        if name.contains('*') {
            return Err(Problem::IncludeWildcard(name.into()));
        }
        let path = locate(self.folder, Path::new(&name.replace("%c", &self.cluster)));
        if self.open.iter().any(|open| **open == *path) {
            return Err(Problem::IncludeCycle(name.into()));
        }
        if self.open.len() > MAX_INCLUDE_DEPTH {
            return Err(Problem::IncludeDepth);
        }
        let content = text::read(&path, text::MAX_CONF).map_err(|problem| match problem {
            Problem::Unreadable(error) if name.starts_with('/') && error.kind() == ErrorKind::NotFound => {
                Problem::IncludeElsewhere(name.into())
            }
            Problem::Unreadable(error) => Problem::Include(name.into(), error),
            other => Problem::Include(name.into(), std::io::Error::other(other)),
        })?;
        let cost = content.len().max(1024) as u64;
        self.bytes_left =
            self.bytes_left.checked_sub(cost).ok_or(Problem::IncludesTooLarge(text::MAX_CONF))?;
        Ok((path, content))
    }
}

/// Finds a file that the configuration in `folder` names, also where that is a copy of the cluster's.
pub fn locate(folder: &Path, name: &Path) -> PathBuf {
    if name.is_relative() {
        return folder.join(name);
    }
    let usual = USUAL_FOLDERS.iter().filter_map(|usual| name.strip_prefix(usual).ok());
    let endings = (1..name.iter().count()).map(|skipped| name.iter().skip(skipped).collect::<PathBuf>());
    let mut candidates = usual.chain([name]).map(PathBuf::from).chain(endings).map(|name| folder.join(name));
    candidates.find(|path| path.exists()).unwrap_or_else(|| folder.join(name))
}

/// A line with those that continue it, without comments and escapes.
fn joined<'t>(
    first: &'t str,
    rest: &mut dyn Iterator<Item = (usize, &'t str)>,
) -> Result<Cow<'t, str>, Problem> {
    let plain = memchr::memchr2(b'#', b'\\', first.as_bytes()).unwrap_or(first.len());
    if first.len() <= MAX_LINE && !first[plain..].starts_with('\\') {
        return Ok(first[..plain].into());
    }
    let (mut whole, mut next) = (String::new(), Some(first));
    while let Some(line) = next.take() {
        if whole.len() + line.len() > MAX_LINE {
            return Err(Problem::LongLine);
        }
        let mut chars = line.chars();
        while let Some(c) = chars.next() {
            match c {
                '#' => break,
                '\\' if ends_here(chars.as_str()) => {
                    next = rest.next().map(|(_, line)| line);
                    break;
                }
                '\\' => whole.extend(chars.next()),
                c => whole.push(c),
            }
        }
    }
    Ok(whole.into())
}

fn ends_here(after_backslash: &str) -> bool {
    let rest = after_backslash.trim_start();
    rest.is_empty() || (rest.starts_with('#') && rest.len() < after_backslash.len())
}

/// Whether the file `whole` has an `Include` of a file with the name of `part`.
pub fn includes(whole: &Path, part: &Path) -> bool {
    let content = text::read(whole, text::MAX_CONF).unwrap_or_default();
    let mut names = text::lines(&content).filter_map(|(_, line)| included(line.split('#').next()?));
    names.any(|name| Path::new(name).file_name() == part.file_name())
}

fn included(line: &str) -> Option<&str> {
    let (word, name) = line.trim().split_at_checked("include".len())?;
    let is_include = word.eq_ignore_ascii_case("include") && name.starts_with(char::is_whitespace);
    is_include.then(|| name.trim().trim_matches('"'))
}

fn pairs(line: &str) -> Result<SmallVec<[Pair<'_>; 12]>, Problem> {
    let mut pairs = SmallVec::new();
    let mut rest = line.trim();
    while !rest.is_empty() {
        let in_key = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.');
        let (key, after) = rest.split_at(rest.bytes().take_while(in_key).count());
        let after = after.trim_start().strip_prefix('=').filter(|_| !key.is_empty());
        let after = after.ok_or_else(|| Problem::NotAPair(rest.into()))?.trim_start();
        let quoted = after
            .strip_prefix('"')
            .map(|quoted| quoted.split_once('"').ok_or_else(|| Problem::OpenQuote(key.into())));
        // Quotes count only round a whole value: `"a","b"` is one word.
        let quoted =
            quoted.transpose()?.filter(|(_, after)| after.chars().next().is_none_or(char::is_whitespace));
        let (value, after) = quoted.or_else(|| after.split_once(char::is_whitespace)).unwrap_or((after, ""));
        pairs.push(Pair { key, value });
        rest = after.trim_start();
    }
    Ok(pairs)
}

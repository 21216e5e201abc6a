//! Which lines of which files have run.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashSet;

use super::LuaFile;

/// A tally that any number of sandboxes add to. Its clones are the same tally.
#[derive(Debug, Clone, Default)]
pub struct Coverage(Arc<Mutex<LinesReached>>);

#[derive(Debug, Default)]
struct LinesReached {
    files: BTreeMap<Arc<Path>, CoveredLines>,
    sources: Vec<LuaFile>,
    /// Each line that has run straight after another, with that one. The first number tells files apart.
    steps: FxHashSet<(usize, usize, usize)>,
    last_line: usize,
    lines_run: usize,
}

/// For each line that has code, whether it ran.
pub type CoveredLines = BTreeMap<usize, bool>;

impl Coverage {
    pub fn files(&self) -> BTreeMap<Arc<Path>, CoveredLines> {
        self.lock().files.clone()
    }

    /// In the order in which they were loaded.
    pub fn sources(&self) -> Vec<LuaFile> {
        self.lock().sources.clone()
    }

    /// A number that grows whenever a script goes a way that none has gone before.
    pub fn breadth(&self) -> usize {
        self.lock().steps.len()
    }

    /// How many lines have run in all, as a measure of work that is the same on every run.
    pub fn lines_run(&self) -> usize {
        self.lock().lines_run
    }

    fn lock(&self) -> MutexGuard<'_, LinesReached> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add(&self, source: &LuaFile, compiled: &mlua::Function) {
        let LinesReached { files, sources, .. } = &mut *self.lock();
        files.entry(source.path.clone()).or_insert_with(|| {
            sources.push(source.clone());
            let text: Vec<_> = source.text.split(|byte| *byte == b'\n').collect();
            let has_code = |line: &usize| {
                let words = text.get(line.wrapping_sub(1)).map(|text| super::tokens::tokens(text));
                let closes = |word: &[u8]| matches!(word, b"end" | b"else" | b")" | b"}" | b"," | b";");
                words.is_some_and(|words| words.iter().any(|word| !closes(word.text)))
            };
            let shebang = usize::from(source.text.starts_with(b"#"));
            let lines = compiled_lines(&compiled.dump(false)).unwrap_or_default().into_iter();
            lines.filter(|line| *line > shebang).filter(has_code).map(|line| (line, false)).collect()
        });
    }

    pub(super) fn hit(&self, file: &Path, line: usize) {
        let LinesReached { files, sources, steps, last_line, lines_run } = &mut *self.lock();
        *lines_run += 1;
        let Some(at) = sources.iter().position(|source| source.path.as_os_str() == file.as_os_str()) else {
            return;
        };
        if steps.insert((at, std::mem::replace(last_line, line), line)) {
            files
                .get_mut(file)
                .and_then(|lines| lines.get_mut(&line))
                .into_iter()
                .for_each(|ran| *ran = true);
        }
    }
}

/// Those that did not run, in order.
pub fn missed(lines: &CoveredLines) -> Vec<usize> {
    lines.iter().filter(|(_, ran)| !**ran).map(|(line, _)| *line).collect()
}

/// Lines in order, as `3-5, 9`.
pub fn spans(lines: &[usize]) -> String {
    let span = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    lines.chunk_by(|line, next| line + 1 == *next).map(span).collect::<Vec<_>>().join(", ")
}

/// The line of every instruction in a Lua 5.4 dump. Lua offers these only for functions that have been created.
fn compiled_lines(dump: &[u8]) -> Option<Vec<usize>> {
    const HEADER: usize = 32;
    let mut reader = Dump(dump.get(HEADER..).filter(|_| dump.starts_with(b"\x1bLua\x54"))?);
    let mut lines = Vec::new();
    reader.function(&mut lines)?;
    Some(lines)
}

struct Dump<'a>(&'a [u8]);

impl<'a> Dump<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn number(&mut self) -> Option<usize> {
        let length = self.0.iter().position(|byte| byte & 0x80 != 0)? + 1;
        Some(self.take(length)?.iter().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)))
    }

    /// A count, and that many items of one size.
    fn array(&mut self, size: usize) -> Option<&'a [u8]> {
        let count = self.number()?;
        self.take(count.checked_mul(size)?)
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let size = self.number()?;
        self.take(size.saturating_sub(1))
    }

    fn function(&mut self, lines: &mut Vec<usize>) -> Option<()> {
        let (_source, mut line, _last_line) = (self.string()?, self.number()?, self.number()?);
        let (_parameters, _code) = (self.take(3)?, self.array(4)?);
        for _constant in 0..self.number()? {
            match self.take(1)?[0] & 0x0f {
                3 => self.take(8)?,
                4 => self.string()?,
                _ => &[],
            };
        }
        let _upvalues = self.array(3)?;
        for _child in 0..self.number()? {
            self.function(lines)?;
        }
        let steps = self.array(1)?;
        let absolute = (0..self.number()?).map(|_| self.number().and_then(|_index| self.number()));
        let mut absolute = absolute.collect::<Option<Vec<_>>>()?.into_iter();
        // The last instruction is a return that the compiler adds.
        for step in steps.split_last()?.1 {
            line =
                if *step == 0x80 { absolute.next()? } else { line.checked_add_signed((*step as i8).into())? };
            lines.push(line);
        }
        for _local in 0..self.number()? {
            let _ = (self.string()?, self.number()?, self.number()?);
        }
        (0..self.number()?).try_for_each(|_upvalue| self.string().map(drop))
    }
}

//! Lines that were meant as directives and that sbatch never reads.

use memchr::memmem;

use super::pasted::FALSE_DASHES;
use crate::request::edit::splice::Splice;
use crate::request::read::script::Line;
use crate::request::read::{MAX_WORDS, MOST_REPORTED, script};
use crate::request::{Correction, Finding, Located, Slip};

pub fn find(script: &[u8], found: &mut Vec<Finding>) {
    found.extend(carriage_returns(script));
    let mut lines = script::lines(script);
    let mut first_command = None;
    for line in lines.by_ref() {
        if found.len() < MOST_REPORTED {
            found.extend(near_miss(&line));
        }
        if line.is_command() {
            first_command = Some(line);
            break;
        }
    }
    let Some(command) = first_command else { return };
    if memmem::find(&script[command.end()..], b"\n#SBATCH").is_some() {
        found.extend(late(command, lines));
    }
}

fn carriage_returns(script: &[u8]) -> Option<Finding> {
    let line = script::lines(script).next().filter(|line| !line.text.contains(&0))?;
    let at = memchr::memchr(b'\r', line.text.trim_ascii_end())?;
    let converted = line.text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect();
    let correction =
        Correction::new("use Unix line breaks", Splice::Script(line.start..line.end(), converted));
    Some(Located::at(Slip::CarriageReturns, line.place(at..at + 1)).cured_by(correction))
}

/// `# SBATCH`, ` #SBATCH`, `#sbatch`, `#SBTACH` or `SBATCH`, before something like an option.
/// `##SBATCH` is the usual way to turn a directive off, so it is left in peace.
fn near_miss(line: &Line<'_>) -> Option<Finding> {
    let start =
        line.text.iter().take(16).position(u8::is_ascii_alphabetic).filter(|_| line.directive().is_none())?;
    let length = line.text[start..].iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    let (mark, rest) = line.text.split_at(start + length);
    let (before, word) = mark.split_at(start);
    let hashes = before.iter().filter(|&&byte| byte == b'#').count();
    // `# sbatch -n 4 job.sh` is a note on how to submit, and without the `#` it is a command.
    let usage = word == b"sbatch" && before != b"#";
    if !(5..=7).contains(&length) || hashes > 1 || usage || (hashes == 0 && word != b"SBATCH") {
        return None;
    }
    let is_close = || strsim::osa_distance(&String::from_utf8_lossy(word).to_uppercase(), "SBATCH") <= 1;
    let rest = String::from_utf8_lossy(&rest[..rest.len().min(16)]);
    let rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ':');
    let prose = before.ends_with(b" ") && !word.iter().all(u8::is_ascii_uppercase);
    (!prose && (rest.starts_with('-') || rest.starts_with(FALSE_DASHES)) && is_close()).then(|| {
        let splice = Splice::Script(line.start..line.start + mark.len(), b"#SBATCH".to_vec());
        Located::at(Slip::NearMiss(String::from_utf8_lossy(mark).into_owned()), line.place(0..mark.len()))
            .cured_by(Correction::new("write `#SBATCH`", splice))
    })
}

/// Directives after the first command, but not those of another script that this one writes.
fn late<'a>(command: Line<'a>, after: impl Iterator<Item = Line<'a>>) -> Option<Finding> {
    let mut document_end = None;
    let mut late = Vec::new();
    for line in [command].into_iter().chain(after) {
        match document_end {
            Some(end) if line.text.trim_ascii() == end => document_end = None,
            Some(_) => {}
            None if line.text.starts_with(b"#SBATCH") => late.push(line),
            None if memmem::find(line.text, b"#!/").is_some() => break,
            None => document_end = here_document(line.text),
        }
        if late.len() == MAX_WORDS {
            break;
        }
    }
    let moved = late.iter().flat_map(|line| line.text.iter().chain(b"\n")).copied().collect();
    let mut splices = vec![Splice::Script(command.start..command.start, moved)];
    splices.extend(late.iter().map(|line| Splice::Script(line.start - 1..line.end(), Vec::new())));
    let correction =
        Correction { summary: format!("move the directives above line {}", command.number), splices };
    let slip = Slip::DirectivesAfterCommand { count: late.len(), command_line: command.number };
    Some(Located::at(slip, late.first()?.whole()).beside(command.whole()).cured_by(correction))
}

/// The word that ends a here-document that starts on this line.
fn here_document(line: &[u8]) -> Option<&[u8]> {
    let after = &line[memmem::find(line, b"<<").filter(|_| !line.starts_with(b"#"))? + 2..];
    let start = after.iter().position(|byte| !b"- \t'\"\\".contains(byte))?;
    let word = after[start..].split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_').next()?;
    word.first().is_some_and(|first| !first.is_ascii_digit()).then_some(word)
}

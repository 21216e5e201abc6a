//! The shape of a command line: the options of each component, and then the operand.

use std::ops::Range;

use super::getopt::{Getopt, Item, Position};
use crate::request::{Command, Dialect};
use crate::slurm::Release;

#[derive(Debug, Clone, Default)]
pub struct Segments {
    /// The words that are options, for each stretch between colons. Never empty.
    pub segments: Vec<Range<usize>>,
    pub operand: Option<usize>,
}

/// Passes everything but operands to `each`, with the number of its component.
pub fn scan<'a, W: AsRef<str>>(
    command: Command,
    args: &'a [W],
    dialect: &'a Dialect,
    mut each: impl FnMut(usize, Item<'a>, Position),
) -> Segments {
    let mut shape = Segments::default();
    let mut options = 0..0;
    let mut getopt = Getopt::command_line(args, command, dialect);
    while let Some((item, position)) = getopt.next() {
        let mut index = position.range.start;
        if !matches!(item, Item::Operand) {
            options.end = position.range.end;
            each(shape.segments.len(), item, position);
            continue;
        }
        if args[index].as_ref() != ":" {
            shape.operand.get_or_insert(index);
            // Only srun has a command for each component.
            match args[index..].iter().position(|word| word.as_ref() == ":") {
                Some(colon) if command == Command::Srun => index += colon,
                _ => break,
            }
        }
        shape.segments.push(std::mem::replace(&mut options, index + 1..index + 1));
        getopt.skip_to(index + 1);
    }
    shape.segments.push(options);
    shape
}

/// The position of the script's name, or of the command that salloc or srun is to run.
pub fn operand(command: Command, args: &[impl AsRef<str>], dialect: &Dialect) -> Option<usize> {
    scan(command, args, dialect, |_, _, _| ()).operand
}

/// How many words the option that starts with `word` takes up, itself included; `None` for an operand.
pub fn option_width(command: Command, word: &str, release: &'static Release) -> Option<usize> {
    let (words, dialect) = ([word, ""], Dialect::from(release));
    let mut width = None;
    for (item, Position { range, .. }) in Getopt::command_line(&words, command, &dialect) {
        if range.start == 0 && (word == ":" || !matches!(item, Item::Operand)) {
            width = Some(range.len());
        }
    }
    width
}

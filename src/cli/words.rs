//! Lets sfit's own options stand anywhere among sbatch's words.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::request::{Command, option_width};
use crate::slurm::Release;

/// The commands that take sbatch's words, and whether sfit's options may also follow the script's name.
/// They may not where the script is really run, since those words are its own.
const LIKE_SBATCH: [(&str, bool); 2] = [("check", true), ("sbatch", false)];

/// The process's arguments.
pub struct Words {
    words: Vec<OsString>,
    /// Whether they must reach clap in the order in which they are.
    in_order: bool,
}

impl Words {
    pub fn of_process() -> Self {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        let in_order = match &words[..] {
            // Under this name every word is sbatch's, so that none can clash with an option of a site's plugin.
            [name, ..] if Path::new(name).file_name() == Some(OsStr::new("sbatch")) => {
                words.splice(..1, ["sfit", "sbatch", "--"].map(OsString::from));
                true
            }
            [_, command, help] => command == "sbatch" && (help == "--help" || help == "-h"),
            _ => false,
        };
        Self { words, in_order }
    }

    /// The one after the program's name.
    pub fn first(&self) -> Option<&str> {
        self.words.get(1)?.to_str()
    }

    /// As clap must get them. `cli` describes all the commands, or only the one that is named.
    pub fn for_clap(&self, cli: &clap::Command) -> Vec<OsString> {
        if self.in_order { self.words.clone() } else { set_apart(cli, self.words.clone()) }
    }
}

/// Reorders the words so that sfit's options come first, and sbatch's words after a `--`.
fn set_apart(cli: &clap::Command, words: Vec<OsString>) -> Vec<OsString> {
    let mut at = 1;
    while let Some(width) = words.get(at).and_then(|word| own_width(&[cli], word)) {
        at += width;
    }
    let found = LIKE_SBATCH.into_iter().find(|(name, _)| words.get(at).is_some_and(|word| word == name));
    let Some((name, mut after_script)) = found else { return words };
    let command = cli.find_subcommand(name).unwrap_or(cli);

    let mut words = words.into_iter();
    let mut own: Vec<OsString> = words.by_ref().take(at + 1).collect();
    let mut theirs = vec![OsString::from("--")];
    let (mut in_options, mut named) = (true, None);
    while let Some(word) = words.next() {
        // In a whole command line, the words after the program are the program's.
        if name == "check" && theirs.len() == 1 && command_named(&word).is_some() {
            (named, after_script) = (command_named(&word), false);
            theirs.push(word);
            continue;
        }
        let is_help = after_script && in_options && (word == "-h" || word == "--help");
        let ours =
            own_width(&[cli, command], &word).filter(|_| in_options || after_script).or(is_help.then_some(1));
        let sbatch = || option_width(named.unwrap_or_default(), &word.to_string_lossy(), Release::newest());
        let width = ours.or_else(|| sbatch().filter(|_| in_options));
        // A lone `:` parts the components of a heterogeneous job.
        in_options &= (width.is_some() && word != "--") || word == ":";
        let list = if ours.is_some() { &mut own } else { &mut theirs };
        list.push(word);
        list.extend(words.by_ref().take(width.unwrap_or(1) - 1));
    }
    own.extend(theirs);
    own
}

/// The command in `sfit check srun …`. A script of that name is `./srun`.
pub fn command_named(word: &OsStr) -> Option<Command> {
    [Command::Sbatch, Command::Salloc, Command::Srun].into_iter().find(|command| word == command.name())
}

/// How many words this option of sfit's takes up, if it is one.
fn own_width(commands: &[&clap::Command], word: &OsString) -> Option<usize> {
    let word = word.as_encoded_bytes().strip_prefix(b"--")?;
    let name = word.split(|&byte| byte == b'=').next()?;
    let mut options = commands.iter().flat_map(|command| command.get_arguments());
    let option = options.find(|option| option.get_long().is_some_and(|long| long.as_bytes() == name))?;
    Some(1 + usize::from(name.len() == word.len() && option.get_action().takes_values()))
}

/// A request holds text, so a word that is not UTF-8 comes back damaged, though still in its order.
/// `None` if such a word was edited.
pub fn with_original_bytes(args: Vec<String>, typed: &[OsString]) -> Option<Vec<OsString>> {
    let is_damaged = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
    let originals: Vec<_> = typed.iter().filter(|word| is_damaged(&word.to_string_lossy())).collect();
    let mut in_turn = originals.iter().cycle();
    let restore = |text: String| match is_damaged(&text) {
        false => Some(text.into()),
        true => (in_turn.by_ref().take(originals.len()))
            .find(|word| word.to_string_lossy() == text)
            .map(|&word| word.clone()),
    };
    args.into_iter().map(restore).collect()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    fn reordered(line: &str) -> String {
        let words = set_apart(&Cli::command(), line.split(' ').map(OsString::from).collect());
        words.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn finds_its_own_options_among_sbatchs() {
        assert_eq!(
            reordered("sfit --idle check -n 2 --site demo --mem=1G job.sh x --format=json"),
            "sfit --idle check --site demo --format=json -- -n 2 --mem=1G job.sh x"
        );
    }

    #[test]
    fn leaves_the_values_of_sbatchs_options_alone() {
        assert_eq!(
            reordered("sfit check --comment --now -J --site"),
            "sfit check -- --comment --now -J --site"
        );
    }

    #[test]
    fn leaves_a_whole_command_line_its_programs_words() {
        assert_eq!(
            reordered("sfit check --idle srun -l --site demo train --format csv"),
            "sfit check --idle --site demo -- srun -l train --format csv"
        );
    }

    #[test]
    fn leaves_other_commands_alone() {
        assert_eq!(reordered("sfit --site check filter x"), "sfit --site check filter x");
    }
}

//! What `$(…)` gives, for the few commands with which scripts count and name their nodes.

use compact_str::{CompactStringExt, ToCompactString};

use super::Shell;
use super::expand::count;
use super::syntax::{Simple, Syntax, parse};
use super::variables::{ANY, Content, ShellText, THIS_HOST, is_known};
use crate::slurm::hostlist::HostList;

const PRINTERS: [&str; 9] = ["hostname", "which", "echo", "seq", "expr", "scontrol", "head", "tail", "wc"];
const MOST_HOSTS: usize = 4096;

fn printer(syntax: &Syntax) -> Option<&Simple> {
    let Syntax::Simple(simple) = syntax else { return None };
    (PRINTERS.contains(&simple.words.first()?.as_str()) && simple.redirection.is_none()).then_some(simple)
}

impl Shell<'_> {
    pub fn output(&mut self, script: &str) -> ShellText {
        let name = script.split_ascii_whitespace().next().unwrap_or_default();
        if !(PRINTERS.contains(&name) || self.may_start_steps(script)) {
            return ANY.into();
        }
        self.spend(script.len() / 8);
        let syntax = parse(script.as_bytes());
        let stages =
            if let Syntax::Pipeline(stages) = &syntax { stages } else { std::slice::from_ref(&syntax) };
        let mut lines = None;
        match stages.iter().map(printer).collect::<Option<Vec<_>>>() {
            Some(stages) => stages.into_iter().for_each(|stage| lines = self.print(stage, lines.take())),
            None => _ = self.subshell(|shell| shell.run_text(&syntax)),
        }
        lines.map_or(ANY.into(), |lines| lines.join_compact("\n"))
    }

    /// `mapfile -t NAME <<< "$text"`, or `< <(command)`.
    pub fn map_lines(&mut self, command: &Simple) -> Option<()> {
        let [reader, option, name] = &command.words[..] else { return None };
        let input = command
            .redirection
            .as_ref()
            .filter(|_| matches!(&**reader, "mapfile" | "readarray") && option == "-t")?;
        let text = match input.strip_prefix("<<<") {
            Some(word) => self.text(word.trim_start()),
            None => self.output(input.strip_prefix("< <(")?.strip_suffix(')')?),
        };
        is_known(&text).then(|| self.set(name, Content::List(text.lines().map(ShellText::from).collect())))
    }

    fn print(&mut self, command: &Simple, input: Option<Vec<ShellText>>) -> Option<Vec<ShellText>> {
        let words = self.words(&command.words);
        let words: Vec<_> = words.iter().map(ShellText::as_str).collect();
        let number = |text: &str| text.parse::<i64>().ok();
        let numbers =
            |first, step, last| Some(count(first, step, last)?.map(|it| it.to_compact_string()).collect());
        let lines: Vec<ShellText> = match words[..] {
            _ if !words.iter().all(|word| is_known(word)) => return None,
            ["echo", first, ..] if !first.starts_with('-') => {
                words[1..].join(" ").lines().map(ShellText::from).collect()
            }
            ["hostname"] | ["hostname", "-s"] => vec![THIS_HOST.into()],
            ["which", name] => vec![[ANY, name].join_compact("/")],
            ["seq", last] => numbers(1, 1, number(last)?)?,
            ["seq", first, last] => numbers(number(first)?, 1, number(last)?)?,
            ["seq", first, step, last] => numbers(number(first)?, number(step)?, number(last)?)?,
            ["expr", left, sign @ ("+" | "-" | "*" | "/" | "%"), right] => {
                let sum = format!("({}){sign}({})", number(left)?, number(right)?);
                vec![self.calculate(&sum)?.to_compact_string()]
            }
            ["scontrol", "show", "hostname" | "hostnames", list] => hosts(list)?,
            ["scontrol", "show", "hostname" | "hostnames"] => {
                let Content::Text(list) = self.get("SLURM_JOB_NODELIST") else { return None };
                hosts(Some(&list).filter(|list| is_known(list))?)?
            }
            ["wc", "-l"] => vec![input?.len().to_compact_string()],
            [end @ ("head" | "tail"), "-n", kept] | [end @ ("head" | "tail"), kept] => {
                let mut lines = input?;
                let kept =
                    if words.len() == 2 { kept.strip_prefix("-n").or(kept.strip_prefix('-'))? } else { kept };
                let count = kept.parse::<usize>().ok()?;
                match (end, kept.starts_with('+')) {
                    ("head", _) => lines.drain(..count.min(lines.len())).collect(),
                    (_, true) => lines.split_off(count.saturating_sub(1).min(lines.len())),
                    (_, false) => lines.split_off(lines.len().saturating_sub(count)),
                }
            }
            _ => return None,
        };
        self.spend(lines.len() / 8);
        Some(lines)
    }
}

fn hosts(list: &str) -> Option<Vec<ShellText>> {
    let hosts: Vec<_> =
        HostList::parse(list).ok()?.names().take(MOST_HOSTS + 1).map(ShellText::from).collect();
    (hosts.len() <= MOST_HOSTS).then_some(hosts)
}

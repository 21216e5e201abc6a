//! The syntax of `--dependency`. The model looks up the jobs that it names.

use thiserror::Error;

use super::number::{digits, leading, leading_or_zero};
use super::spelling::nearest;
use super::{Release, array};

const KINDS: [&str; 7] =
    ["afterok", "afterany", "afternotok", "after", "aftercorr", "afterburstbuffer", "expand"];

fn for_job(typed: &str) -> &'static str {
    match typed.contains('_') {
        true => "tasks of an array are written as in `7_3` or `7_[1-3]`",
        false => "`sbatch --parsable` prints the id, then any cluster after a `;`",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum BadDependency {
    #[error("lacks a job id, as when a shell variable is empty")]
    NoJob,
    #[error("has `{id}` for a job id; {advice}", id = .0, advice = for_job(.0))]
    NotAJob(String),
    #[error("has `{typed}` for a kind of dependency, such as `{like}`")]
    UnknownKind { typed: String, like: &'static str },
    #[error("has `{0}` with no kind before it, such as `afterany:`")]
    NoKind(String),
    #[error("has both `,` and `?`, and this release takes only one of them")]
    MixedSeparators,
}

pub fn check_in(list: &str, release: &Release) -> Result<(), BadDependency> {
    let parts = |marks| split(list, marks).count();
    let is_mixed = release.dependency_separators_agree && parts(&[',']) > 1 && parts(&['?']) > 1;
    check(list).and(if is_mixed { Err(BadDependency::MixedSeparators) } else { Ok(()) })
}

/// Finds what every release refuses.
pub fn check(list: &str) -> Result<(), BadDependency> {
    if matches!(list, "" | "0") {
        return Ok(());
    }
    let (last_colon, mut start) = (list.rfind(':'), 0);
    for term in split(list, &[',', '?']) {
        let end = start + term.len();
        match term.split_once(':') {
            Some((kind, jobs)) if is_kind(kind) => split(jobs, &[':']).try_for_each(job)?,
            None if is_singleton(term) => {}
            None if is_kind(term) => return Err(BadDependency::NoJob),
            None if !term.starts_with(char::is_alphabetic) => {
                job(term)?;
                // The old form, of ids alone, has commas only and no kinds after it.
                if !is_bare_id(term) || list[end..].starts_with('?') || last_colon > Some(end) {
                    return Err(BadDependency::NoKind(term.to_owned()));
                }
            }
            parts => {
                let typed = parts.map_or(term, |(kind, _)| kind);
                let known = KINDS.into_iter().chain(parts.is_none().then_some("singleton"));
                let like = nearest(typed, known).unwrap_or(KINDS[0]);
                return Err(BadDependency::UnknownKind { typed: typed.to_owned(), like });
            }
        }
        start = end + 1;
    }
    Ok(())
}

/// What must have become of a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Started,
    Ended,
    Ok,
    NotOk,
    /// As `Ok`, task by task.
    Corresponding,
    /// Every job of the same user and name has ended.
    Singleton,
}

/// One job of a list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Term {
    pub condition: Condition,
    pub job: u32,
    /// `None` for all of an array.
    pub task: Option<u32>,
    /// Minutes.
    pub delay: u32,
}

/// Of a list that [`check`] accepts.
pub fn terms(list: &str) -> impl Iterator<Item = Term> {
    split(list, &[',', '?']).flat_map(|term| {
        let (kind, jobs) = term.split_once(':').unwrap_or(("", term));
        let condition = match kind.to_ascii_lowercase().as_str() {
            "" if is_singleton(term) => Condition::Singleton,
            "after" | "expand" => Condition::Started,
            "afterok" => Condition::Ok,
            "afternotok" => Condition::NotOk,
            "aftercorr" => Condition::Corresponding,
            _ => Condition::Ended,
        };
        split(jobs, &[':']).map(move |text| {
            let (job, rest) = leading_or_zero(text);
            let after = |mark| {
                rest.split_once(mark).and_then(|(_, rest)| digits(rest)).map(|(number, _)| number as u32)
            };
            Term { condition, job: job as u32, task: after('_'), delay: after('+').unwrap_or(0) }
        })
    })
}

/// The parts between marks. Between brackets, which hold the tasks of an array, the marks count for nothing.
fn split<'a>(text: &'a str, marks: &'static [char]) -> impl Iterator<Item = &'a str> {
    let mut in_brackets = false;
    text.split(move |c| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        !in_brackets && marks.contains(&c)
    })
}

fn is_kind(word: &str) -> bool {
    KINDS.iter().any(|kind| kind.eq_ignore_ascii_case(word))
}

/// scontrol shows `singleton(unfulfilled)`, and the controller reads that back.
fn is_singleton(term: &str) -> bool {
    let (word, state) = term.split_once('(').unwrap_or((term, ")"));
    word.eq_ignore_ascii_case("singleton") && state.ends_with(')')
}

/// `7`, `7_2` or `7_*`.
fn is_bare_id(term: &str) -> bool {
    let one_task = |list: &str| !list.contains(['-', ',']);
    digits(term).is_some_and(|(_, rest)| one_task(rest) && after_tasks(rest) == Some(""))
}

/// `7`, with an array's tasks after `_`, a delay in minutes after `+` and a state in round brackets.
fn job(text: &str) -> Result<(), BadDependency> {
    let is_job = || {
        // The id is kept in 32 bits.
        let (_, rest) = leading(text).filter(|&(id, _)| id as u32 != 0)?;
        let rest = after_tasks(rest)?;
        let rest = match rest.strip_prefix('+') {
            Some(delay) => leading(delay).filter(|&(minutes, _)| minutes > 0)?.1,
            None if rest.is_empty() || rest.starts_with('(') => rest,
            None => return None,
        };
        (!rest.starts_with('(') || rest.contains(')')).then_some(())
    };
    match text {
        "" => Err(BadDependency::NoJob),
        _ => is_job().ok_or_else(|| BadDependency::NotAJob(text.to_owned())),
    }
}

/// What follows `_2`, `_*` or `_[1-3,7]`, if the text starts with one of them.
fn after_tasks(text: &str) -> Option<&str> {
    let Some(tasks) = text.strip_prefix('_') else { return Some(text) };
    let Some(list) = tasks.strip_prefix('[') else {
        return Some(tasks.strip_prefix('*').unwrap_or_else(|| leading_or_zero(tasks).1));
    };
    let (list, rest) = list.split_once(']')?;
    array::parse(list).map(|_| rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_what_the_controller_takes() {
        let lists = "|0|1|1,2|2_1|SINGLETON|singleton,afterok:1|AFTEROK:1,1|afterok:1?afterany:1|after:1+5:2+5|\
                     afterok:2_*|afterok:2_[1-2]|afterok: 1|afterok:+1|afterok:01|afterok:1(unfulfilled)|\
                     singleton(unfulfilled)|aftercorr:2|1,singleton|singleton?1|2_*|2_[1]|\
                     afterok:2_[1,3]|afterok:2_[1-3:2]|afterok:2_[1-2]+5|afterok:2_[1-2]:1|afterok:1():2";
        lists.split('|').for_each(|list| assert_eq!(check(list), Ok(()), "{list}"));
    }

    #[test]
    fn refuses_what_the_controller_refuses() {
        for list in ["afterok", "afterok:", "afterok:1:", "afterok::1", "afterok:1,", ",afterok:1"] {
            assert_eq!(check(list), Err(BadDependency::NoJob), "{list}");
        }
        for id in
            ["Submitted batch job 1", "1;owl", "0", "1 ", "1.0", "1+", "1+0", "++1", "4294967296", "1(x"]
        {
            assert_eq!(check(&format!("afterok:{id}")), Err(BadDependency::NotAJob(id.into())));
        }
        assert_eq!(
            check("afterny:1"),
            Err(BadDependency::UnknownKind { typed: "afterny".into(), like: "afterany" })
        );
        for tasks in ["x", "1x", "**", "1_1", "[1-2", "[]", "[2-1]", "[1-]", "[1-2]x"] {
            assert_eq!(
                check(&format!("afterok:2_{tasks}")),
                Err(BadDependency::NotAJob(format!("2_{tasks}")))
            );
        }
        for list in ["1?2", "1,afterok:1", "1?singleton", "1+5", "1(x)", "+1", " 1", "2_[1-2]"] {
            assert!(matches!(check(list), Err(BadDependency::NoKind(_))), "{list}");
        }
        for list in [
            "singleton(",
            "singleton(x)y",
            "singleton:1",
            "1:2",
            "1x",
            "afterok=1",
            "none",
            ":1",
            "afterok:1, afterok:1",
        ] {
            assert!(check(list).is_err(), "{list}");
        }
    }
}

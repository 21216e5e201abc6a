//! The syntax of `--dependency`. Whether the jobs that it names exist is the controller's to know.

use thiserror::Error;

use super::spelling::nearest;

const KINDS: [&str; 7] =
    ["afterok", "afterany", "afternotok", "after", "aftercorr", "afterburstbuffer", "expand"];

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum BadDependency {
    #[error("lacks a job id, as when a shell variable is empty")]
    NoJob,
    #[error("has `{0}` for a job id; `sbatch --parsable` prints the id, then any cluster after a `;`")]
    NotAJob(String),
    #[error("has `{typed}` for a kind of dependency, such as `{like}`")]
    UnknownKind { typed: String, like: &'static str },
}

/// Finds what every release refuses.
pub fn check(list: &str) -> Result<(), BadDependency> {
    if matches!(list, "" | "0") {
        return Ok(());
    }
    // A comma between brackets parts the tasks of an array.
    let mut in_brackets = false;
    let parts_terms = |c| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        !in_brackets && matches!(c, ',' | '?')
    };
    list.split(parts_terms).try_for_each(|term| match term.split_once(':') {
        Some((kind, jobs)) if is_kind(kind) => jobs.split(':').try_for_each(job),
        None if without_state(term).eq_ignore_ascii_case("singleton") => Ok(()),
        None if is_kind(term) => Err(BadDependency::NoJob),
        None if !term.starts_with(char::is_alphabetic) => job(term),
        parts => {
            let typed = parts.map_or(term, |(kind, _)| kind);
            let known = KINDS.into_iter().chain(parts.is_none().then_some("singleton"));
            Err(BadDependency::UnknownKind {
                typed: typed.to_owned(),
                like: nearest(typed, known).unwrap_or(KINDS[0]),
            })
        }
    })
}

fn is_kind(word: &str) -> bool {
    KINDS.iter().any(|kind| kind.eq_ignore_ascii_case(word))
}

/// scontrol shows `afterok:7(unfulfilled)`, and the controller reads that back.
fn without_state(text: &str) -> &str {
    text.split_once('(').map_or(text, |(before, _)| before)
}

/// `7`, with an array's tasks after `_` or a delay in minutes after `+`.
fn job(text: &str) -> Result<(), BadDependency> {
    let is_positive = |digits: &str| digits.parse::<u64>().is_ok_and(|number| number > 0);
    let plain = without_state(text).trim_start().trim_start_matches('+');
    let (id, delay) = plain.split_once('+').unwrap_or((plain, "1"));
    let id = id.split_once('_').map_or(id, |(id, _)| id);
    match text {
        "" => Err(BadDependency::NoJob),
        _ if is_positive(id) && is_positive(delay) => Ok(()),
        _ => Err(BadDependency::NotAJob(text.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_what_the_controller_takes() {
        let lists = "|0|1|1,2|2_1|SINGLETON|singleton,afterok:1|AFTEROK:1,1|afterok:1?afterany:1|after:1+5:2+5|\
                     afterok:2_*|afterok:2_[1-2]|afterok: 1|afterok:+1|afterok:01|afterok:1(unfulfilled)|\
                     singleton(unfulfilled)|aftercorr:2";
        lists.split('|').for_each(|list| assert_eq!(check(list), Ok(()), "{list}"));
    }

    #[test]
    fn refuses_what_the_controller_refuses() {
        for list in ["afterok", "afterok:", "afterok:1:", "afterok::1", "afterok:1,", ",afterok:1"] {
            assert_eq!(check(list), Err(BadDependency::NoJob), "{list}");
        }
        for id in ["Submitted batch job 1", "1;owl", "0", "1 ", "1.0", "1+", "1+0"] {
            assert_eq!(check(&format!("afterok:{id}")), Err(BadDependency::NotAJob(id.into())));
        }
        assert_eq!(
            check("afterny:1"),
            Err(BadDependency::UnknownKind { typed: "afterny".into(), like: "afterany" })
        );
        for list in ["singleton:1", "1:2", "1x", "afterok=1", "none", ":1", "afterok:1, afterok:1"] {
            assert!(check(list).is_err(), "{list}");
        }
    }
}

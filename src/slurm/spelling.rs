//! The known name that a misspelt one was meant to be.

use std::fmt::Display;

/// Longer words are no slips of the finger, and comparing them would be slow.
const LONGEST: usize = 64;

/// The known name that `typed` is most likely a slip for, if any is near enough. The first wins a tie.
///
/// Letter case, and `_` for `-`, count for nothing. Failing a near spelling, a name that `typed` begins
/// or that begins `typed` will do.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if typed.is_empty() || typed.len() > LONGEST {
        return None;
    }
    let fold = |word: &str| {
        if word.contains('_') { word.to_lowercase().replace('_', "-") } else { word.to_lowercase() }
    };
    let alphabet =
        |word: &str| word.chars().fold(0_u128, |all, letter| all | 1 << (u32::from(letter) % u128::BITS));
    let typed = fold(typed);
    let (letters, own) = (typed.chars().count(), alphabet(&typed));
    let allowed = (typed.len() / 3).clamp(1, 3);
    let rank = |name: &str| {
        let name = fold(name);
        let begun =
            typed.len().min(name.len()) >= 3 && (name.starts_with(&typed) || typed.starts_with(&name));
        // Each letter that only one of them has is a slip, and that is quicker to count.
        let strangers = |other: u128| (own & !other).count_ones().max((other & !own).count_ones()) as usize;
        if !begun
            && (name.chars().count().abs_diff(letters) > allowed || strangers(alphabet(&name)) > allowed)
        {
            return None;
        }
        let slips = strsim::osa_distance(&typed, &name);
        let near = slips <= allowed && slips < typed.len().max(name.len());
        (near || begun).then_some(slips)
    };
    let ranked = known.into_iter().filter_map(|name| Some((rank(name)?, name)));
    ranked.min_by_key(|&(slips, _)| slips).map(|(_, name)| name)
}

/// The end of a message, if there is a name to suggest.
pub fn did_you_mean(name: Option<impl Display>) -> String {
    name.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_slips_and_nothing_far_off() {
        let known = ["partition", "cpus-per-task", "mem", "gpu", "a"];
        assert_eq!(nearest("partiton", known), Some("partition"));
        assert_eq!(nearest("CPUS_PER_TASK", known), Some("cpus-per-task"));
        assert_eq!(nearest("memory", known), Some("mem"));
        assert_eq!(nearest("gup", known), Some("gpu"));
        assert_eq!(nearest("walltime", known), None);
        assert_eq!(nearest("b", known), None);
    }
}

//! The value of `--extra` where SchedulerParameters=extra_constraints makes it a test of a node's data.

/// Whether it is comparisons such as `a>=1`, joined by `&`, `,` or `|`, with one kind of join in each pair of parentheses.
pub fn is_constraint(text: &str) -> bool {
    // For each open parenthesis, whether its parts are joined by `|`.
    let mut joins: Vec<Option<bool>> = vec![None];
    let mut rest = text;
    loop {
        let inside = rest.trim_start_matches('(');
        joins.resize(joins.len() + rest.len() - inside.len(), None);
        let (comparison, after) = inside.split_at(inside.find(['&', ',', '|', ')']).unwrap_or(inside.len()));
        rest = after.trim_start_matches(')');
        joins.truncate(joins.len().saturating_sub(after.len() - rest.len()));
        let depth = joins.len();
        let Some(join) = joins.last_mut().filter(|_| is_comparison(comparison)) else { return false };
        let Some(next) = rest.strip_prefix(['&', ',', '|']) else { return rest.is_empty() && depth == 1 };
        let is_or = rest.starts_with('|');
        if *join.get_or_insert(is_or) != is_or {
            return false;
        }
        rest = next;
    }
}

fn is_comparison(text: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && !word.contains(['<', '>', '=', '!', '(']);
    let mut sides = ["!=", "<=", ">=", "=", "<", ">"].into_iter().filter_map(|sign| text.split_once(sign));
    sides.any(|(key, value)| is_word(key) && is_word(value))
}

#[cfg(test)]
mod tests {
    use super::is_constraint;

    #[test]
    fn it_takes_what_the_manual_describes() {
        for good in ["a=1.23", "a!=b", "( a=b)", "a>=1,b<2&c=3", "(a=1&b=2)|c=x", "((a=1))"] {
            assert!(is_constraint(good), "{good}");
        }
        for bad in ["", "hello", "a=", "a==1", " (a=b)", "a=1&b=2|c=3", "(a=1", "a=1)", "a=1&", "(a=1)b=2"] {
            assert!(!is_constraint(bad), "{bad}");
        }
    }
}

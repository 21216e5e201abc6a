//! Feature expressions: the value of `--constraint` and `--prefer`.

use thiserror::Error;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Constraint<'a> {
    /// What each node must satisfy. Operators have no precedence: they apply from left to right.
    each: Vec<(Join, FeatureGroup<'a>)>,
    /// `[a|b]`: all the job's nodes must share one of these.
    pub alternatives: Vec<FeatureGroup<'a>>,
    /// `a*2` or `[a*2&b*1]`: at least so many nodes of each.
    pub quotas: Vec<(FeatureGroup<'a>, u32)>,
}

/// One feature, or several in parentheses.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FeatureGroup<'a>(Vec<(Join, &'a str)>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Join {
    And,
    Or,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Error)]
pub enum FeatureError {
    #[error("a feature name is missing")]
    MissingName,
    #[error("brackets and parentheses must be closed, and do not nest")]
    Unbalanced,
    #[error("only one part may be in square brackets")]
    SecondBracket,
    #[error("a count must be a positive number")]
    BadCount,
    #[error("several counts must be written `[a*2&b*1]`, and alternatives `[a|b]`")]
    MisplacedCount,
}

fn holds<T>(chain: &[(Join, T)], test: impl Fn(&T) -> bool) -> bool {
    chain.iter().fold(true, |so_far, (join, term)| match join {
        Join::And => so_far && test(term),
        Join::Or => so_far || test(term),
    })
}

impl FeatureGroup<'_> {
    pub fn admits(&self, features: &[String]) -> bool {
        holds(&self.0, |name| features.iter().any(|feature| feature == name))
    }
}

impl<'a> Constraint<'a> {
    pub fn parse(text: &'a str) -> Result<Self, FeatureError> {
        let mut constraint = Self::default();
        let mut reader = FeatureReader(text);
        let (mut join, mut parts, mut bracketed, mut bare_count) = (Join::And, 0, false, false);
        while !reader.0.is_empty() {
            parts += 1;
            if reader.eat('[') {
                if std::mem::replace(&mut bracketed, true) {
                    return Err(FeatureError::SecondBracket);
                }
                constraint.read_bracket(&mut reader, join)?;
            } else {
                match reader.counted_group()? {
                    (group, None) => constraint.each.push((join, group)),
                    (group, Some(count)) => {
                        bare_count = true;
                        constraint.quotas.push((group, count));
                    }
                }
            }
            match reader.join() {
                Some(next) => join = next,
                None if reader.0.is_empty() => {}
                None => return Err(FeatureError::Unbalanced),
            }
        }
        if bare_count && parts > 1 { Err(FeatureError::MisplacedCount) } else { Ok(constraint) }
    }

    fn read_bracket(&mut self, reader: &mut FeatureReader<'a>, outer: Join) -> Result<(), FeatureError> {
        let mut items = vec![reader.counted_group()?];
        let mut joins = Vec::new();
        while let Some(join) = reader.join() {
            joins.push(join);
            items.push(reader.counted_group()?);
        }
        if !reader.eat(']') {
            return Err(FeatureError::Unbalanced);
        }
        for (group, count) in items {
            match count {
                None if joins.is_empty() => self.each.push((outer, group)),
                None if !joins.contains(&Join::And) => self.alternatives.push(group),
                Some(count) if !joins.contains(&Join::Or) => self.quotas.push((group, count)),
                _ => return Err(FeatureError::MisplacedCount),
            }
        }
        Ok(())
    }

    /// Whether a node with these features can be among the job's.
    pub fn admits(&self, features: &[String]) -> bool {
        match self.quotas.as_slice() {
            [] => {
                holds(&self.each, |group| group.admits(features))
                    && (self.alternatives.is_empty()
                        || self.alternatives.iter().any(|one| one.admits(features)))
            }
            // With one quota, the rest of the nodes may be any.
            [_] => true,
            quotas => quotas.iter().any(|(group, _)| group.admits(features)),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> + '_ {
        let groups = self.each.iter().map(|(_, group)| group).chain(&self.alternatives);
        let groups = groups.chain(self.quotas.iter().map(|(group, _)| group));
        groups.flat_map(|group| group.0.iter().map(|(_, name)| *name))
    }
}

struct FeatureReader<'a>(&'a str);

impl<'a> FeatureReader<'a> {
    fn eat(&mut self, symbol: char) -> bool {
        self.0.strip_prefix(symbol).map(|rest| self.0 = rest).is_some()
    }

    fn join(&mut self) -> Option<Join> {
        if self.eat('&') || self.eat(',') { Some(Join::And) } else { self.eat('|').then_some(Join::Or) }
    }

    fn word(&mut self) -> &'a str {
        let end = self.0.find(['&', ',', '|', '*', '(', ')', '[', ']']).unwrap_or(self.0.len());
        let (word, rest) = self.0.split_at(end);
        self.0 = rest;
        word
    }

    fn name(&mut self) -> Result<&'a str, FeatureError> {
        match self.word() {
            "" if self.0.starts_with(['(', '[']) => Err(FeatureError::Unbalanced),
            "" => Err(FeatureError::MissingName),
            name => Ok(name),
        }
    }

    fn counted_group(&mut self) -> Result<(FeatureGroup<'a>, Option<u32>), FeatureError> {
        let enclosed = self.eat('(');
        let mut group = vec![(Join::And, self.name()?)];
        while enclosed && !self.eat(')') {
            group.push((self.join().ok_or(FeatureError::Unbalanced)?, self.name()?));
        }
        if !self.eat('*') {
            return Ok((FeatureGroup(group), None));
        }
        let count = self.word().parse().ok().filter(|&count| count > 0).ok_or(FeatureError::BadCount)?;
        Ok((FeatureGroup(group), Some(count)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_apply_from_left_to_right() {
        let node = ["amd".to_owned(), "ib".to_owned()];
        for (text, admitted) in [
            ("amd,ib", true),
            ("intel|amd", true),
            ("amd|intel&nvme", false),
            ("amd|(intel&nvme)", true),
            ("ib&[intel|amd]", true),
            ("[intel|knl]", false),
            ("intel*2", true),
            ("[intel*2&knl*1]", false),
        ] {
            assert_eq!(Constraint::parse(text).unwrap().admits(&node), admitted, "{text}");
        }
    }

    #[test]
    fn says_what_is_wrong() {
        for (text, error) in [
            ("a&&b", FeatureError::MissingName),
            ("((a|b)&c)", FeatureError::Unbalanced),
            ("[a|b", FeatureError::Unbalanced),
            ("[a|b]&[c|d]", FeatureError::SecondBracket),
            ("a*0", FeatureError::BadCount),
            ("a*2&b", FeatureError::MisplacedCount),
            ("[a&b]", FeatureError::MisplacedCount),
        ] {
            assert_eq!(Constraint::parse(text), Err(error), "{text}");
        }
    }
}

//! The fields of a job that have no bearing on its size, and that are mostly carried along for a site's script.

use compact_str::CompactString;
use smallvec::SmallVec;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Carried {
    Number(u64),
    Text(CompactString),
}

impl From<u64> for Carried {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Carried {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Carried {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

/// Values by their names in `job_desc`. Every batch job has two: its name and its input.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CarriedFields(SmallVec<[(&'static str, Carried); 2]>);

impl CarriedFields {
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Carried> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    #[inline]
    pub fn text(&self, name: &str) -> Option<&str> {
        if let Carried::Text(text) = self.get(name)? { Some(text) } else { None }
    }

    #[inline]
    pub fn number(&self, name: &str) -> Option<u64> {
        if let Carried::Number(number) = self.get(name)? { Some(*number) } else { None }
    }

    /// Each field that is text, with its name.
    pub fn texts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().filter_map(|(name, value)| match value {
            Carried::Text(text) => Some((*name, text.as_str())),
            Carried::Number(_) => None,
        })
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<Carried>) {
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, earlier)) => *earlier = value.into(),
            None => self.0.push((name, value.into())),
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(known, _)| *known != name);
    }
}

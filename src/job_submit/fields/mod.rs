//! All that a script can see, as tables of data. They drive the binding, its manual page and the
//! editor annotations.

mod constants;
mod convert;
mod in_words;
mod job_desc;
mod job_rec;
mod partition;
#[cfg(test)]
pub(crate) mod reference;

pub use constants::{CONSTANTS, FUNCTIONS, error_codes_of, error_text};
pub(super) use convert::{UNIX_TIME, note_defaults};
pub use in_words::in_words;
pub use job_desc::{DescAccess, JOB_DESC};
pub use job_rec::{JOB_REC, Recorded};
pub use partition::{PARTITION, STATES};

use super::value::Width;
use crate::slurm::Release;
use crate::slurm::release::{Span, Version};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldType {
    Text,
    Number(Width),
    Flag,
    Table,
    Function,
}

#[derive(Debug, Clone, Copy)]
pub struct LuaField<A> {
    pub name: &'static str,
    pub shape: FieldType,
    pub access: A,
    pub about: &'static str,
    /// The versions that have it.
    pub span: Span,
}

/// By number, since older releases give a script few of the names.
pub const ACCESS_DENIED: i32 = 2002;

const TEXT: FieldType = FieldType::Text;
const U16: FieldType = FieldType::Number(Width::U16);
const U32: FieldType = FieldType::Number(Width::U32);
const U64: FieldType = FieldType::Number(Width::U64);

const fn field<A>(name: &'static str, shape: FieldType, access: A, about: &'static str) -> LuaField<A> {
    LuaField { name, shape, access, about, span: Span::ALL }
}

impl<A: Copy> LuaField<A> {
    const fn since(self, version: &str) -> Self {
        Self { span: Span { since: Some(Version::new(version)), ..self.span }, ..self }
    }

    const fn until(self, version: &str) -> Self {
        Self { span: Span { until: Some(Version::new(version)), ..self.span }, ..self }
    }
}

impl<A> LuaField<A> {
    pub fn exists(&self, release: &Release) -> bool {
        self.span.contains(release.version)
    }
}

/// Each table is in the order of its names.
pub fn find<'a, A>(table: &'a [LuaField<A>], name: &[u8], release: &Release) -> Option<&'a LuaField<A>> {
    let index = table.binary_search_by(|field| field.name.as_bytes().cmp(name)).ok()?;
    table.get(index).filter(|field| field.exists(release))
}

/// A field of `job_desc` that a script can assign to.
pub fn find_writable(name: &[u8], release: &Release) -> Option<&'static LuaField<DescAccess>> {
    find(JOB_DESC, name, release).filter(|field| field.is_writable())
}

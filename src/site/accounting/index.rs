//! Finds rows by a name in them, and keeps no copy of the names.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::slurm::number::narrow;

/// Half of each entry is the hash of a name, and the lower half is a number that tells its row.
#[derive(Debug, Clone, Default)]
pub(super) struct Index(Vec<u64>);

impl Index {
    pub fn add(&mut self, name: &str, row: usize) {
        self.0.push(hash(name) << 32 | u64::from(narrow(row as u64)));
    }

    /// To be called once all rows are added.
    pub fn finish(&mut self) {
        self.0.sort_unstable();
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The rows with this name, ascending, and now and then one with another.
    pub fn candidates(&self, name: &str) -> impl Iterator<Item = usize> + use<'_> {
        let hash = hash(name);
        let from = self.0.partition_point(|entry| entry >> 32 < hash);
        self.0[from..]
            .iter()
            .take_while(move |&entry| entry >> 32 == hash)
            .map(|&entry| entry as u32 as usize)
    }
}

fn hash(name: &str) -> u64 {
    FxBuildHasher.hash_one(name) & u64::from(u32::MAX)
}

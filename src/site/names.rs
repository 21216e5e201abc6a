//! The names of a cluster's nodes, in the order of the controller's node table.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::Range;

use compact_str::CompactString;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::slurm::hostlist::{HostList, HostRun, natural_order};
use crate::slurm::{NodeId, NodeSet};

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Names {
    /// Each run with the id of its first node, by id.
    runs: Vec<(NodeId, HostRun)>,
    /// The hash of each run's stem and its index in `runs`, by hash, stem and number.
    by_stem: Vec<(u64, usize)>,
}

/// A name that two runs have, and the position of the later one.
#[derive(Debug)]
pub(super) struct Repeated(pub String, pub usize);

impl Names {
    /// `place` is told, in node order, which nodes come from the run at which position.
    pub fn new<'a>(
        given: impl IntoIterator<Item = &'a HostRun>,
        mut place: impl FnMut(Range<NodeId>, usize),
    ) -> Result<Self, Repeated> {
        let whole = |(position, run): (usize, &'a HostRun)| Rest::new(position, run, run.first);
        let mut waiting: BTreeSet<_> = given.into_iter().enumerate().map(whole).collect();
        let (mut runs, mut id) = (Vec::<(NodeId, HostRun)>::with_capacity(waiting.len()), 0);
        // Runs can interleave, as `n[1-3]` does with `n2a`: take from each only what precedes the next.
        while let Some(Rest { name, position, run, from }) = waiting.pop_first() {
            let to = match waiting.first() {
                Some(next) if next.name == name => {
                    return Err(Repeated(name.into(), next.position.max(position)));
                }
                Some(next) => last_before(run, from, &next.name),
                None => run.last,
            };
            let end = id + (to - from + 1) as NodeId;
            match runs.last_mut() {
                Some((_, last)) if last.last + 1 == from && last.stem == run.stem => last.last = to,
                _ => runs.push((id, run.part(from, to))),
            }
            place(id..end, position);
            id = end;
            if to < run.last {
                waiting.insert(Rest::new(position, run, to + 1));
            }
        }
        let mut by_stem: Vec<_> = runs.iter().map(|(_, run)| stem_hash(run)).zip(0..).collect();
        by_stem.sort_unstable_by_key(|&(hash, at)| (hash, &runs[at].1));
        Ok(Self { runs, by_stem })
    }

    pub fn len(&self) -> u32 {
        self.runs.last().map_or(0, |(id, run)| id + run.count() as NodeId)
    }

    /// The nodes that exist among `wanted`, and the first name that does not.
    pub fn find<'a>(&self, wanted: impl IntoIterator<Item = &'a HostRun>) -> (NodeSet, Option<String>) {
        let (mut found, mut unknown) = (SmallVec::<[_; 8]>::new(), None);
        for wanted in wanted {
            let mut next = wanted.first;
            for (id, run) in self.overlapping(wanted) {
                if run.first > next {
                    unknown.get_or_insert_with(|| wanted.name(next).into());
                }
                let id_of = |number: u64| id + (number - run.first) as NodeId;
                next = run.last.min(wanted.last) + 1;
                found.push(id_of(run.first.max(wanted.first))..id_of(next));
            }
            if next <= wanted.last {
                unknown.get_or_insert_with(|| wanted.name(next).into());
            }
        }
        (found.into_iter().collect(), unknown)
    }

    /// The runs that have some of these names, ascending.
    fn overlapping<'a>(&'a self, wanted: &'a HostRun) -> impl Iterator<Item = &'a (NodeId, HostRun)> {
        let hash = stem_hash(wanted);
        let is_before = |run: &HostRun| (&run.stem, run.last) < (&wanted.stem, wanted.first);
        let from = self
            .by_stem
            .partition_point(|&(own, at)| own < hash || own == hash && is_before(&self.runs[at].1));
        let runs = self.by_stem[from..].iter().map(|&(_, at)| &self.runs[at]);
        runs.take_while(|(_, run)| run.first <= wanted.last && run.stem == wanted.stem)
    }

    pub fn list(&self, nodes: &NodeSet) -> HostList {
        let parts = nodes.ranges().iter().flat_map(|range| {
            let from = self.runs.partition_point(|(id, run)| id + run.count() as NodeId <= range.start);
            self.runs[from..].iter().take_while(|(id, _)| *id < range.end).map(|(id, run)| {
                let number = |node: NodeId| run.first + u64::from(node.saturating_sub(*id));
                run.part(number(range.start), number(range.end - 1).min(run.last))
            })
        });
        parts.collect()
    }
}

fn stem_hash(run: &HostRun) -> u64 {
    FxBuildHasher.hash_one(&run.stem)
}

/// The last number of `run`, from `from` on, whose name comes before `other`.
fn last_before(run: &HostRun, from: u64, other: &str) -> u64 {
    let (mut low, mut high) = (from, run.last);
    let mut probe = high;
    while low < high {
        if natural_order(&run.name(probe), other).is_lt() {
            low = probe;
        } else {
            high = probe - 1;
        }
        probe = (low + high).div_ceil(2);
    }
    low
}

/// What is left of a run. They are ordered by their next names.
#[derive(PartialEq, Eq)]
struct Rest<'a> {
    name: CompactString,
    position: usize,
    run: &'a HostRun,
    from: u64,
}

impl<'a> Rest<'a> {
    fn new(position: usize, run: &'a HostRun, from: u64) -> Self {
        Self { name: run.name(from), position, run, from }
    }
}

impl Ord for Rest<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        natural_order(&self.name, &other.name).then(self.position.cmp(&other.position))
    }
}

impl PartialOrd for Rest<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn names(text: &str) -> Names {
        Names::new(HostList::parse(text).unwrap().unique().runs(), |_, _| ()).unwrap()
    }

    fn table(text: &str) -> Vec<String> {
        let names = names(text);
        names.list(&(0..names.len()).into()).names().collect()
    }

    #[test]
    fn follows_the_controllers_order() {
        let table =
            table("n[8-11],n[007-009],n08,n,n1a,n2a,n10a,n-1,n_1,N5,nb3,n0,n00,n100,r[9-10]n1,r02n1,r9");
        let expected =
            "N5 n n-1 n0 n00 n007 n008 n009 n08 n1a n2a n8 n9 n10 n10a n11 n100 n_1 nb3 r02n1 r9 r9n1 r10n1";
        assert_eq!(table.join(" "), expected);
    }

    #[test]
    fn names_the_first_node_that_does_not_exist() {
        let names = names("n[1-3,5-6]");
        let (nodes, unknown) = names.find(HostList::parse("n[2-9]").unwrap().runs());
        assert_eq!((names.list(&nodes).to_string().as_str(), unknown.as_deref()), ("n[2-3,5-6]", Some("n4")));
    }

    proptest! {
        #[test]
        fn agrees_with_sorting_every_name(text in r"([ab][01]?\[[01]?[0-9]-[2-9][0-9]\][a0]?,){1,4}") {
            let list = HostList::parse(&text).unwrap();
            let mut sorted: Vec<_> = list.names().collect();
            sorted.sort_by(|a, b| natural_order(a, b));
            sorted.dedup();
            prop_assert_eq!(&table(&text), &sorted);
            prop_assert_eq!(Names::new(list.runs(), |_, _| ()).is_ok(), list.len() as usize == sorted.len());
            let names = names(&text);
            for (id, name) in (0..).zip(&sorted) {
                prop_assert_eq!(names.find(HostList::parse(name).unwrap().runs()), ((id..id + 1).into(), None));
            }
        }
    }
}

//! Sets of nodes, kept as ranges so that their cost follows how they are written and not their size.

use std::ops::Range;

use smallvec::SmallVec;

/// A node's position in the controller's node table, which is sorted by name.
pub type NodeId = u32;

/// Sorted ranges that neither overlap nor touch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct NodeSet(SmallVec<[Range<NodeId>; 2]>);

impl NodeSet {
    pub fn ranges(&self) -> &[Range<NodeId>] {
        &self.0
    }

    pub fn len(&self) -> u32 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<NodeId> {
        self.0.first().map(|range| range.start)
    }

    pub fn iter(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.0.iter().cloned().flatten()
    }

    pub fn contains(&self, node: NodeId) -> bool {
        self.range_with(node).is_some()
    }

    /// The longest range of the set that has this node.
    pub fn range_with(&self, node: NodeId) -> Option<&Range<NodeId>> {
        self.0.get(self.0.partition_point(|range| range.end <= node)).filter(|range| range.start <= node)
    }

    #[inline]
    pub fn union(&self, other: &Self) -> Self {
        if self.is_empty() && other.is_empty() {
            Self::default()
        } else {
            self.0.iter().chain(&other.0).cloned().collect()
        }
    }

    #[inline]
    pub fn intersection(&self, other: &Self) -> Self {
        if self.is_empty() || other.is_empty() { Self::default() } else { self.overlap(other) }
    }

    fn overlap(&self, other: &Self) -> Self {
        let (few, many) = if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        let clipped = |range: &Range<NodeId>| {
            let (start, end) = (range.start, range.end);
            many.overlapping(range).iter().map(move |other| other.start.max(start)..other.end.min(end))
        };
        Self(few.0.iter().flat_map(clipped).collect())
    }

    #[inline]
    pub fn difference(&self, other: &Self) -> Self {
        match (self.ranges(), other.is_empty()) {
            ([only], true) => only.clone().into(),
            _ => self.without(other),
        }
    }

    fn without(&self, other: &Self) -> Self {
        let mut left = SmallVec::new();
        for range in &self.0 {
            let mut start = range.start;
            for hole in other.overlapping(range) {
                if start < hole.start {
                    left.push(start..hole.start);
                }
                start = hole.end;
            }
            if start < range.end {
                left.push(start..range.end);
            }
        }
        Self(left)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.iter().all(|own| other.range_with(own.start).is_some_and(|range| own.end <= range.end))
    }

    fn overlapping(&self, range: &Range<NodeId>) -> &[Range<NodeId>] {
        let from = self.0.partition_point(|own| own.end <= range.start);
        let to = self.0.partition_point(|own| own.start < range.end);
        self.0.get(from..to).unwrap_or_default()
    }
}

impl FromIterator<Range<NodeId>> for NodeSet {
    fn from_iter<I: IntoIterator<Item = Range<NodeId>>>(ranges: I) -> Self {
        let mut ranges: SmallVec<[_; 2]> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        Self(ranges)
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        nodes.into_iter().map(|node| node..node.saturating_add(1)).collect()
    }
}

impl From<Range<NodeId>> for NodeSet {
    fn from(range: Range<NodeId>) -> Self {
        let count = usize::from(!range.is_empty());
        Self(SmallVec::from_buf_and_len([range, 0..0], count))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn agrees_with_a_plain_set(a: BTreeSet<u8>, b: BTreeSet<u8>) {
            fn set<'a>(nodes: impl IntoIterator<Item = &'a u8>) -> NodeSet {
                nodes.into_iter().map(|&node| NodeId::from(node)).collect()
            }
            prop_assert_eq!(set(&a).union(&set(&b)), set(a.union(&b)));
            prop_assert_eq!(set(&a).intersection(&set(&b)), set(a.intersection(&b)));
            prop_assert_eq!(set(&a).difference(&set(&b)), set(a.difference(&b)));
            prop_assert!(set(a.intersection(&b)).is_subset(&set(&b)));
            prop_assert_eq!(set(&a).is_subset(&set(&b)), a.is_subset(&b));
            prop_assert!(b.iter().all(|node| set(&a).contains((*node).into()) == a.contains(node)));
        }
    }
}

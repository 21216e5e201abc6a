//! How scontrol shows what is held: lists of GRES, and TRES totals.

use crate::site::read::gres;
use crate::site::read::pair::Pair;
use crate::site::{HeldGres, shown};
use crate::slurm::tres;

/// Reads `gpu:a100:2(IDX:0-1)`, `shard:3(0/4,3/4)`, and the older `gpu(IDX:0-1)` and `tmpfs(CNT:100)`.
pub fn gres(pair: Pair) -> Vec<HeldGres> {
    let item = |(item, detail): (&str, &str)| {
        let (item, written) = match item.rsplit_once(':').map(|(item, count)| (item, tres::count(count))) {
            Some((item, Some(count))) if !detail.starts_with("CNT:") => (item, Some(count)),
            _ => (item, None),
        };
        let count = written.or_else(|| match detail.split_once(':')? {
            ("CNT", count) => tres::count(count),
            ("IDX", value) => {
                Some(Pair { value, ..pair }.ranges().ok()?.iter().map(|ids| ids.len() as u64).sum())
            }
            _ => None,
        });
        let mut words = item.split(':').filter(|word| !matches!(*word, "(null)" | "no_consume"));
        let (name, kind) = (words.next()?.to_owned(), words.next().map(str::to_owned));
        Some(HeldGres { name, kind, count: count.filter(|&count| count > 0)? })
    };
    gres::items(pair.text().unwrap_or_default()).filter_map(item).collect()
}

/// Totals such as `cpu=4,mem=1.50G,node=1,billing=4,gres/gpu=2,gres/gpu:a100=2`.
#[derive(Debug, Default)]
pub struct ShownTres {
    pub nodes: u32,
    pub cpus: u32,
    pub memory: u64,
    pub billing: u64,
    pub gres: Vec<HeldGres>,
}

impl ShownTres {
    pub fn read(pair: Pair) -> Self {
        let mut tres = Self::default();
        for Pair { key, value } in pair.inner() {
            match (key, key.strip_prefix("gres/")) {
                ("node", _) => tres.nodes = value.parse().unwrap_or(0),
                ("cpu", _) => tres.cpus = value.parse().unwrap_or(0),
                ("mem", _) => tres.memory = shown::mib(value).unwrap_or(0),
                ("billing", _) => tres.billing = value.parse().unwrap_or(0),
                (_, Some(name)) => {
                    let (name, kind) =
                        name.split_once(':').map_or((name, None), |(name, kind)| (name, Some(kind)));
                    let count = tres::count(value).unwrap_or(0);
                    tres.gres.push(HeldGres { name: name.to_owned(), kind: kind.map(str::to_owned), count });
                }
                _ => {}
            }
        }
        // The count without a type includes those with one. No real job has more kinds than this.
        for at in 0..tres.gres.len().min(64) {
            let HeldGres { name, kind: None, count } = &tres.gres[at] else { continue };
            let typed = tres.gres.iter().filter(|other| other.kind.is_some() && other.name == *name);
            tres.gres[at].count = typed.fold(*count, |left, other| left.saturating_sub(other.count));
        }
        tres.gres.retain(|gres| gres.count > 0);
        tres
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_held_gres_as_each_release_shows_them() {
        for (value, expected) in [
            ("gpu:a100:3(IDX:0,2-3),tmpfs:2G", "gpu a100 3; tmpfs - 2147483648"),
            ("gpu(IDX:0-1,3)", "gpu - 3"),
            ("gpu:2080(CNT:2),scratch(CNT:100)", "gpu 2080 2; scratch - 100"),
            ("gpu:(null):1(IDX:0),shard:(null):3(0/4,3/4)", "gpu - 1; shard - 3"),
            ("gpu:a:0(IDX:N/A),lic:no_consume:0", ""),
        ] {
            let shown = |gres: &HeldGres| {
                format!("{} {} {}", gres.name, gres.kind.as_deref().unwrap_or("-"), gres.count)
            };
            assert_eq!(
                gres(Pair { key: "GRES", value }).iter().map(shown).collect::<Vec<_>>().join("; "),
                expected
            );
        }
    }

    #[test]
    fn typed_gpus_are_not_counted_twice() {
        let tres = ShownTres::read(Pair {
            key: "TRES",
            value: "cpu=4,mem=1.50G,billing=9,gres/gpu=3,gres/gpu:a100=2",
        });
        let counts: Vec<_> = tres.gres.iter().map(|gres| gres.count).collect();
        assert_eq!((tres.memory, tres.billing, counts), (1536, 9, vec![1, 2]));
    }
}

//! A list such as `billing=4,cpu=4,gres/gpu=1,mem=1.50G,node=1`.

use smallvec::SmallVec;

use crate::site::shown;

type TresCounts<'a> = SmallVec<[(&'a str, u64); 2]>;

#[derive(Debug, Clone, Default, PartialEq)]
pub(in crate::replay) struct SacctTres<'a> {
    /// At least 1, like `nodes`.
    pub cpus: u64,
    pub nodes: u64,
    pub memory_mib: u64,
    /// A typed GRES is there twice: as `gpu:a100`, and in `gpu`.
    gres: TresCounts<'a>,
    pub licenses: TresCounts<'a>,
}

impl<'a> SacctTres<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut tres = Self { cpus: 1, nodes: 1, ..Self::default() };
        for entry in text.split(',') {
            let (name, value) = entry.split_once('=')?;
            match name.split_once('/').unwrap_or((name, "")) {
                ("cpu", _) => tres.cpus = shown::count(value)?.max(1),
                ("node", _) => tres.nodes = shown::count(value)?.max(1),
                ("mem", _) => tres.memory_mib = shown::mib(value)?,
                ("gres", name) => tres.gres.push((name, shown::count(value)?)),
                ("license", name) => tres.licenses.push((name, shown::count(value)?)),
                _ => {}
            }
        }
        Some(tres)
    }

    /// Each GRES once: by type, if it has one.
    pub fn specific_gres(&self) -> impl Iterator<Item = &(&'a str, u64)> {
        let has_type = |name: &str| {
            self.gres.iter().any(|(other, _)| other.split_once(':').is_some_and(|(of, _)| of == name))
        };
        self.gres.iter().filter(move |(name, count)| *count > 0 && !has_type(name))
    }

    pub fn gpus(&self) -> u64 {
        let gpus = self.specific_gres().filter(|(name, _)| name.split(':').next() == Some("gpu"));
        gpus.fold(0, |sum, (_, count)| sum.saturating_add(*count))
    }
}

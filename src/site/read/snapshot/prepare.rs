//! Makes the answers of a live cluster fit to keep: private, self-contained, or small.

use std::path::Path;

use indexmap::IndexMap;

use super::record::Output;
use super::{Seal, Snapshot, context, job_text, nodes, partitions};
use crate::site::SiteError;
use crate::site::read::conf::syntax::ConfReader;
use crate::site::read::pair::Pair;
use crate::site::read::text;
use crate::slurm::hostlist::HostList;

impl Seal {
    /// What `scontrol show job` printed with this seal before its times, without what only looks like a job.
    pub fn open(&self, text: String) -> String {
        job_text::unsealed(Output { folder: Path::new(""), name: Snapshot::JOBS, text: &text }, self)
            .unwrap_or(text)
    }
}

impl Snapshot {
    /// Leaves out commands, paths and comments, and the names of all jobs but this user's.
    pub fn redact_jobs(&mut self, uid: u32) {
        if let Some(text) =
            self.output(Path::new(""), Self::JOBS).map(|output| job_text::redacted(output, uid))
        {
            self.files.insert(Self::JOBS, text);
        }
    }

    /// Keeps only what sfit reads of the configuration, at a size that follows the classes of nodes and
    /// not their number.
    pub fn without_state(&self, folder: &Path) -> Result<Self, SiteError> {
        let has_nodes = self.output(folder, Self::NODES).is_some();
        let mut kept = Self::default();
        for output in self.files.keys().filter_map(|name| self.output(folder, name)) {
            let text = match output.name {
                Self::JOBS | Self::UNSETTLED | Self::SHARES => continue,
                Self::CONFIG => context::compacted_settings(output),
                Self::NODES => nodes::compacted(&nodes::read(output)?),
                Self::PARTITIONS if has_nodes => partitions::compacted(&partitions::read(output)?),
                Self::SBATCH_HELP => context::plugin_section(output.text).unwrap_or_default().to_owned(),
                _ => output.text.to_owned(),
            };
            kept.files.insert(output.name, text);
        }
        Ok(kept)
    }

    /// Notes the nodes whose totals differ in a later `scontrol show node`.
    pub fn note_unsettled(&mut self, folder: &Path, later: &str) -> Result<(), SiteError> {
        let Some(output) = self.output(folder, Self::NODES) else { return Ok(()) };
        let later = nodes::read(Output { text: later, ..output })?;
        let records = nodes::read(output)?;
        let same = |at: usize| {
            later
                .get(at)
                .is_some_and(|now| (&now.hosts, &now.totals) == (&records[at].hosts, &records[at].totals))
        };
        let changed = (0..records.len()).filter(|&at| !same(at)).flat_map(|at| records[at].hosts.runs());
        let changed: HostList = changed.cloned().collect();
        if !changed.is_empty() {
            let text = format!("{}\n", changed.unique());
            self.files.insert(Self::UNSETTLED, text);
        }
        Ok(())
    }

    /// Adds the gres.conf in `folder`, if it can be read, with what it includes and with alike nodes joined.
    pub fn add_gres_conf(&mut self, folder: &Path, cluster: Option<&str>) {
        let path = folder.join(Self::GRES_CONF);
        let Ok(content) = text::read(&path, text::MAX_CONF) else { return };
        let mut by_nodes: IndexMap<_, Vec<_>> = IndexMap::new();
        let read = ConfReader::new(folder, cluster).read(&path, &content, &mut |pairs, _| {
            let (nodes, rest): (Vec<&Pair>, Vec<_>) = pairs.iter().partition(|pair| pair.is("NodeName"));
            let words =
                rest.iter().map(|pair| format!("{}=\"{}\"", pair.key, pair.value.replace('#', "\\#")));
            let nodes = nodes.last().map(|pair| pair.hosts()).transpose()?.map(|hosts| hosts.to_string());
            by_nodes.entry(nodes).or_default().push(words.collect::<Vec<_>>().join(" "));
            Ok(())
        });
        let mut by_lines: IndexMap<_, Vec<_>> = IndexMap::new();
        for (nodes, lines) in by_nodes {
            by_lines.entry((nodes.is_some(), lines)).or_default().push(nodes.unwrap_or_default());
        }
        let mut text = String::new();
        for ((named, lines), nodes) in by_lines {
            let nodes = nodes.join(",");
            let nodes =
                HostList::parse(&nodes).map_or_else(|_| nodes.clone(), |hosts| hosts.unique().to_string());
            let start = if named { format!("NodeName={nodes} ") } else { String::new() };
            lines.iter().for_each(|line| text.extend([&start, line, "\n"]));
        }
        if read.is_ok() {
            self.files.insert(Self::GRES_CONF, text);
        }
    }
}

//! The cluster-wide keys of slurm.conf as they are written, for those who want more than their meaning.

use super::conf::syntax::ConfReader;
use super::text;
use crate::site::Site;

/// The keys that take the rest of their line.
const LINES: [&str; 5] = ["NodeName", "PartitionName", "NodeSet", "DownNodes", "FrontendName"];

#[derive(Debug, Clone)]
pub struct WrittenKey {
    pub key: String,
    pub value: String,
    /// Its file and line.
    pub place: String,
}

impl Site {
    /// Reads its slurm.conf again. Empty for a site that was not read from one.
    pub fn written_keys(&self) -> Vec<WrittenKey> {
        let mut keys = Vec::new();
        if let Some((folder, path)) = self.origin.folder.as_ref().zip(self.origin.conf_file.as_ref())
            && let Ok(content) = text::read(path, text::MAX_CONF)
        {
            let mut reader = ConfReader::new(folder, None);
            reader.skips = &LINES;
            // It was read without error a moment ago.
            let _ = reader.read(path, &content, &mut |pairs, place| {
                let own = pairs.iter().take_while(|pair| !LINES.iter().any(|key| pair.is(key)));
                keys.extend(own.map(|pair| WrittenKey {
                    key: pair.key.to_owned(),
                    value: pair.value.to_owned(),
                    place: format!("{}:{}", place.path.display(), place.line),
                }));
                Ok(())
            });
        }
        keys
    }
}

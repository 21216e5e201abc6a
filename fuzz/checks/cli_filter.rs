//! The options that a cli_filter.lua reads and sets. A line that starts with `-` is a word of the command, and any
//! other is `option=value` for the filter to set.

use std::sync::{Arc, LazyLock};

use super::{choice, submit};
use crate::job_submit::{Script, ScriptKind, ScriptOptions};
use crate::predict::Cluster;
use crate::request::{Command, Submission};
use crate::sandbox::LuaFile;
use crate::site::Site;
use crate::slurm::release::RELEASES;

const FILTER: &str = r#"
local function set(options, stage)
    for name, value in (os.getenv(stage) or ""):gmatch("([^=\n]*)=?([^\n]*)") do
        slurm.log_info("%s", tostring(options[name]))
        pcall(function() options[name] = value end)
    end
    slurm.json_cli_options(options)
    return slurm.SUCCESS
end
function slurm_cli_setup_defaults(options) return set(options, "DEFAULTS") end
function slurm_cli_pre_submit(options) return set(options, "EDITS") end
function slurm_cli_post_submit() return slurm.SUCCESS end
"#;

static CLUSTERS: LazyLock<Vec<Cluster>> = LazyLock::new(|| {
    let site = Arc::new(Site::open("demo".as_ref()).unwrap());
    let options = ScriptOptions { kind: ScriptKind::CliFilter, ..ScriptOptions::default() };
    let filter = Script { source: LuaFile::new("cli_filter.lua", FILTER.as_bytes()), options };
    let under = |version| Cluster::with_scripts(site.clone(), Some(version), None, Some(filter.clone()));
    RELEASES.iter().map(|release| under(release.version)).collect()
});

pub fn check(input: &[u8]) {
    let (choice, text) = choice(input);
    let text = String::from_utf8_lossy(text);
    let (words, edits): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with(['-', ':']));
    let submission = Submission {
        command: [Command::Sbatch, Command::Sbatch, Command::Salloc, Command::Srun][choice / 64],
        args: words.into_iter().map(String::from).collect(),
        env: vec![(["DEFAULTS", "EDITS"][choice % 2].into(), edits.join("\n"))],
        ..Submission::default()
    };
    submit(&CLUSTERS[choice % CLUSTERS.len()], submission);
}

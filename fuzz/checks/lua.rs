//! Lua source, which is tokenized, rewritten and compiled but never run; and searched, as `doctor` and `diff` do.

use crate::doctor::misuse;
use crate::explore::Values;
use crate::sandbox::{Coverage, LuaDialect, LuaFile, LuaVersion, Sandbox, SandboxSettings};
use crate::slurm::Release;

thread_local! {
    /// Lua 5.4 as it is, then under each kind of rewriting.
    static SANDBOXES: [Sandbox; 4] = [
        None,
        Some(LuaDialect::Certain(LuaVersion::V54)),
        Some(LuaDialect::Certain(LuaVersion::V51)),
        Some(LuaDialect::Assumed(LuaVersion::V51)),
    ]
    .map(sandbox);
}

pub fn check(text: &[u8]) {
    misuse::find(text, Release::newest());
    // As in `diff`, only a file that compiles is searched for values.
    if SANDBOXES.with(|sandboxes| compiles(sandboxes, text)) {
        let coverage = Coverage::default();
        let settings = SandboxSettings { coverage: Some(coverage.clone()), ..SandboxSettings::default() };
        Sandbox::new(&settings).unwrap().load(&LuaFile::new("fuzz.lua", text)).unwrap();
        Values::new(&[], &coverage);
    }
}

fn sandbox(dialect: Option<LuaDialect>) -> Sandbox {
    let sandbox = Sandbox::new(&SandboxSettings::default()).unwrap();
    dialect.into_iter().for_each(|dialect| sandbox.emulate(dialect).unwrap());
    sandbox
}

fn compiles(sandboxes: &[Sandbox; 4], text: &[u8]) -> bool {
    LuaVersion::needed_by(text);
    let source = LuaFile::new("fuzz.lua", text);
    let [plain, rewritten, ..] = sandboxes.each_ref().map(|sandbox| sandbox.load(&source).is_ok());
    assert_eq!(plain, rewritten, "rewriting changes what compiles");
    plain
}

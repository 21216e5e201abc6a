//! Lua source, which is tokenized, rewritten and compiled but never run.

use crate::sandbox::{LuaDialect, LuaFile, LuaVersion, Sandbox, SandboxSettings};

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
    SANDBOXES.with(|sandboxes| compile(sandboxes, text));
}

fn sandbox(dialect: Option<LuaDialect>) -> Sandbox {
    let sandbox = Sandbox::new(&SandboxSettings::default()).unwrap();
    dialect.into_iter().for_each(|dialect| sandbox.emulate(dialect).unwrap());
    sandbox
}

fn compile(sandboxes: &[Sandbox; 4], text: &[u8]) {
    LuaVersion::needed_by(text);
    let source = LuaFile::new("fuzz.lua", text);
    let [plain, rewritten, ..] = sandboxes.each_ref().map(|sandbox| sandbox.load(&source).is_ok());
    assert_eq!(plain, rewritten, "rewriting changes what compiles");
}

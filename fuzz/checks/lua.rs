//! Lua source, which is tokenized, rewritten and compiled but never run.

use crate::sandbox::{Dialect, LuaVersion, Sandbox, Settings, Source};

thread_local! {
    /// Lua 5.4 as it is, then under each kind of rewriting.
    static SANDBOXES: [Sandbox; 4] = [
        None,
        Some(Dialect::Certain(LuaVersion::V54)),
        Some(Dialect::Certain(LuaVersion::V51)),
        Some(Dialect::Assumed(LuaVersion::V51)),
    ]
    .map(sandbox);
}

pub fn check(text: &[u8]) {
    SANDBOXES.with(|sandboxes| compile(sandboxes, text));
}

fn sandbox(dialect: Option<Dialect>) -> Sandbox {
    let sandbox = Sandbox::new(&Settings::default()).unwrap();
    dialect.into_iter().for_each(|dialect| sandbox.emulate(dialect).unwrap());
    sandbox
}

fn compile(sandboxes: &[Sandbox; 4], text: &[u8]) {
    LuaVersion::needed_by(text);
    let source = Source::new("fuzz.lua", text);
    let [plain, rewritten, ..] = sandboxes.each_ref().map(|sandbox| sandbox.load(&source).is_ok());
    assert_eq!(plain, rewritten, "rewriting changes what compiles");
}

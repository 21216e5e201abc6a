//! Lua source, which is tokenized, rewritten and compiled but never run; and Lua patterns.

#![no_main]

use mlua::Function;
use sfit::sandbox::{Dialect, LuaVersion, Sandbox, Settings, Source};
use sfit_fuzz::choice;

const MATCH: &str = "return function(subject, pattern)
    pcall(string.find, subject, pattern, 2)
    pcall(string.gsub, subject, pattern, '')
end";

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

sfit_fuzz::target!(|input| {
    let (choice, text) = choice(input);
    SANDBOXES.with(|sandboxes| match choice % 2 {
        0 => compile(sandboxes, text),
        _ => search(&sandboxes[0], text),
    });
});

fn sandbox(dialect: Option<Dialect>) -> Sandbox {
    let sandbox = Sandbox::new(&Settings::default()).unwrap();
    dialect.into_iter().for_each(|dialect| sandbox.emulate(dialect).unwrap());
    sandbox
}

fn compile(sandboxes: &[Sandbox; 4], text: &[u8]) {
    LuaVersion::needed_by(text);
    let source = Source::new("fuzz.lua", text);
    let [plain, rewritten, ..] = sandboxes.each_ref().map(|sandbox| {
        // A call starts the sandbox's clock afresh.
        let _ = sandbox.call::<()>(&sandbox.load_own(b"").unwrap(), ());
        sandbox.load(&source).is_ok()
    });
    assert_eq!(plain, rewritten, "rewriting changes what compiles");
}

/// The first line is the pattern, and the rest the subject.
fn search(sandbox: &Sandbox, text: &[u8]) {
    let Some(end) = memchr::memchr(b'\n', text) else { return };
    // Short enough that few searches use up their second.
    let subject = &text[end + 1..text.len().min(end + 200)];
    let [subject, pattern] = [subject, &text[..end]].map(|text| sandbox.lua().create_string(text).unwrap());
    let search: Function =
        sandbox.call(&sandbox.load(&Source::new("match.lua", MATCH)).unwrap(), ()).unwrap();
    let _ = sandbox.call::<()>(&search, (subject, pattern));
}

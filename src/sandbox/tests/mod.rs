mod limits;
mod steadiness;

use std::fs;

use tempfile::TempDir;

use super::*;

fn run_in(sandbox: &Sandbox, code: &str) -> Result<String, LuaError> {
    sandbox.call(&sandbox.load(&LuaFile::new("script.lua", code))?, ())
}

fn run(settings: &SandboxSettings, code: &str) -> Result<String, LuaError> {
    run_in(&Sandbox::new(settings)?, code)
}

fn run_as(dialect: LuaDialect, code: &str) -> String {
    let sandbox = Sandbox::new(&stubs("commands = { no = { status = 1 } }")).unwrap();
    sandbox.emulate(dialect).unwrap();
    run_in(&sandbox, code).unwrap_or_else(|failure| failure.to_string())
}

fn stubs(entries: &str) -> SandboxSettings {
    SandboxSettings {
        stubs: vec![LuaFile::new("stubs.lua", format!("return {{ {entries} }}"))],
        ..SandboxSettings::default()
    }
}

/// A folder with `site/` and, beside that, `secret`.
fn site() -> (TempDir, SandboxSettings) {
    let root = TempDir::new().unwrap();
    let folder = root.path().join("site");
    fs::create_dir_all(folder.join("lib")).unwrap();
    fs::write(folder.join("lib/limits.lua"), "\u{feff}#!/usr/bin/lua\r\nreturn { most = '8' }").unwrap();
    fs::write(folder.join("users.txt"), "alice\nbob\n").unwrap();
    fs::write(root.path().join("secret"), "return 'secret'").unwrap();
    std::os::unix::fs::symlink("../secret", folder.join("link")).unwrap();
    (root, SandboxSettings { folder: Some(folder), ..SandboxSettings::default() })
}

#[test]
fn nothing_outside_is_touched_however_the_call_is_wrapped() {
    let (root, settings) = site();
    let (made, secret) = (root.path().join("site/made"), root.path().join("secret"));
    let calls = [
        format!("os.execute('touch {}')", made.display()),
        format!("io.popen('touch {}')", made.display()),
        format!("io.open({made:?}, 'w')"),
        format!("io.output({made:?})"),
        format!("os.remove({secret:?})"),
        format!("os.rename({secret:?}, {made:?})"),
        format!("io.open({secret:?})"),
        format!("io.lines({secret:?})"),
        format!("dofile({secret:?})"),
        "io.open('/etc/slurm/../secret')".into(),
        "io.open('/etc/slurm/link')".into(),
        "loadfile('../secret')".into(),
        "require('posix')".into(),
        "os.getenv('HOME')".into(),
    ];
    for call in &calls {
        for wrapped in ["f()", "pcall(f)", "xpcall(f, print)", "coroutine.resume(coroutine.create(f))"] {
            let failure =
                run(&settings, &format!("\nlocal function f() {call} end\n{wrapped} return ''")).unwrap_err();
            assert!(
                matches!(failure.fault, LuaFault::Outside { stub: Some(_), .. }),
                "{call} {wrapped}: {failure}"
            );
            assert_eq!(failure.place.unwrap().line, 2);
        }
    }
    assert!(secret.exists() && !made.exists());
}

#[test]
fn what_is_loaded_on_first_use_takes_nothing_from_the_scripts_globals() {
    let code = "local io, require = io, require
        for name in next, _G do _G[name] = name == '_G' and _G or name == 'next' and next or nil end
        return io.popen('id'):read() .. require('posix').pid";
    let settings = stubs("commands = { ['i*'] = 'a' }, modules = { posix = { pid = 7 } }");
    assert_eq!(run(&settings, code).unwrap(), "a7");
}

#[test]
fn the_suggested_stub_answers_the_call() {
    let code = r#"return io.popen('id -Gn "alice"'):read('*a')"#;
    let LuaFault::Outside { call, stub } = run(&SandboxSettings::default(), code).unwrap_err().fault else {
        panic!()
    };
    assert_eq!(call, r#"io.popen("id -Gn \"alice\"")"#);
    assert_eq!(run(&stubs(&stub.unwrap().to_string()), code).unwrap(), "its output");
}

#[test]
fn stubs_supply_commands_files_modules_variables_and_the_clock() {
    let settings = stubs(
        r#"commands = { ["id *"] = "users\n", ["id -u *"] = function(line) return line:match("%w+$") end },
           files = { ["/var/x"] = "1 2\nb", ["/var/gone"] = false, ["/var/log/*"] = "" },
           modules = { posix = { pid = "7" }, lfs = false }, env = { HOME = "/root" }, clock = "2026-01-31 14:05""#,
    );
    for (code, expected) in [
        ("io.popen('id -G bob'):read()", "users"),
        ("io.popen('id -u bob'):read()", "bob"),
        ("table.concat({ io.open('/var/x'):read('*n', 'n', 'l', '*a') }, ',')", "1,2,,b"),
        ("select(2, io.open('/var/gone'))", "/var/gone: No such file or directory"),
        ("tostring(io.open('/var/log/a', 'a'):write('x', 1):close())", "true"),
        ("require('posix').pid .. tostring((pcall(require, 'lfs')))", "7false"),
        ("os.getenv('HOME')", "/root"),
        ("os.date('%F %R')", "2026-01-31 14:05"),
    ] {
        assert_eq!(run(&settings, &format!("return {code}")).unwrap(), expected);
    }
}

#[test]
fn a_stubbed_module_names_what_it_lacks() {
    let fault =
        run(&stubs("modules = { posix = {} }"), "return require('posix').getpasswd(0)").unwrap_err().fault;
    let stub = r#"modules = { ["posix"] = { getpasswd = function() end } }"#;
    assert!(fault.to_string().contains("`posix.getpasswd`") && fault.advice().unwrap().contains(stub));
}

#[test]
fn a_faulty_stubs_file_is_named() {
    for (entries, expected) in [
        ("command = {}", "stubs.lua: `command` is not a kind of stub"),
        ("files = { '/x' }", "stubs.lua: `files` maps names to a string"),
        ("commands = { id = { out = '' } }", "stubs.lua: the command `id` can have"),
        ("clock = 'noon'", "stubs.lua: `clock` must be"),
        ("lua = 5.2", "stubs.lua: `5.2` is not one of"),
        ("\n= 1", "stubs.lua:2: unexpected symbol"),
    ] {
        let message = Sandbox::new(&stubs(entries)).unwrap_err().to_string();
        assert!(message.replacen("the stubs are at fault: ", "", 1).starts_with(expected), "{message}");
    }
}

#[test]
fn the_controllers_paths_lead_to_the_sites_folder() {
    let (_root, settings) = site();
    for (code, expected) in [
        ("return dofile('/etc/slurm/lib/limits.lua').most", "8"),
        ("return dofile('/opt/slurm/etc/lib/limits.lua').most", "8"),
        ("return require('lib.limits').most", "8"),
        ("package.path = '/etc/slurm/lib/?.lua;' .. package.path return require('limits').most", "8"),
        (
            "local all = '' for name in io.lines('/etc/slurm/users.txt') do all = all .. name end return all",
            "alicebob",
        ),
        ("return tostring((io.open('/etc/slurm/closed')))", "nil"),
    ] {
        assert_eq!(run(&settings, code).unwrap(), expected);
    }
}

#[test]
fn a_trusted_script_reaches_outside() {
    let (root, settings) = site();
    let code = format!("return io.popen('echo a'):read() .. dofile({:?})", root.path().join("secret"));
    assert_eq!(run(&SandboxSettings { trusted: true, ..settings }, &code).unwrap(), "asecret");
}

#[test]
fn compiled_code_and_the_debug_library_are_out_of_reach() {
    let code = "return tostring(load(string.dump(function() end)) or require('debug').getupvalue)";
    assert_eq!(run(&SandboxSettings::default(), code).unwrap(), "nil");
}

#[test]
fn output_goes_to_the_log() {
    let sandbox = Sandbox::new(&SandboxSettings::default()).unwrap();
    run_in(&sandbox, "print('a', nil) io.write('b\\n') io.stderr:write('c') return ''").unwrap();
    assert_eq!(sandbox.take_notes().log, ["a\tnil", "b", "c"]);
}

#[test]
fn each_version_turns_numbers_into_text_in_its_own_way() {
    for (code, old, new) in [
        ("'gpu:' .. 4 / 2 .. ',' .. 1.5", "gpu:2,1.5", "gpu:2.0,1.5"),
        ("tostring(2 ^ 3) .. table.concat({ 1.0, 'a' }, '..')", "81..a", "8.01.0..a"),
        ("('%s%% %d'):format(2.0, 3.0)", "2% 3", "2.0% 3"),
        (
            "string.format('%d', 2.5)",
            "2",
            "script.lua:1: bad argument #2 to 'format' (number has no integer representation)",
        ),
        (
            "string.format('%s', nil)",
            "script.lua:1: bad argument #2 to 'format' (string expected, got nil)",
            "nil",
        ),
        ("string.match(2001.0, '^%d+$') or 'none'", "2001", "none"),
        ("'' for word in ('a,b'):gmatch('[^,]*') do text = text .. word .. ';' end", "a;;b;;", "a;b;"),
        ("tostring((os.execute('no')))", "256", "nil"),
        (
            "'a' .. os.nothing .. 'b'",
            "script.lua:1: attempt to concatenate field 'nothing' (a nil value)",
            "script.lua:1: attempt to concatenate a nil value (field 'nothing')",
        ),
    ] {
        let code = format!("local text = {code} return text");
        assert_eq!(run_as(LuaDialect::Certain(LuaVersion::V51), &code), old);
        assert_eq!(run_as(LuaDialect::Certain(LuaVersion::V54), &code), new);
    }
}

#[test]
fn a_bad_argument_names_the_function_that_the_script_called() {
    for name in ["find", "match", "gmatch", "gsub", "len", "lower", "upper", "sub", "rep"] {
        assert_eq!(
            run_as(LuaDialect::Certain(LuaVersion::V51), &format!("string.{name}(nil, 1, 1)")),
            format!("script.lua:1: bad argument #1 to '{name}' (string expected, got nil)")
        );
    }
}

#[test]
fn idioms_of_either_version_work_unless_the_site_is_known_to_lack_them() {
    let old = r#"function os.count(...) return table.getn({ unpack(arg) }) end
        local f = loadstring('return x') setfenv(f, { x = os.count(1, 2) })
        return f() .. "\.""#;
    let new = "goto done ::done:: return 7 // 2 .. --[[ .. ]] [[..]]";
    assert_eq!(LuaVersion::needed_by(old.as_bytes()), Some(LuaVersion::V51));
    assert_eq!(LuaVersion::needed_by(new.as_bytes()), Some(LuaVersion::V54));
    assert_eq!(LuaVersion::needed_by(b"local unpack = table.unpack or unpack; unpack({}) -- a // b"), None);
    for version in [LuaVersion::V51, LuaVersion::V54] {
        assert_eq!(run_as(LuaDialect::Assumed(version), old), "2.");
        assert_eq!(run_as(LuaDialect::Assumed(version), new), "3..");
    }
    assert!(run_as(LuaDialect::Certain(LuaVersion::V54), old).contains("invalid escape"));
    assert_eq!(run_as(LuaDialect::Certain(LuaVersion::V51), new), "script.lua:1: Lua 5.1 has no `::`");
}

#[test]
fn coverage_counts_the_lines_that_have_code() {
    let coverage = Coverage::default();
    let sandbox =
        Sandbox::new(&SandboxSettings { coverage: Some(coverage.clone()), ..SandboxSettings::default() })
            .unwrap();
    sandbox.emulate(LuaDialect::Assumed(LuaVersion::V51)).unwrap();
    let code = "-- note\nlocal function f(x)\n  if x then\n    return 'a' .. x\n  else\n    return 1.5\n  end\nend\nreturn f(1)";
    run_in(&sandbox, code).unwrap();
    let lines = coverage.files().into_values().next().unwrap();
    assert_eq!(Vec::from_iter(lines), [(3, true), (4, true), (6, false), (9, true)]);
}

proptest::proptest! {
    #[test]
    fn rewriting_never_panics_or_moves_a_line(code in r#"([a.\[\]="'\\\n(),0-]|local |function |\.\.){0,30}"#) {
        let rewritten = rewrite::rewrite(code.as_bytes(), LuaDialect::Assumed(LuaVersion::V51)).unwrap();
        let lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
        assert_eq!(lines(&rewritten), lines(code.as_bytes()) + 1);
        LuaVersion::needed_by(code.as_bytes());
    }
}

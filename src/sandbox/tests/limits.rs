//! Every script ends near its limits.

use rustix::time::{ClockId, clock_gettime};

use super::*;

const SPIN: &str = "local function spin() while true do end end
    local endless = setmetatable({}, { __len = function() return 2 ^ 30 // 1 end })\n";

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// With a limit of no seconds, which is one tick.
fn assert_ends(code: &str) {
    let sandbox = Sandbox::new(&SandboxSettings { seconds: 0, ..SandboxSettings::default() }).unwrap();
    let started = cpu_seconds();
    let failure = run_in(&sandbox, &format!("{SPIN}{code}")).unwrap_err();
    assert_eq!(failure.fault, LuaFault::Time { seconds: 0 }, "{code}");
    assert!(matches!(failure.place.unwrap().line, 1..=3), "{code}");
    assert!(cpu_seconds() - started < 1.0 && sandbox.is_spent(), "{code}");
}

#[test]
fn a_loop_is_ended_whatever_catches_the_error() {
    for code in [
        "spin()",
        "while true do pcall(spin) end",
        "while true do xpcall(coroutine.wrap(spin), spin) end",
        "while true do xpcall(spin, function() while true do print() end end) end",
        "coroutine.wrap(function() while true do coroutine.resume(coroutine.create(spin)) end end)()",
        "setmetatable({}, { __gc = spin }) collectgarbage() spin()",
        "local x <close> = setmetatable({}, { __close = spin }) spin()",
        "local c = coroutine.create(function() local x <close> = setmetatable({}, { __close = spin }) \
         coroutine.yield() end) coroutine.resume(c) coroutine.close(c)",
        "local a, b = ('x'):rep(1e7), ('x'):rep(1e7) while a <= b do end",
        "while true do load('return 1') end",
    ] {
        assert_ends(code);
    }
}

#[test]
fn a_function_of_the_library_is_ended_too() {
    for code in [
        "pcall(string.find, ('a'):rep(60), ('a*'):rep(30) .. 'b')",
        "coroutine.wrap(function() for _ in ('a'):rep(60):gmatch(('a*'):rep(30) .. 'b') do end end)()",
        "string.find(('a'):rep(8e6), ('a'):rep(1e6) .. 'b', 1, true)",
        "local _ = ('a'):rep(1e6):gsub('b*', ('%0'):rep(1e6))",
        "local _ = (('a'):rep(22) .. 'c'):rep(1e4):gsub(('a*'):rep(5) .. 'c()%f[b]?', {}):find(('.-'):rep(9) .. 'b')",
        "table.insert(endless, 1, 0)",
        "table.move({}, 1, 1e15, 2)",
        "table.sort(endless, rawequal)",
        "string.rep('', 1e18)",
        "local x <close> = setmetatable({}, { __close = function() string.rep('', 1e18) end }) error()",
        "xpcall(error, function() string.rep('', 1e18) end)",
    ] {
        assert_ends(code);
    }
}

#[test]
fn a_script_has_its_whole_second_and_no_more() {
    for code in ["while true do end", "string.rep('', 1e18)"] {
        let started = cpu_seconds();
        assert_eq!(run(&SandboxSettings::default(), code).unwrap_err().fault, LuaFault::Time { seconds: 1 });
        assert!((0.9..1.5).contains(&(cpu_seconds() - started)), "{code}");
    }
}

#[test]
fn runaway_memory_and_exit_are_stopped() {
    let memory = LuaFault::Memory { mib: MEMORY_MIB };
    for (code, fault) in [
        ("local s = 'x' while true do s = s .. s end", &memory),
        ("while true do pcall(string.rep, 'x', 1e9) end", &memory),
        ("pcall(os.exit)", &LuaFault::Exit),
    ] {
        assert_eq!(&run(&SandboxSettings::default(), code).unwrap_err().fault, fault, "{code}");
    }
}

#[test]
fn a_small_table_cannot_become_endless_json() {
    let sandbox = Sandbox::new(&SandboxSettings::default()).unwrap();
    let code = "local t = { ('x'):rep(1e4) } for _ = 1, 14 do t = { t, t, t, t, t, t, t, t } end return t";
    let table = sandbox.call(&sandbox.load(&LuaFile::new("t.lua", code)).unwrap(), ()).unwrap();
    assert!(json::from_lua(&table).unwrap_err().to_string().contains("too large"));
}

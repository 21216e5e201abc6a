//! One request gets one answer, whatever came before it and in every state.

use super::*;

/// `loading` runs once in each state, and `call` is the body of the function that each request calls.
/// Returns the answer, and how often the script had to be loaded for six requests.
fn answer(loading: &str, call: &str) -> (String, usize) {
    let (mut answers, mut loads) = (Vec::new(), 0);
    while answers.len() < 6 {
        let sandbox = Sandbox::new(&SandboxSettings::default()).unwrap();
        run_in(&sandbox, &format!("{loading}\nfunction f() {call} end return ''")).unwrap();
        sandbox.keep_state(()).unwrap();
        loads += 1;
        for _ in 0..3 {
            if !sandbox.is_spent() {
                answers.push(run_in(&sandbox, "return tostring(f())").unwrap());
                sandbox.restore_state();
            }
        }
    }
    answers.dedup();
    assert_eq!(answers.len(), 1, "{call}: {answers:?}");
    (answers.remove(0), loads)
}

#[test]
fn variables_are_put_back() {
    for (loading, call) in [
        ("local n = 0", "n = n + 1 return n"),
        ("", "stray = (stray or 0) + 1 return stray"),
        ("local t = { gone = 1 }", "local was = t.gone t.gone, t[#t + 1] = nil, 1 return was * #t"),
        ("t = {} for i = 1, 2500 do t['u' .. i] = { 0 } end", "t.u7[1] = t.u7[1] + 1 return t.u7[1]"),
        ("", "string.n = (string.n or 0) + 1 return ('').n"),
        ("", "local floor = math.floor math.floor = nil math.floor = math.ceil return floor(1.5)"),
        ("", "os.n, io.n = (os.n or 0) + 1, (io.n or 0) + 1 return os.n * io.n"),
        ("local n = 0 function string.count() n = n + 1 return n end", "return ('x'):count()"),
        ("count = load('local n = 0 return function() n = n + 1 return n end')()", "return count()"),
        ("count = load('n = n + 1 return n', 'c', 't', { n = 0 })", "return count()"),
        ("t = { [{ 0 }] = true }", "local key = next(t) key[1] = key[1] + 1 return key[1]"),
    ] {
        assert_eq!(answer(loading, call), ("1".into(), 2), "{call}");
    }
}

#[test]
fn a_state_that_cannot_be_put_back_is_spent() {
    for (loading, call) in [
        ("t = {}", "local n = (t.n or 0) + 1 setmetatable(t, { __index = { n = n } }) return n"),
        ("", "local meta = getmetatable('') meta.n = (meta.n or 0) + 1 return meta.n"),
        ("count = coroutine.wrap(function() for n = 1, 9 do coroutine.yield(n) end end)", "return count()"),
        ("count = ('123456'):gmatch('.')", "return count()"),
    ] {
        assert_eq!(answer(loading, call), ("1".into(), 6), "{call}");
    }
}

#[test]
fn keys_come_in_one_order() {
    let table = "t = { 'a', 'b', [7.5] = 'd', [-1] = '0', [7] = 'c', z = 'g', x = 'e', y = 'f', \
                 [{ n = 2 }] = 'i', [{ n = 1 }] = 'h' } local all = ''";
    for walk in [
        "for _, v in pairs(t) do all = all .. v end",
        "for _, v in next, t do all = all .. v end",
        "for k, v in next, t do all, t[k] = all .. v, nil end",
        "while next(t) do local k, v = next(t) all, t[k] = all .. v, nil end",
    ] {
        assert_eq!(answer(table, &format!("{walk} return all")).0, "0abcdefghi", "{walk}");
    }
}

#[test]
fn nothing_shows_an_address_a_clock_or_chance() {
    for call in [
        "return tostring({}) .. tostring(kept) .. tostring(print) .. tostring(io.stdout)",
        "return ('%s %p %5s %p'):format({}, kept, f, 'text')",
        "return os.clock() .. os.clock()",
        "local _ = ('x'):rep(1e5) return collectgarbage('count')",
        "math.randomseed(os.time()) return math.random(1e9)",
    ] {
        answer("kept = {} name = tostring(kept)", call);
    }
    let same = "return tostring(kept) == name and tostring({}) ~= name and ('%d%%%s'):format(1, kept) == '1%' .. name";
    assert_eq!(answer("kept = {} name = tostring(kept)", same).0, "true");
}

//! Goes on after a panic, so that a shallow fault does not hide those behind it.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::{env, fs, panic};

/// Defines a target from a function of the input's bytes.
#[macro_export]
macro_rules! target {
    ($check:expr) => {
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $crate::carry_on($check, input));
    };
}

/// The place and the message of the last panic.
static LAST: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

/// Runs a check. If FINDINGS names a folder, the shortest input for each place that panics is kept there.
pub fn carry_on(check: fn(&[u8]), input: &[u8]) {
    static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let folder = env::var_os("FINDINGS")?;
        // libFuzzer's own hook would end the process.
        panic::set_hook(Box::new(note));
        Some(folder.into())
    });
    let Some(folder) = &*FOLDER else { return check(input) };
    if panic::catch_unwind(|| check(input)).is_err() {
        keep(folder, input);
    }
}

fn note(panic: &panic::PanicHookInfo<'_>) {
    let place = panic.location().map(|place| {
        format!(
            "{}-{}",
            place.file().rsplit("src/").next().unwrap_or_default().replace('/', "-"),
            place.line()
        )
    });
    *LAST.lock().unwrap() = (place.unwrap_or_default(), panic.to_string());
}

fn keep(folder: &Path, input: &[u8]) {
    let (place, message) = &*LAST.lock().unwrap();
    let path = folder.join(format!("panic-{place}"));
    if !fs::metadata(&path).is_ok_and(|kept| kept.len() <= input.len() as u64) {
        fs::write(&path, input).unwrap();
        fs::write(folder.join(format!("panic-{place}.txt")), message).unwrap();
    }
}

//! The project's own files. The library's tests use this too.

use std::path::Path;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Fails unless a generated file is current. `UPDATE_DOCS=1 cargo test` writes it anew.
pub fn assert_generated(path: &str, text: &str) {
    let file = root().join(path);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, text).unwrap();
    }
    assert!(
        std::fs::read_to_string(file).is_ok_and(|saved| saved == text),
        "{path} is stale; run `UPDATE_DOCS=1 cargo test`"
    );
}

//! Why sbatch would not take some bytes for a script at all.

use memchr::{memchr, memmem};

use crate::request::edit::splice::Splice;
use crate::request::read::script::{BYTE_ORDER_MARK, is_blank, lines};
use crate::request::{Correction, Fault, Located, TypedAt};

/// In the order that sbatch checks.
pub fn faults(script: &[u8]) -> Vec<Located<Fault>> {
    if script.iter().all(|&byte| is_blank(byte)) {
        return vec![Located::new(if script.is_empty() { Fault::EmptyScript } else { Fault::BlankScript })];
    }
    if script.starts_with(b"\xff\xfe") || script.starts_with(b"\xfe\xff") {
        return vec![Located::new(Fault::Utf16)];
    }
    let place = |at: usize, length: usize| {
        let start = memchr::memrchr(b'\n', &script[..at]).map_or(0, |feed| feed + 1);
        let line = memchr::memchr_iter(b'\n', &script[..at]).count() + 1;
        TypedAt::Script { line, column: at - start + 1, span: at..at + length }
    };
    let cure =
        |summary: &str, range, text: &str| Correction::new(summary, Splice::Script(range, text.into()));
    let mut faults = Vec::new();
    let body = script.strip_prefix(BYTE_ORDER_MARK).unwrap_or(script);
    let start = script.len() - body.len();
    if start > 0 {
        let fault = Located::at(Fault::ByteOrderMark, place(0, start));
        faults.push(fault.cured_by(cure("remove the byte-order mark", 0..start, "")));
    }
    if !body.starts_with(b"#!") {
        let blanks = body.len() - body.trim_ascii_start().len();
        let correction = if body[blanks..].starts_with(b"#!") {
            cure("remove the blanks before `#!`", start..start + blanks, "")
        } else {
            cure("start the script with `#!/bin/bash`", start..start, "#!/bin/bash\n")
        };
        let first = lines(script).next().map_or(0, |line| line.text.trim_ascii_end().len());
        faults.push(Located::at(Fault::NoInterpreter, place(start, first)).cured_by(correction));
    }
    if let Some(at) = memchr(0, script) {
        faults.push(Located::at(Fault::NulByte, place(at, 1)));
    }
    if memchr(b'\r', script).is_some()
        && let Some(at) = memmem::find(script, b"\r\n")
    {
        let correction = Correction::new("use Unix line breaks", Splice::UnixLineBreaks);
        faults.push(Located::at(Fault::DosLineBreaks, place(at, 1)).cured_by(correction));
    }
    faults
}

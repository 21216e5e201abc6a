//! JSON, one value a line.

use std::io::{self, Write};

use serde::Serialize;

use super::escape::is_control;

/// Adds a report, or any other answer, and a newline.
pub fn write_line(out: &mut Vec<u8>, value: &impl Serialize) -> io::Result<()> {
    let start = out.len();
    serde_json::to_writer(&mut *out, value)?;
    // Without an early exit, this checks many bytes at a time.
    if !out[start..].iter().fold(true, |plain, byte| plain & (b' '..=b'~').contains(byte)) {
        let line = out.split_off(start);
        for c in String::from_utf8_lossy(&line).chars() {
            match c {
                // An `id` is echoed as it came, which may have been over several lines.
                '\n' | '\r' | '\t' => {}
                // JSON lets DEL and the C1 controls through raw, and terminals act on those too.
                c if is_control(c) => write!(out, "\\u{:04x}", u32::from(c))?,
                c => write!(out, "{c}")?,
            }
        }
    }
    out.write_all(b"\n")
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::*;

    #[test]
    fn is_one_line_with_no_raw_control_character() {
        let id = RawValue::from_string("[1,\n2]".into()).unwrap();
        let mut out = Vec::new();
        write_line(&mut out, &(id, "é\x1b\x7f\u{9b}")).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), "[[1,2],\"é\\u001b\\u007f\\u009b\"]\n");
    }
}

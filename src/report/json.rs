//! JSON, one value a line.

use std::io::{self, Write};

use serde::{Serialize, Serializer, ser};
use serde_json::value::RawValue;

use super::escape::is_control;

/// Adds a report, or any other answer, and a newline.
pub fn write_line(out: &mut Vec<u8>, value: &impl Serialize) -> io::Result<()> {
    let start = out.len();
    sonic_rs::to_writer(&mut *out, value)?;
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

/// Writes a request's `id` just as it came.
pub(super) fn echo<S: Serializer>(id: &Option<Box<RawValue>>, serializer: S) -> Result<S::Ok, S::Error> {
    let text = id.as_deref().map_or("null", RawValue::get);
    if let Ok(number) = text.parse() {
        return serializer.serialize_u64(number);
    }
    sonic_rs::from_str::<sonic_rs::LazyValue>(text).map_err(ser::Error::custom)?.serialize(serializer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Invalid;

    #[test]
    fn is_one_line_with_no_raw_control_character() {
        let id = RawValue::from_string("[1,\n2]".into()).unwrap();
        let mut out = Vec::new();
        write_line(&mut out, &Invalid { id: Some(id), line: 1, invalid: "é\x1b\x7f\u{9b}".into() }).unwrap();
        assert_eq!(
            String::from_utf8(out).unwrap(),
            "{\"id\":[1,2],\"line\":1,\"invalid\":\"é\\u001b\\u007f\\u009b\"}\n"
        );
    }
}

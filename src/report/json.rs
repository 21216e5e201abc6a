//! JSON, one value a line.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::escape::is_control;

/// Writes a report, or any other answer, and a newline.
pub fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut *out, OneSafeLine))?;
    out.write_all(b"\n")
}

/// JSON lets DEL and the C1 controls through raw, and terminals act on those too.
struct OneSafeLine;

impl Formatter for OneSafeLine {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        if text.bytes().fold(true, |plain, byte| plain & (byte < 0x7f)) {
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|c| match is_control(c) {
            true => write!(out, "\\u{:04x}", u32::from(c)),
            false => write!(out, "{c}"),
        })
    }

    /// An `id` is echoed as it came, which may have been over several lines.
    fn write_raw_fragment<W: ?Sized + Write>(&mut self, out: &mut W, json: &str) -> io::Result<()> {
        json.split(['\n', '\r', '\t']).try_for_each(|part| self.write_string_fragment(out, part))
    }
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

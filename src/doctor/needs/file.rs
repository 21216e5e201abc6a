//! Writes stubs as a stubs file.

use super::MissingStubs;
use crate::report::escape::visible;
use crate::sandbox::{LuaPlace, StubNeed, quoted};
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter, Write};

pub(super) fn at(place: Option<&LuaPlace>) -> String {
    let name = |place: &LuaPlace| Some(format!(", at {}:{}", place.file.file_name()?.display(), place.line));
    place.and_then(name).unwrap_or_default()
}

/// `return { ... }`, given each need with its value and a comment.
pub(super) fn table<'n>(entries: impl Iterator<Item = (&'n StubNeed, &'n str, String)>) -> String {
    let mut sections: BTreeMap<&str, BTreeMap<&str, String>> = BTreeMap::new();
    for (need, value, comment) in entries {
        let lines = sections.entry(&need.section).or_default().entry(&need.key).or_default();
        _ = match &need.member {
            Some(member) => writeln!(lines, "      [{}] = {value},{comment}", quoted(member)),
            None if need.section == "modules" => Ok(()),
            None => writeln!(lines, "    [{}] = {value},{comment}", quoted(&need.key)),
        };
    }
    let mut text = String::from("return {\n");
    for (section, entries) in sections {
        _ = writeln!(text, "  {section} = {{");
        for (key, lines) in entries {
            text += &if section == "modules" {
                format!("    [{}] = {{\n{lines}    }},\n", quoted(key))
            } else {
                lines
            };
        }
        text += "  },\n";
    }
    text + "}\n"
}

/// The stubs file. `TODO` is nil, so an entry that nobody has filled in answers nothing.
impl Display for MissingStubs {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "-- What the controller's machine would answer. Replace each TODO. A `*` stands for any text."
        )?;
        self.remarks.iter().try_for_each(|remark| writeln!(f, "-- {}", visible(remark)))?;
        f.write_str(&table(self.entries().map(|(need, place)| {
            let (value, wanted) = match (need.section.as_str(), need.example.as_str()) {
                ("files", "\"\"") => ("\"\"", "the script writes to it"),
                ("commands", _) => ("TODO", "what it prints, or { status = 1 } if it fails"),
                ("files", _) => ("TODO", "what it holds, or false if there is no such file"),
                ("modules", _) => ("TODO", "a function or a value"),
                _ => ("TODO", "its value, or false if it is not set"),
            };
            (need, value, format!(" -- {wanted}{}", visible(&at(place.as_ref()))))
        })))
    }
}

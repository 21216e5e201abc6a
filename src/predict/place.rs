//! Quotes the place where something was typed.

use crate::report::escape::command_line;
use crate::report::{Place, Source};
use crate::request::{self, Request};

/// A place in a request, with the text that is there.
pub fn locate(request: &Request, place: &request::TypedAt) -> Option<Place> {
    let submission = request.submission();
    let whole = |source, text: String| Place { source, span: 0..text.len(), text };
    Some(match place {
        request::TypedAt::Arguments(words) => {
            whole(Source::Args { index: words.start }, command_line(submission.args.get(words.clone())?))
        }
        request::TypedAt::Variable(name) => {
            let (_, value) = submission.env.iter().rfind(|(known, _)| known == name)?;
            whole(Source::Env { variable: name.clone() }, format!("{name}={value}"))
        }
        request::TypedAt::Field(key) => whole(Source::Body { key }, (*key).to_owned()),
        request::TypedAt::Script { line, column, span } => {
            let script = request.script()?;
            let (before, rest) = script.split_at_checked(span.start)?;
            let before = &before[memchr::memrchr(b'\n', before).map_or(0, |end| end + 1)..];
            let rest = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
            let (meant, after) = rest.split_at(span.len().min(rest.len()));
            let [before, meant, after] = [before, meant, after].map(String::from_utf8_lossy);
            Place {
                source: Source::Script { line: *line, column: *column },
                span: before.len()..before.len() + meant.len(),
                text: [before, meant, after].concat(),
            }
        }
    })
}

//! One finding, with the text that it is about.

use std::fmt::Write;
use std::ops::Range;

use annotate_snippets::renderer::DEFAULT_LINE_NUM_STYLE as MARGIN;
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anstyle::Style;

use super::{ASIDE, BOLD, Text, table};
use crate::report::escape::visible;
use crate::report::{Diagnostic, Place, Source};

pub(super) fn render(title: &str, style: Style, diagnostic: &Diagnostic, page: Text<'_>) -> String {
    let component = diagnostic.component.map(|index| format!("component {index}: ")).unwrap_or_default();
    let mut text =
        format!("{style}{title}:{style:#} {BOLD}{component}{}{BOLD:#}\n", visible(&diagnostic.message));
    if let Some(place) = &diagnostic.place {
        text += &excerpt(place, diagnostic.label.as_deref(), style, page.script);
    } else if let Some(script) = page.script.filter(|_| page.names_script) {
        let _ = writeln!(text, " --> {}", visible(script));
    }
    if !diagnostic.nodes.is_empty() {
        text += "\n";
        text += &table::render(&diagnostic.nodes);
    }
    if let Some(help) = &diagnostic.help {
        let gap = if diagnostic.nodes.is_empty() { "" } else { "\n" };
        let _ = writeln!(text, "{gap}  {ASIDE}help:{ASIDE:#} {}", visible(help));
    }
    text
}

fn excerpt(place: &Place, label: Option<&str>, style: Style, script: Option<&str>) -> String {
    let (text, span) = shown(place);
    let (name, line) = match &place.source {
        Source::Args { .. } => ("command line", None),
        Source::Env { .. } => ("environment", None),
        Source::Body { .. } => ("job", None),
        Source::Script { line, .. } => (script.unwrap_or("script"), Some(*line)),
        Source::File { file, line } => (file.as_str(), Some(*line)),
    };
    if text.is_empty() {
        return format!(" --> {}:{}\n", visible(name), line.unwrap_or(1));
    }
    let snippet =
        Snippet::source(text).annotation(AnnotationKind::Primary.span(span).label(label.map(visible)));
    let (heading, snippet) = match line {
        Some(line) => (String::new(), snippet.path(visible(name)).line_start(line)),
        None => (format!("{MARGIN}-->{MARGIN:#} {name}\n"), snippet.line_numbering(false)),
    };
    let text = heading
        + &Renderer::styled().error(style).render(&[Group::with_level(Level::ERROR).element(snippet)]);
    // Without a line number the margin is a column narrower.
    text.lines().map(|row| format!("{}{row}\n", if line.is_none() { " " } else { "" })).collect()
}

/// The place's text made safe to print, and where its span has moved to.
fn shown(place: &Place) -> (String, Range<usize>) {
    let Place { text, span, .. } = place;
    let parts = (|| Some([text.get(..span.start)?, text.get(span.clone())?, text.get(span.end..)?]))();
    let [before, meant, after] =
        parts.unwrap_or(["", text, ""]).map(|part| visible(&part.replace('\t', " ")).into_owned());
    (format!("{before}{meant}{after}"), before.len()..before.len() + meant.len())
}

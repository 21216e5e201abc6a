//! From a word as it was written to the words that a command gets.

use compact_str::ToCompactString;

use super::Shell;
use super::conditions::matches;
use super::tokens::nested_length;
use super::variables::{ANY, Content, ShellText, WORDS, is_empty, is_known, is_mark};

const MOST_BYTES: usize = 1 << 16;
/// Of the numbers that `{1..9}` or `seq` counts.
const MOST_COUNTED: i64 = 1000;

/// The words so far.
#[derive(Default)]
struct Fields {
    done: Vec<ShellText>,
    current: ShellText,
    /// There is a current word, even if it is empty.
    is_begun: bool,
    /// Whether blanks and patterns outside quotes act. They do not in an assignment.
    splits: bool,
    /// `*` and `?` are escaped where they are quoted.
    is_pattern: bool,
}

impl Fields {
    fn push(&mut self, text: &str) {
        self.is_begun = true;
        if self.current.len() + text.len() > MOST_BYTES {
            self.current = WORDS.into();
        } else {
            self.current.push_str(text);
        }
    }

    fn quoted(&mut self, text: &str) {
        if self.is_pattern {
            self.push(&text.replace('*', "\\*").replace('?', "\\?"))
        } else {
            self.push(text)
        }
    }

    fn end_word(&mut self) {
        if std::mem::take(&mut self.is_begun) {
            self.done.push(std::mem::take(&mut self.current));
        }
    }
}

pub fn name_length(text: &str) -> usize {
    text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}

pub fn count(first: i64, step: i64, last: i64) -> Option<impl Iterator<Item = i64>> {
    let rounds = last.checked_sub(first)?.checked_div(step).filter(|&rounds| rounds < MOST_COUNTED)?;
    let is_backwards = last != first && (last < first) != (step < 0);
    Some((0..=if is_backwards { -1 } else { rounds }).map(move |round| first + round * step))
}

/// What is inside the bracket or quotation that the text starts with, and what follows it.
fn nested(text: &str) -> (&str, &str) {
    let length = nested_length(text.as_bytes());
    (text.get(1..length.saturating_sub(1)).unwrap_or(ANY), text.get(length..).unwrap_or_default())
}

/// `a{1..3}` or `{a,b}c`. `None` for any other use of braces.
fn braces(word: &str) -> Option<Vec<ShellText>> {
    let (before, rest) = word.split_once('{')?;
    let (list, after) =
        rest.split_once('}').filter(|_| !word.contains(['$', '"', '\'', '\\', '`', '*', '?']))?;
    let number = |text: &str| text.parse().ok().filter(|_| text == "0" || !text.starts_with('0'));
    let items: Vec<ShellText> = match list.split_once("..") {
        _ if rest.contains('{') => return None,
        Some((first, last)) => {
            let (first, last) = (number(first)?, number(last)?);
            count(first, if last < first { -1 } else { 1 }, last)?.map(|it| it.to_compact_string()).collect()
        }
        None => list.contains(',').then(|| list.split(',').map(ShellText::from).collect())?,
    };
    (word.len() < 256).then(|| items.iter().map(|item| [before, item, after].into_iter().collect()).collect())
}

impl Shell<'_> {
    pub fn words(&mut self, written: &[ShellText]) -> Vec<ShellText> {
        let mut fields =
            Fields { splits: true, done: Vec::with_capacity(written.len()), ..Fields::default() };
        for word in written {
            if !word.bytes().any(|byte| b"$\"'\\`*?{~".contains(&byte)) {
                fields.done.push(word.clone());
            } else if let Some(words) = braces(word) {
                self.spend(words.len() / 8);
                fields.done.extend(words);
            } else {
                self.expand(word, false, &mut fields);
                fields.end_word();
            }
            if self.fuel == 0 {
                return vec![WORDS.into()];
            }
        }
        fields.done
    }

    /// As the value of an assignment.
    pub fn text(&mut self, written: &str) -> ShellText {
        let mut fields = Fields::default();
        self.expand(written, false, &mut fields);
        fields.current
    }

    pub fn pattern(&mut self, written: &str) -> ShellText {
        let mut fields = Fields { is_pattern: true, ..Fields::default() };
        self.expand(written, false, &mut fields);
        fields.current
    }

    fn expand(&mut self, mut rest: &str, is_quoted: bool, fields: &mut Fields) {
        if !self.descend() {
            return fields.push(WORDS);
        }
        self.spend(rest.len() / 64);
        if !is_quoted && let Some(path) = rest.strip_prefix('~') {
            fields.push(ANY);
            rest = path;
        }
        while let Some(first) = rest.chars().next() {
            let after = &rest[first.len_utf8()..];
            rest = match first {
                '\\' => {
                    let (escaped, after) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
                    if is_quoted && !matches!(escaped, "$" | "`" | "\"" | "\\" | "\n") {
                        fields.push("\\");
                    }
                    if escaped != "\n" {
                        fields.quoted(escaped);
                    }
                    after
                }
                '\'' if !is_quoted => {
                    let (inside, after) = nested(rest);
                    fields.quoted(inside);
                    after
                }
                '"' => {
                    let (inside, after) = nested(rest);
                    fields.is_begun |= inside.is_empty();
                    self.expand(inside, true, fields);
                    after
                }
                '`' => {
                    let (inside, after) = nested(rest);
                    let output = self.output(inside);
                    self.insert(&output, is_quoted, fields);
                    after
                }
                '$' => self.dollar(after, is_quoted, fields),
                '*' | '?' | '{' if fields.splits && !is_quoted && !after.starts_with('}') => {
                    fields.push(WORDS);
                    after
                }
                _ => {
                    let special = after.bytes().position(|byte| b"\\'\"`$*?{".contains(&byte));
                    let (plain, after) = rest.split_at(first.len_utf8() + special.unwrap_or(after.len()));
                    if is_quoted {
                        fields.quoted(plain)
                    } else {
                        self.split(plain, fields)
                    }
                    after
                }
            };
        }
        self.depth -= 1;
    }

    /// Expands what follows a `$`, and gives the rest.
    fn dollar<'w>(&mut self, rest: &'w str, is_quoted: bool, fields: &mut Fields) -> &'w str {
        let length = match rest.bytes().next() {
            Some(open @ (b'(' | b'[' | b'{')) => {
                let (inside, after) = nested(rest);
                let sum = inside.strip_prefix('(').and_then(|sum| sum.strip_suffix(')'));
                let text = match (open, sum) {
                    (b'{', _) => {
                        self.parameter(inside, is_quoted, fields)
                            .unwrap_or_else(|| self.insert(ANY, is_quoted, fields));
                        return after;
                    }
                    (b'(', None) => self.output(inside),
                    _ => {
                        self.calculate(sum.unwrap_or(inside)).map_or(ANY.into(), |it| it.to_compact_string())
                    }
                };
                self.insert(&text, is_quoted, fields);
                return after;
            }
            Some(b'\'') if !is_quoted => {
                let (inside, after) = nested(rest);
                let text = inside.replace("\\n", "\n").replace("\\t", "\t");
                fields.quoted(if text.contains('\\') { ANY } else { &text });
                return after;
            }
            Some(b'0'..=b'9' | b'#' | b'@' | b'*' | b'?' | b'!' | b'$' | b'-') => 1,
            _ => name_length(rest),
        };
        if length == 0 {
            fields.push("$");
        } else if self.parameter(&rest[..length], is_quoted, fields).is_none() {
            self.insert(ANY, is_quoted, fields);
        }
        &rest[length..]
    }

    /// What is inside `${…}`. `None` if its value is not known.
    fn parameter(&mut self, text: &str, is_quoted: bool, fields: &mut Fields) -> Option<()> {
        let (counts, text) = match text {
            "#" => (true, "@"),
            _ => text.strip_prefix('#').map_or((false, text), |text| (true, text)),
        };
        let (name, rest) = text.split_at(if text.starts_with(['@', '*']) { 1 } else { name_length(text) });
        let (index, operation) = if rest.starts_with('[') { nested(rest) } else { ("", rest) };
        let all = [name, index].into_iter().find(|it| matches!(*it, "@" | "*"));
        let content = match (name.parse::<i64>(), all) {
            _ if name.is_empty() || name == "0" => return None,
            (Ok(position), _) => element(self.get("@"), position - 1)?,
            (_, Some(_)) => self.get(if name == "*" { "@" } else { name }),
            _ if index.is_empty() => element(self.get(name), 0)?,
            _ if self.is_zsh => return None,
            _ => element(self.get(name), self.calculate(index)?)?,
        };
        let items = match &content {
            Content::Text(text) if all.is_some() && !is_known(text) => {
                fields.push(WORDS);
                return Some(());
            }
            Content::Text(text) => std::slice::from_ref(text),
            Content::List(items) => items,
            _ => &[],
        };
        let sign = operation.strip_prefix(':').unwrap_or(operation);
        if let Some((sign @ ("-" | "=" | "+" | "?"), word)) = sign.split_at_checked(1) {
            let lacks = match items {
                [only] if operation.starts_with(':') || is_empty(only).is_none() => is_empty(only)?,
                _ => items.is_empty(),
            };
            match (sign, lacks) {
                ("-", true) | ("+", false) => {
                    fields.is_begun |= is_quoted;
                    self.expand(word, is_quoted, fields);
                    return Some(());
                }
                ("=", true) => {
                    let text = self.text(word);
                    self.insert(&text, is_quoted, fields);
                    self.set(name, Content::Text(text));
                    return Some(());
                }
                ("+", true) => {
                    self.insert("", is_quoted, fields);
                    return Some(());
                }
                ("?", true) => return None,
                _ => {}
            }
        } else if content == Content::Absent {
            // No array comes from the environment, so one that the script has not set is empty.
            return all
                .filter(|_| !counts)
                .map(|_| fields.done.extend(matches!(name, "@" | "*").then(|| WORDS.into())));
        } else if counts {
            let length =
                if all.is_some() { items.len() } else { items.first().map_or(0, |it| it.chars().count()) };
            let is_sure =
                items.iter().all(|it| if all.is_some() { !it.contains(WORDS) } else { is_known(it) });
            return is_sure.then(|| fields.push(&length.to_compact_string()));
        } else if !operation.is_empty() {
            let [only] = items else { return None };
            let trimmed = self.trim(only, operation).filter(|_| all.is_none())?;
            self.insert(trimmed, is_quoted, fields);
            return Some(());
        } else if content == Content::Unset && name.starts_with("SLURM_") {
            self.unset_read.get_or_insert_with(|| name.into());
        }
        fields.is_begun |= is_quoted && all != Some("@");
        for (at, item) in items.iter().enumerate() {
            match at {
                0 => {}
                _ if fields.splits && (all == Some("@") || !is_quoted) => fields.end_word(),
                _ => fields.push(" "),
            }
            self.insert(item, is_quoted, fields);
        }
        Some(())
    }

    /// `${name%%pattern}` and its three relatives.
    fn trim<'t>(&mut self, text: &'t str, operation: &str) -> Option<&'t str> {
        let sign = ["%%", "##", "%", "#"].into_iter().find(|sign| operation.starts_with(sign))?;
        let (pattern, from_end) = (self.pattern(&operation[sign.len()..]), sign.starts_with('%'));
        if !is_known(text) || text.len() > 256 {
            return None;
        }
        self.spend(text.len());
        let mut cuts: Vec<_> = (0..=text.len()).filter_map(|at| text.split_at_checked(at)).collect();
        if from_end != (sign.len() == 2) {
            cuts.reverse();
        }
        for (start, end) in cuts {
            let (kept, cut) = if from_end { (start, end) } else { (end, start) };
            if matches(cut, &pattern)? {
                return Some(kept);
            }
        }
        Some(text)
    }

    /// The value of an expansion, which outside quotes falls into words.
    fn insert(&mut self, text: &str, is_quoted: bool, fields: &mut Fields) {
        self.spend(text.len() / 32);
        if is_quoted {
            return fields.quoted(text);
        } else if !fields.splits {
            return fields.push(text);
        }
        let separators = match self.variables.get("IFS").map(|it| &it.content) {
            None | Some(Content::Unset | Content::Absent) if !self.is_zsh => None,
            Some(Content::Text(separators)) if is_known(separators) => Some(separators.as_str()),
            _ if self.is_zsh => Some(""),
            _ => return fields.push(WORDS),
        };
        let is_odd = |it: char| separators.is_some_and(|odd| odd.contains(it) || it.is_ascii_whitespace());
        if text.contains(is_odd) {
            fields.push(WORDS);
        } else if text.contains(|it| is_mark(it) || it == '*' || it == '?') {
            self.split(&text.replace(['\0', '*', '?'], WORDS), fields);
        } else {
            self.split(text, fields);
        }
    }

    fn split(&self, text: &str, fields: &mut Fields) {
        if !fields.splits {
            return fields.push(text);
        }
        for (at, piece) in text.split([' ', '\t', '\n']).enumerate() {
            if at > 0 {
                fields.end_word();
            }
            if !piece.is_empty() {
                fields.push(piece);
            }
        }
    }
}

pub fn element(content: Content, index: i64) -> Option<Content> {
    Some(match content {
        Content::List(items) => {
            let index = usize::try_from(index).ok()?;
            if items.iter().take(index.saturating_add(1)).any(|item| item.contains(WORDS)) {
                return None;
            }
            items.get(index).cloned().map_or(Content::Unset, Content::Text)
        }
        Content::Text(_) if index != 0 => return None,
        content => content,
    })
}

//! Takes the strings and numbers of a Lua file as values for the fields that it reads.

use std::collections::{BTreeMap, BTreeSet};

use super::knob::{self, Goes, KNOBS, KnobSetting, KnobUnit};
use crate::sandbox::tokens::{Kind, LuaToken, text_at, tokens};

/// Slurm's sentinels begin here, or are among these.
const LARGEST: u64 = 1 << 31;
const SENTINELS: [u64; 2] = [0xfffe, 0xffff];
const LONGEST_TEXT: usize = 40;
/// Of each kind, for one name or line. A list of a thousand users says no more than its first few.
const MOST_VALUES: usize = 48;
/// Of those that are paired with each other.
const MOST_WORDS: usize = 12;

/// What some tokens mention, themselves or through the variables that they name.
#[derive(Debug, Clone, Default)]
pub(super) struct Mentions {
    pub knobs: BTreeSet<usize>,
    /// Whether they read the job that an update is for.
    pub of_queued: bool,
    numbers: BTreeSet<u64>,
    texts: BTreeSet<String>,
    /// Strings that seem to name a field, and may yet name a partition.
    field_names: BTreeSet<String>,
}

/// Those of each line.
pub(super) fn by_line(source: &[u8]) -> Vec<Mentions> {
    let tokens = tokens(source);
    let breaks = |at: usize| {
        tokens.get(at + 1).is_none_or(|next| source[tokens[at].start..next.start].contains(&b'\n'))
    };
    let mut variables: BTreeMap<&[u8], Mentions> = BTreeMap::new();
    let modify = tokens.windows(5).filter(|it| it[0].text == b"slurm_job_modify" && it[3].text == b",");
    for name in modify.map(|it| it[4].text).chain([&b"job_rec"[..], b"before"]) {
        variables.entry(name).or_default().of_queued = true;
    }
    for at in (0..tokens.len()).filter(|&at| matches!(tokens[at].text, b"=" | b"in")) {
        // The value runs to the end of its line, or of the brackets that it opens there.
        let mut depth = 0;
        let is_last = |&end: &usize| {
            depth += i32::from(matches!(tokens[end].text, b"{" | b"("))
                - i32::from(matches!(tokens[end].text, b"}" | b")"));
            depth < 0
                || depth == 0 && (breaks(end) || matches!(text_at(&tokens, end + 1), b"," | b";" | b"end"))
        };
        let end = (at + 1..tokens.len()).find(is_last).unwrap_or(at);
        let value = mentions(&tokens, at + 1..end + 1, &variables);
        let names = tokens[..at].rchunks(2).take(4).scan(true, |goes_on, pair| {
            std::mem::replace(goes_on, pair[0].text == b",").then(|| pair.last())?
        });
        for name in
            names.filter(|name| name.kind == Kind::Name && text_at(&tokens, at.wrapping_sub(2)) != b".")
        {
            variables.entry(name.text).or_default().add(&value);
        }
    }
    let ends: Vec<_> =
        (0..tokens.len()).filter(|&at| breaks(at) && !continues(&tokens, at)).map(|at| at + 1).collect();
    let starts = [0].into_iter().chain(ends.iter().copied());
    starts.zip(&ends).map(|(start, &end)| mentions(&tokens, start..end, &variables)).collect()
}

/// Whether a condition goes on past the line break after this token.
fn continues(tokens: &[LuaToken], at: usize) -> bool {
    [at, at + 1].iter().any(|&at| matches!(text_at(tokens, at), b"and" | b"or"))
}

fn mentions(
    tokens: &[LuaToken],
    range: std::ops::Range<usize>,
    variables: &BTreeMap<&[u8], Mentions>,
) -> Mentions {
    let (mut found, mut product) = (Mentions::default(), 1);
    for at in range {
        let (token, before) = (tokens[at], text_at(tokens, at.wrapping_sub(1)));
        let text = String::from_utf8_lossy(token.text);
        match token.kind {
            Kind::Number => {
                let number = text.parse::<f64>().map_or(0, |number| number as u64);
                // As in `7 * 24 * 60`.
                product = if before == b"*" { number.saturating_mul(product) } else { number };
                if text_at(tokens, at + 1) != b"*"
                    || tokens.get(at + 2).is_none_or(|next| next.kind != Kind::Number)
                {
                    found.numbers.insert(std::mem::replace(&mut product, 1));
                }
            }
            Kind::Quoted => {
                let inner = text.get(1..text.len().saturating_sub(1)).unwrap_or_default();
                found.knobs.extend(knob::read_as(inner));
                found.numbers.extend(inner.parse::<u64>());
                let is_compared =
                    [before, text_at(tokens, at + 1)].iter().any(|it| matches!(*it, b"==" | b"~="));
                let is_field = !is_compared && knob::read_as(inner).next().is_some();
                if is_field { &mut found.field_names } else { &mut found.texts }.extend(sample(inner));
            }
            Kind::Name => {
                found.knobs.extend(knob::read_as(&text).filter(|_| before == b"." || text.ends_with("uid")));
                if matches!(before, b"{" | b",") && text_at(tokens, at + 1) == b"=" {
                    found.texts.insert(text.into_owned());
                }
                variables.get(token.text).into_iter().for_each(|known| found.add(known));
            }
            Kind::LongString | Kind::Symbol => {}
        }
    }
    found
}

/// A text that is equal to this one, or that it matches as a pattern. `None` for a sentence.
fn sample(text: &str) -> Option<String> {
    if text.is_empty() || text.len() > LONGEST_TEXT || text.contains([' ', '\\']) {
        return None;
    } else if !text.contains(['%', '^', '$', '[', '(', '*', '+']) {
        return Some(text.to_owned());
    }
    let (mut sample, mut letters) = (String::new(), text.chars());
    while let Some(letter) = letters.next() {
        sample.extend(match letter {
            '%' => letters.next().map(|class| match class {
                'd' | 'x' => '1',
                'u' => 'A',
                _ if class.is_ascii_alphabetic() => 'a',
                _ => class,
            }),
            '[' => match letters.by_ref().take_while(|&it| it != ']').collect::<Vec<_>>()[..] {
                ['%', 'd', ..] => Some('1'),
                ['^' | '%', ..] => Some('a'),
                ref set => set.first().copied(),
            },
            '.' => Some('a'),
            '^' | '$' | '(' | ')' | '*' | '+' | '?' | '-' => None,
            _ => Some(letter),
        });
    }
    Some(sample).filter(|sample| !sample.is_empty())
}

impl Mentions {
    pub fn add(&mut self, other: &Self) {
        self.knobs.extend(&other.knobs);
        self.of_queued |= other.of_queued;
        self.numbers.extend(other.numbers.iter().take(MOST_VALUES));
        self.texts.extend(other.texts.iter().take(MOST_VALUES).cloned());
        self.field_names.extend(other.field_names.iter().take(MOST_VALUES).cloned());
    }

    /// For a script that reads `name=value` out of a text. The name may be one of its own, or that of a field.
    fn assignments(&self) -> Vec<String> {
        if !self.texts.iter().any(|text| text.split_once('=').is_some_and(|(name, _)| !name.is_empty())) {
            return Vec::new();
        }
        let words = || self.texts.iter().map(String::as_str).filter(|it| !it.contains('=')).take(MOST_WORDS);
        let values = || words().chain(["1", "2.5", "NO_VAL"]);
        let names = words().chain(["account", "time_limit"]);
        names.flat_map(|name| values().map(move |value| format!("{name}={value}"))).collect()
    }

    /// The knob at and beside each number, or at each text. `widely` adds what a script may have converted, such as
    /// hours and GiB, and texts that only begin or end as it has them.
    pub fn settings(&self, at: usize, widely: bool) -> BTreeSet<KnobSetting> {
        let knob = &KNOBS[at];
        let factors: &[u64] = match knob.unit {
            _ if !widely => &[1],
            KnobUnit::Minutes => &[1, 60, 1440],
            KnobUnit::Mib => &[1, 1024],
            _ => &[1, 2, 4],
        };
        let numbers = self.numbers.iter().filter(|number| **number < LARGEST && !SENTINELS.contains(number));
        let numbers = numbers.flat_map(|number| factors.iter().map(move |factor| number * factor));
        let numbers = numbers
            .flat_map(|number| [number.saturating_sub(1), number, number + 1])
            .map(|it| it.to_string());
        let texts = self.texts.iter().chain(self.field_names.iter().filter(|_| knob.slot == "partition"));
        let values: Vec<String> = match (knob.unit, knob.goes) {
            (KnobUnit::Flag, _) => vec![String::new()],
            (_, Goes::Command) => Vec::new(),
            (KnobUnit::Text, _) if widely => texts
                .flat_map(|it| [it.clone(), format!("{it}x"), format!("x{it}")])
                .chain(self.assignments())
                .collect(),
            (KnobUnit::Text, _) => texts.cloned().chain(["x".to_owned()]).collect(),
            (KnobUnit::Gpus, _) => {
                let kinds = texts.map(|it| it.rsplit("gpu").next().unwrap_or_default().trim_matches(':'));
                let kinds =
                    kinds.filter(|kind| kind.starts_with(char::is_alphabetic) && !kind.contains([':', '/']));
                kinds.map(|kind| format!("{kind}:1")).chain(numbers).chain(["1".into(), "2".into()]).collect()
            }
            _ => numbers.chain(["1".into()]).collect(),
        };
        values.into_iter().map(|value| KnobSetting(at, value)).collect()
    }
}

//! The shell's arithmetic. `None` is a number that is not known.

use compact_str::ToCompactString;

use super::Shell;
use super::expand::{element, name_length};
use super::variables::{ANY, Content, is_mark};

/// By precedence, the loosest first.
const OPERATORS: [&[&str]; 8] = [
    &["||"],
    &["&&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
    &["**"],
];

/// The text is not an expression that is followed here.
struct BadArithmetic;

type Number = Result<Option<i64>, BadArithmetic>;

struct Sum<'s, 'a> {
    shell: &'s mut Shell<'a>,
    rest: &'s str,
    /// Some parts are not evaluated, so their assignments may not be made.
    has_choices: bool,
}

impl Shell<'_> {
    pub fn calculate(&mut self, written: &str) -> Option<i64> {
        let text = self.text(written);
        self.spend(text.len() / 8);
        let has_choices = text.contains(['?', '&', '|']);
        let mut sum = Sum { shell: self, rest: &text, has_choices };
        let mut number = sum.expression();
        while number.is_ok() && sum.eat(",") {
            number = sum.expression();
        }
        if let (Ok(number), "") = (number, sum.rest.trim()) {
            return number;
        }
        if ["=", "++", "--"].iter().any(|sign| text.contains(sign)) {
            let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
            words.filter(|word| is_name(word)).for_each(|name| self.set(name, Content::UNKNOWN));
        }
        None
    }
}

fn is_name(word: &str) -> bool {
    word.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
}

/// With a leading zero it would be octal.
fn decimal(text: &str) -> Option<i64> {
    text.parse().ok().filter(|_| text == "0" || !text.starts_with('0'))
}

fn apply(operator: &str, left: Option<i64>, right: Option<i64>) -> Option<i64> {
    let (left, right) = (left?, right?);
    Some(match operator {
        "||" => (left != 0 || right != 0).into(),
        "&&" => (left != 0 && right != 0).into(),
        "==" => (left == right).into(),
        "!=" => (left != right).into(),
        "<=" => (left <= right).into(),
        ">=" => (left >= right).into(),
        "<" => (left < right).into(),
        ">" => (left > right).into(),
        "<<" => left.checked_shl(right.try_into().ok()?)?,
        ">>" => left.checked_shr(right.try_into().ok()?)?,
        "+" => left.checked_add(right)?,
        "-" => left.checked_sub(right)?,
        "*" => left.checked_mul(right)?,
        "/" => left.checked_div(right)?,
        "%" => left.checked_rem(right)?,
        "**" => left.checked_pow(right.try_into().ok()?)?,
        _ => return None,
    })
}

impl Sum<'_, '_> {
    fn eat(&mut self, sign: &str) -> bool {
        self.rest.trim_start().strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn expression(&mut self) -> Number {
        let condition = self.deeper(|sum| sum.binary(0))?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.deeper(Self::expression)?;
        let otherwise =
            if self.eat(":") { self.deeper(Self::expression)? } else { return Err(BadArithmetic) };
        Ok(condition.and_then(|condition| if condition != 0 { then } else { otherwise }))
    }

    fn deeper(&mut self, read: impl FnOnce(&mut Self) -> Number) -> Number {
        if !self.shell.descend() {
            return Err(BadArithmetic);
        }
        let number = read(self);
        self.shell.depth -= 1;
        number
    }

    fn binary(&mut self, least: usize) -> Number {
        let mut left = self.operand()?;
        loop {
            let rest = self.rest.trim_start();
            let ranked =
                OPERATORS.iter().enumerate().flat_map(|(rank, all)| all.iter().map(move |it| (rank, *it)));
            let found = ranked.filter(|(_, it)| rest.starts_with(it)).max_by_key(|(_, it)| it.len());
            let Some((rank, operator)) = found.filter(|&(rank, _)| rank >= least) else { return Ok(left) };
            self.eat(operator);
            let right = self.deeper(|sum| sum.binary(rank + usize::from(operator != "**")))?;
            left = apply(operator, left, right);
        }
    }

    fn operand(&mut self) -> Number {
        let before = ["++", "--"].into_iter().find(|sign| self.eat(sign));
        if self.eat("(") {
            let number = self.expression()?;
            return if self.eat(")") { Ok(number) } else { Err(BadArithmetic) };
        }
        if let Some(sign) = ["-", "+", "!"].into_iter().find(|sign| self.eat(sign)) {
            return Ok(apply(if sign == "!" { "==" } else { sign }, Some(0), self.deeper(Self::operand)?));
        }
        let rest = self.rest.trim_start();
        let (word, rest) = rest.split_at(if rest.starts_with(is_mark) { 1 } else { name_length(rest) });
        self.rest = rest;
        if !is_name(word) {
            return if word.is_empty() { Err(BadArithmetic) } else { Ok(decimal(word)) };
        }
        let value = match element(self.shell.get(word), 0) {
            Some(Content::Unset) => Some(0),
            Some(Content::Text(text)) => decimal(if text.is_empty() { "0" } else { text.trim() }),
            _ => None,
        };
        let (new, result) = if let Some(sign) =
            before.or_else(|| ["++", "--"].into_iter().find(|it| self.eat(it)))
        {
            let new = apply(&sign[1..], value, Some(1));
            (new, if before.is_some() { new } else { value })
        } else if self.rest.trim_start().starts_with("==") {
            return Ok(value);
        } else if let Some(sign) = ["=", "+=", "-=", "*=", "/=", "%="].into_iter().find(|sign| self.eat(sign))
        {
            let right = self.expression()?;
            let new = if sign == "=" { right } else { apply(&sign[..1], value, right) };
            (new, new)
        } else {
            return Ok(value);
        };
        let text = new.filter(|_| !self.has_choices).map_or(ANY.into(), |new| new.to_compact_string());
        self.shell.set(word, Content::Text(text));
        Ok(result)
    }
}

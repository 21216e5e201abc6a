//! A shell script as words and operators. Words keep their quotes, and nothing is expanded.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a [u8]),
    /// What is between `((` and `))`.
    Arithmetic(&'a [u8]),
    /// With its target.
    Redirection(&'a [u8]),
    /// A line break or `;`.
    End,
    /// `;;`.
    EndOfArm,
    /// `&`.
    Background,
    And,
    Or,
    Pipe,
    Open,
    Close,
}

/// Passes over comments and here-documents.
#[derive(Clone)]
pub struct Tokens<'a> {
    script: &'a [u8],
    at: usize,
    /// The words that end the here-documents which start after this line.
    documents: Vec<Vec<u8>>,
}

/// The length of the quotation, bracket or substitution that the text starts with, its end included.
pub fn nested_length(text: &[u8]) -> usize {
    let closer = |open| match open {
        b'(' => b')',
        b'{' => b'}',
        b'[' => b']',
        quote => quote,
    };
    let mut ends = smallvec::SmallVec::<[u8; 16]>::from_iter(text.first().copied().map(closer));
    let mut at = 1;
    while let (Some(&end), Some(&byte)) = (ends.last(), text.get(at)) {
        at += 1;
        match (byte, text.get(at)) {
            _ if byte == end => drop(ends.pop()),
            _ if end == b'\'' => {}
            (b'\\', _) => at += 1,
            _ if end == b'`' => {}
            (b'$', Some(&open @ (b'(' | b'{'))) => {
                ends.push(closer(open));
                at += 1;
            }
            (b'`', _) => ends.push(byte),
            _ if end == b'"' => {}
            (b'#', _) if end == b')' && text[at - 2].is_ascii_whitespace() => {
                at += memchr::memchr(b'\n', &text[at..]).unwrap_or(0);
            }
            (b'\'' | b'"', _) => ends.push(byte),
            (b'(' | b'[', _) if closer(byte) == end => ends.push(end),
            _ => {}
        }
    }
    at.min(text.len())
}

pub fn without_quotes(word: &[u8]) -> impl Iterator<Item = u8> {
    word.iter().copied().filter(|byte| !matches!(byte, b'"' | b'\'' | b'\\'))
}

impl<'a> Tokens<'a> {
    pub fn new(script: &'a [u8]) -> Self {
        Self { script, at: 0, documents: Vec::new() }
    }

    fn rest(&self) -> &'a [u8] {
        self.script.get(self.at..).unwrap_or_default()
    }

    fn operator(&mut self, length: usize, token: Token<'a>) -> Token<'a> {
        self.at += length;
        token
    }

    /// Up to the line break, which is left.
    fn line(&mut self) -> &'a [u8] {
        let rest = self.rest();
        let passed = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
        self.at += passed.len();
        passed
    }

    fn skip_blanks(&mut self) {
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\r', ..] => self.at += 1,
                [b'\\', b'\n', ..] => self.at += 2,
                _ => return,
            }
        }
    }

    fn skip_documents(&mut self) {
        for end in std::mem::take(&mut self.documents) {
            while self.at < self.script.len() {
                let is_last = self.line().trim_ascii() == end;
                self.at = self.script.len().min(self.at + 1);
                if is_last {
                    break;
                }
            }
        }
    }

    fn redirection(&mut self) -> Token<'a> {
        let rest = self.rest();
        let length = rest.iter().take_while(|byte| matches!(byte, b'<' | b'>' | b'&' | b'|')).count();
        let document = &rest[..length] == b"<<";
        self.at += length + usize::from(document && rest.get(length) == Some(&b'-'));
        if self.rest().starts_with(b"(") {
            self.at += nested_length(self.rest());
        } else {
            self.skip_blanks();
            // The target of `< <(command)`.
            self.at += if self.rest().starts_with(b"<(") { 1 + nested_length(&self.rest()[1..]) } else { 0 };
            let target = self.word();
            self.documents.extend(document.then(|| without_quotes(target).collect()));
        }
        Token::Redirection(&rest[..rest.len() - self.rest().len()])
    }

    fn word(&mut self) -> &'a [u8] {
        let (rest, mut length) = (self.rest(), 0);
        while let Some(&byte) = rest.get(length) {
            length += match (byte, rest.get(length + 1)) {
                (b' ' | b'\t' | b'\r' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>', _) => break,
                (b'\\', _) => 2,
                (b'"' | b'\'' | b'`', _) => nested_length(&rest[length..]),
                (b'$', Some(b'(' | b'{' | b'[')) | (b'=', Some(b'(')) => {
                    1 + nested_length(&rest[length + 1..])
                }
                _ => 1,
            };
        }
        let word = &rest[..length.min(rest.len())];
        self.at += word.len();
        word
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = (Token<'a>, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        self.skip_blanks();
        if self.rest().starts_with(b"#") {
            self.line();
        }
        let (start, rest) = (self.at, self.rest());
        let digits = rest.iter().take(3).take_while(|byte| byte.is_ascii_digit()).count();
        let token = match rest {
            [] => return None,
            _ if rest.starts_with(b"&>") || matches!(rest.get(digits), Some(b'<' | b'>')) => {
                self.at += digits;
                self.redirection()
            }
            [b'(', b'(', ..] => {
                let length = nested_length(rest);
                self.operator(length, Token::Arithmetic(rest.get(2..length - 2).unwrap_or_default()))
            }
            [b'\n', ..] => {
                self.at += 1;
                self.skip_documents();
                Token::End
            }
            [b'&', b'&', ..] => self.operator(2, Token::And),
            [b'|', b'|', ..] => self.operator(2, Token::Or),
            [b'|', b'&', ..] => self.operator(2, Token::Pipe),
            [b'|', ..] => self.operator(1, Token::Pipe),
            [b';', b';', ..] => self.operator(2, Token::EndOfArm),
            [b';', ..] => self.operator(1, Token::End),
            [b'&', ..] => self.operator(1, Token::Background),
            [b'(', ..] => self.operator(1, Token::Open),
            [b')', ..] => self.operator(1, Token::Close),
            _ => Token::Word(self.word()),
        };
        Some((token, start..self.at))
    }
}

//! A shell script as words and operators. Nothing is expanded: what the shell would fill in is marked.

use std::borrow::Cow;
use std::ops::Range;

/// Stands in a word for whatever the shell would put there. No script that sbatch takes holds one.
pub(super) const EXPANSION: char = '\0';

/// With its quotes taken off.
pub(super) type Word<'a> = Cow<'a, [u8]>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Word(Word<'a>),
    /// A line break, `;` or `;;`.
    End,
    /// `&`.
    Background,
    /// `|`, `&&` or `||`.
    Join,
    Open,
    Close,
}

/// Passes over comments, redirections and here-documents.
pub(super) struct Tokens<'a> {
    script: &'a [u8],
    at: usize,
    /// The words that end the here-documents which start after this line.
    documents: Vec<Word<'a>>,
}

impl<'a> Tokens<'a> {
    pub fn new(script: &'a [u8]) -> Self {
        Self { script, at: 0, documents: Vec::new() }
    }

    fn peek(&self) -> Option<u8> {
        self.script.get(self.at).copied()
    }

    fn take(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    #[inline]
    fn eat(&mut self, text: &str) -> bool {
        let found = self.script[self.at..].starts_with(text.as_bytes());
        self.at += if found { text.len() } else { 0 };
        found
    }

    fn operator(&mut self, length: usize, token: Token<'a>) -> Token<'a> {
        self.at += length;
        token
    }

    /// Up to the byte, which is left.
    fn until(&mut self, end: u8) -> &'a [u8] {
        let rest = &self.script[self.at..];
        let passed = &rest[..memchr::memchr(end, rest).unwrap_or(rest.len())];
        self.at += passed.len();
        passed
    }

    fn skip_blanks(&mut self) {
        loop {
            match self.script[self.at..] {
                [b' ' | b'\t' | b'\r', ..] => self.at += 1,
                [b'\\', b'\n', ..] => self.at += 2,
                _ => return,
            }
        }
    }

    /// Past the bracket that closes one just read.
    fn skip_nested(&mut self, open: u8, close: u8) {
        let mut depth = 1_usize;
        while depth > 0 {
            match self.take() {
                Some(b'\\') => drop(self.take()),
                Some(byte) if byte == close => depth -= 1,
                Some(byte) if byte == open => depth += 1,
                Some(quote @ (b'\'' | b'"')) => {
                    self.until(quote);
                    self.take();
                }
                Some(_) => {}
                None => return,
            }
        }
    }

    fn skip_documents(&mut self) {
        for end in std::mem::take(&mut self.documents) {
            while self.until(b'\n').trim_ascii() != &*end && self.take().is_some() {}
            self.take();
        }
    }

    fn skip_redirection(&mut self) {
        let document = !self.eat("<<<") && self.eat("<<");
        self.eat("-");
        while matches!(self.peek(), Some(b'<' | b'>' | b'&' | b'|')) {
            self.at += 1;
        }
        if self.eat("(") {
            return self.skip_nested(b'(', b')');
        }
        self.skip_blanks();
        let target = self.word();
        self.documents.extend(document.then_some(target));
    }

    fn skip_expansion(&mut self) {
        match self.peek() {
            Some(open @ (b'(' | b'{')) => {
                self.at += 1;
                self.skip_nested(open, if open == b'(' { b')' } else { b'}' });
            }
            Some(b'#' | b'@' | b'*' | b'?' | b'!' | b'$') => self.at += 1,
            _ => {
                while self.peek().is_some_and(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                    self.at += 1;
                }
            }
        }
    }

    /// Most words are just as they stand in the script.
    fn word(&mut self) -> Word<'a> {
        let rest = &self.script[self.at..];
        let is_special = |byte| ends_word(byte) || matches!(byte, b'\\' | b'"' | b'\'' | b'`' | b'$' | b'=');
        let plain = &rest[..rest.iter().position(|&byte| is_special(byte)).unwrap_or(rest.len())];
        self.at += plain.len();
        if self.peek().is_none_or(ends_word) { plain.into() } else { self.rest_of_word(plain).into() }
    }

    fn rest_of_word(&mut self, start: &[u8]) -> Vec<u8> {
        let (mut word, mut quoted) = (Vec::with_capacity(start.len() + 32), false);
        word.extend_from_slice(start);
        while let Some(byte) = self.peek().filter(|&byte| quoted || !ends_word(byte)) {
            self.at += 1;
            match byte {
                b'\\' => word.extend(self.take().filter(|&next| next != b'\n')),
                b'"' => quoted = !quoted,
                b'\'' if !quoted => {
                    word.extend(self.until(b'\''));
                    self.take();
                }
                b'`' => {
                    self.skip_nested(b'`', b'`');
                    word.push(EXPANSION as u8);
                }
                b'$' => {
                    self.skip_expansion();
                    word.push(EXPANSION as u8);
                }
                b'=' if !quoted && self.eat("(") => {
                    self.skip_nested(b'(', b')');
                    word.extend([b'=', EXPANSION as u8]);
                }
                _ => word.push(byte),
            }
        }
        word
    }
}

fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

impl<'a> Iterator for Tokens<'a> {
    type Item = (Token<'a>, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.skip_blanks();
            let (start, rest) = (self.at, &self.script[self.at..]);
            let digits = rest.iter().take(3).take_while(|byte| byte.is_ascii_digit()).count();
            let token = match rest {
                [] => return None,
                [b'#', ..] => {
                    self.until(b'\n');
                    continue;
                }
                _ if self.eat("&>") || matches!(rest.get(digits), Some(b'<' | b'>')) => {
                    self.at += digits;
                    self.skip_redirection();
                    continue;
                }
                [b'(', b'(', ..] => {
                    self.at += 2;
                    self.skip_nested(b'(', b')');
                    self.eat(")");
                    Token::Word(Cow::Borrowed(&[EXPANSION as u8]))
                }
                [b'\n', ..] => {
                    self.at += 1;
                    self.skip_documents();
                    Token::End
                }
                [b'&', b'&', ..] | [b'|', b'|' | b'&', ..] => self.operator(2, Token::Join),
                [b'|', ..] => self.operator(1, Token::Join),
                [b';', ..] => self.operator(1, Token::End),
                [b'&', ..] => self.operator(1, Token::Background),
                [b'(', ..] => self.operator(1, Token::Open),
                [b')', ..] => self.operator(1, Token::Close),
                _ => Token::Word(self.word()),
            };
            return Some((token, start..self.at));
        }
    }
}

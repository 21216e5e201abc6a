//! A shell script as words and operators. Nothing is expanded: what the shell would fill in is marked.

use std::ops::Range;

/// Stands in a word for whatever the shell would put there. No script that sbatch takes holds one.
pub(super) const EXPANSION: char = '\0';

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Token {
    Word(String),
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
    documents: Vec<String>,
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

    fn eat(&mut self, text: &str) -> bool {
        let found = self.script[self.at..].starts_with(text.as_bytes());
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// Up to the byte, which is left.
    fn until(&mut self, end: u8) -> &'a [u8] {
        let rest = &self.script[self.at..];
        let passed = &rest[..memchr::memchr(end, rest).unwrap_or(rest.len())];
        self.at += passed.len();
        passed
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\r") || self.eat("\\\n") {}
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
            while self.until(b'\n').trim_ascii() != end.as_bytes() && self.take().is_some() {}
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

    fn word(&mut self) -> String {
        let (mut word, mut quoted) = (Vec::new(), false);
        while let Some(byte) = self.peek().filter(|byte| quoted || !b" \t\r\n;&|()<>".contains(byte)) {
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
        String::from_utf8_lossy(&word).into_owned()
    }
}

impl Iterator for Tokens<'_> {
    type Item = (Token, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.skip_blanks();
            let start = self.at;
            let digits = self.script[start..].iter().take(3).take_while(|byte| byte.is_ascii_digit()).count();
            let token = if self.peek()? == b'#' {
                self.until(b'\n');
                continue;
            } else if self.eat("&>") || matches!(self.script.get(start + digits), Some(b'<' | b'>')) {
                self.at = self.at.max(start + digits);
                self.skip_redirection();
                continue;
            } else if self.eat("((") {
                self.skip_nested(b'(', b')');
                self.eat(")");
                Token::Word(EXPANSION.into())
            } else if self.eat("\n") {
                self.skip_documents();
                Token::End
            } else if self.eat("&&") || self.eat("||") || self.eat("|&") || self.eat("|") {
                Token::Join
            } else if self.eat(";") {
                Token::End
            } else if self.eat("&") {
                Token::Background
            } else if self.eat("(") {
                Token::Open
            } else if self.eat(")") {
                Token::Close
            } else {
                Token::Word(self.word())
            };
            return Some((token, start..self.at));
        }
    }
}

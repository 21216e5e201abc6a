//! A shell script as a tree of commands. Any text gives one: what makes no sense is passed over.

use std::ops::Range;
use std::rc::Rc;

use compact_str::CompactString;

use super::tokens::{Token, Tokens};

const MOST_TOKENS: usize = 200_000;
const MOST_DEPTH: usize = 60;

/// As it was written, with its quotes.
pub type ShellWord = CompactString;

#[derive(Debug)]
pub enum Syntax {
    Simple(Simple),
    /// The words between `[[` and `]]`.
    Test(Vec<ShellWord>),
    Arithmetic(ShellWord),
    List(Vec<Syntax>),
    Subshell(Box<Syntax>),
    Background(Box<Syntax>),
    Not(Box<Syntax>),
    Pipeline(Vec<Syntax>),
    /// Each further command with the outcome that it needs: success after `&&`, failure after `||`.
    Chain(Box<Syntax>, Vec<(bool, Syntax)>),
    /// The condition, and its two branches.
    If(Box<[Syntax; 3]>),
    Case(ShellWord, Vec<(Vec<ShellWord>, Syntax)>),
    For(ShellWord, Vec<ShellWord>, Box<Syntax>),
    /// The condition, the body, and what follows each round.
    While(Box<[Syntax; 3]>),
    Function(ShellWord, Rc<Syntax>),
    /// The rest is beyond what is read.
    Unread,
}

#[derive(Debug)]
pub struct Simple {
    pub words: Vec<ShellWord>,
    pub span: Range<usize>,
    /// The last one, as it was written.
    pub redirection: Option<ShellWord>,
}

const NOTHING: Syntax = Syntax::List(Vec::new());

pub fn parse(script: &[u8]) -> Syntax {
    let mut parser =
        Parser { script, tokens: Tokens::new(script), next: None, span: 0..0, depth: 0, left: MOST_TOKENS };
    parser.advance();
    let mut all = Vec::new();
    while parser.next.is_some() {
        all.push(parser.list());
        parser.advance();
    }
    all.extend((parser.left == 0).then_some(Syntax::Unread));
    Syntax::list(all)
}

impl Syntax {
    fn list(mut all: Vec<Self>) -> Self {
        if all.len() == 1 { all.remove(0) } else { Self::List(all) }
    }
}

struct Parser<'a> {
    script: &'a [u8],
    tokens: Tokens<'a>,
    next: Option<Token<'a>>,
    span: Range<usize>,
    depth: usize,
    left: usize,
}

impl Parser<'_> {
    fn advance(&mut self) {
        self.left = self.left.saturating_sub(1);
        let next = self.tokens.next().filter(|_| self.left > 0);
        self.next = next.map(|(token, span)| {
            self.span = span;
            token
        });
    }

    fn eat(&mut self, token: Token<'_>) -> bool {
        let found = self.next == Some(token);
        if found {
            self.advance();
        }
        found
    }

    fn keyword(&mut self, word: &str) -> bool {
        self.eat(Token::Word(word.as_bytes()))
    }

    fn word(&mut self) -> Option<ShellWord> {
        let Some(Token::Word(word)) = self.next else { return None };
        self.advance();
        Some(ShellWord::from_utf8_lossy(word))
    }

    fn skip_ends(&mut self) {
        while self.eat(Token::End) {}
    }

    /// Up to a word or a mark that ends some construct.
    fn list(&mut self) -> Syntax {
        let mut all = Vec::new();
        loop {
            match self.next {
                None | Some(Token::Close | Token::EndOfArm) => break,
                Some(Token::Word(b"then" | b"elif" | b"else" | b"fi" | b"do" | b"done" | b"esac" | b"}")) => {
                    break;
                }
                Some(Token::End | Token::Background | Token::And | Token::Or | Token::Pipe) => self.advance(),
                Some(_) => {
                    let chain = self.chain();
                    all.push(if self.eat(Token::Background) {
                        Syntax::Background(chain.into())
                    } else {
                        chain
                    });
                }
            }
        }
        Syntax::list(all)
    }

    fn list_until(&mut self, end: &str) -> Syntax {
        let list = self.list();
        self.keyword(end);
        list
    }

    fn chain(&mut self) -> Syntax {
        let (first, mut rest) = (self.pipeline(), Vec::new());
        while let Some(joint @ (Token::And | Token::Or)) = self.next {
            self.advance();
            self.skip_ends();
            rest.push((joint == Token::And, self.pipeline()));
        }
        if rest.is_empty() { first } else { Syntax::Chain(first.into(), rest) }
    }

    fn pipeline(&mut self) -> Syntax {
        while self.keyword("time") || self.keyword("-p") {}
        let is_negated = self.keyword("!");
        let mut pipeline = self.deeper(Self::command);
        if self.next == Some(Token::Pipe) {
            let mut all = vec![pipeline];
            while self.eat(Token::Pipe) {
                self.skip_ends();
                all.push(self.deeper(Self::command));
            }
            pipeline = Syntax::Pipeline(all);
        }
        if is_negated { Syntax::Not(pipeline.into()) } else { pipeline }
    }

    fn deeper(&mut self, read: fn(&mut Self) -> Syntax) -> Syntax {
        if self.depth == MOST_DEPTH {
            (self.left, self.next) = (0, None);
            return Syntax::Unread;
        }
        self.depth += 1;
        let syntax = read(self);
        self.depth -= 1;
        syntax
    }

    fn command(&mut self) -> Syntax {
        let read: fn(&mut Self) -> Syntax = match self.next {
            Some(Token::Arithmetic(text)) => {
                self.advance();
                return Syntax::Arithmetic(ShellWord::from_utf8_lossy(text));
            }
            Some(Token::Open) => |parser| {
                let list = parser.list();
                parser.eat(Token::Close);
                Syntax::Subshell(list.into())
            },
            Some(Token::Word(b"{")) => |parser| parser.list_until("}"),
            Some(Token::Word(b"if")) => Self::branches,
            Some(Token::Word(b"while")) => {
                |parser| Syntax::While([parser.list(), parser.body(), NOTHING].into())
            }
            Some(Token::Word(b"until")) => {
                |parser| Syntax::While([Syntax::Not(parser.list().into()), parser.body(), NOTHING].into())
            }
            Some(Token::Word(b"for" | b"select")) => Self::for_loop,
            Some(Token::Word(b"case")) => Self::case,
            Some(Token::Word(b"[[")) => Self::test,
            Some(Token::Word(b"function")) => |parser| {
                let name = parser.word().unwrap_or_default();
                parser.function(name)
            },
            _ => return self.simple(),
        };
        self.advance();
        let compound = read(self);
        while let Some(Token::Redirection(_)) = self.next {
            self.advance();
        }
        compound
    }

    fn simple(&mut self) -> Syntax {
        let mut simple = Simple { words: Vec::new(), span: self.span.clone(), redirection: None };
        loop {
            let end = self.span.end;
            if let Some(word) = self.word() {
                simple.words.push(word);
                simple.span.end = end;
            } else if let Some(Token::Redirection(text)) = self.next {
                simple.redirection = Some(ShellWord::from_utf8_lossy(text));
                self.advance();
            } else if self.next == Some(Token::Open) && simple.words.len() == 1 {
                return self.function(simple.words.remove(0));
            } else {
                return Syntax::Simple(simple);
            }
        }
    }

    fn function(&mut self, name: ShellWord) -> Syntax {
        if self.eat(Token::Open) {
            self.eat(Token::Close);
        }
        self.skip_ends();
        Syntax::Function(name, self.deeper(Self::command).into())
    }

    fn branches(&mut self) -> Syntax {
        let (condition, then) = (self.list_until("then"), self.list());
        let otherwise = if self.keyword("elif") {
            self.deeper(Self::branches)
        } else {
            self.keyword("else");
            self.list_until("fi")
        };
        Syntax::If([condition, then, otherwise].into())
    }

    fn body(&mut self) -> Syntax {
        self.skip_ends();
        if self.keyword("do") { self.list_until("done") } else { self.deeper(Self::command) }
    }

    fn for_loop(&mut self) -> Syntax {
        if let Some(Token::Arithmetic(text)) = self.next {
            self.advance();
            let mut parts = text.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
            let mut part = || {
                Syntax::Arithmetic(ShellWord::from_utf8_lossy(
                    parts.next().filter(|it| !it.is_empty()).unwrap_or(b"1"),
                ))
            };
            let (first, condition, step) = (part(), part(), part());
            return Syntax::List(vec![first, Syntax::While([condition, self.body(), step].into())]);
        }
        let name = self.word().unwrap_or_default();
        self.skip_ends();
        let words = match self.keyword("in") {
            true => std::iter::from_fn(|| self.word()).collect(),
            false => vec![ShellWord::const_new("\"$@\"")],
        };
        Syntax::For(name, words, self.body().into())
    }

    fn case(&mut self) -> Syntax {
        let (subject, mut arms) = (self.word().unwrap_or_default(), Vec::new());
        self.skip_ends();
        self.keyword("in");
        loop {
            self.skip_ends();
            if self.next.is_none() || self.keyword("esac") {
                return Syntax::Case(subject, arms);
            }
            let mut patterns = Vec::new();
            while self.next.is_some() && !self.eat(Token::Close) {
                match self.word() {
                    Some(pattern) => patterns.push(pattern),
                    None => self.advance(),
                }
            }
            arms.push((patterns, self.list()));
            self.eat(Token::EndOfArm);
        }
    }

    /// Here operators are words.
    fn test(&mut self) -> Syntax {
        let mut words = Vec::new();
        while self.next.is_some() && !self.keyword("]]") {
            let text = &self.script[self.span.clone()];
            words.extend((self.next != Some(Token::End)).then(|| ShellWord::from_utf8_lossy(text)));
            self.advance();
        }
        Syntax::Test(words)
    }
}

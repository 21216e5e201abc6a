//! What is known of the shell's variables at one point of a script.

use std::rc::Rc;

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Shell;

pub type ShellText = CompactString;

/// Marks stand in a text for what is not known. This one is any text within one word.
pub const ANY: &str = "\0";
/// Any number of words.
pub const WORDS: &str = "\u{1}";
/// The job's own id.
pub const JOB_ID: &str = "\u{2}";
/// What `hostname` prints, which stands for the node but need not be spelt like it.
pub const THIS_HOST: &str = "\u{3}";

/// More possibilities than this are not told apart.
const MOST_WAYS: usize = 8;

pub fn is_mark(character: char) -> bool {
    character <= '\u{3}'
}

pub fn is_known(text: &str) -> bool {
    text.bytes().all(|byte| byte > 3)
}

/// `None` if it is nothing but what is not known.
pub fn is_empty(text: &str) -> Option<bool> {
    (text.is_empty() || text.bytes().any(|byte| byte > 1)).then_some(text.is_empty())
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    /// Neither the script nor the request sets it. So `${N:-4}` is 4, but whoever wrote `$N` expects something.
    Absent,
    Unset,
    Text(ShellText),
    List(Rc<[ShellText]>),
    /// It depends on a branch.
    Either(Rc<[Content]>),
}

impl Content {
    pub const UNKNOWN: Self = Self::Text(ShellText::const_new(ANY));

    pub fn one_of(all: impl IntoIterator<Item = Self>) -> Self {
        let mut ways = Vec::new();
        for content in all {
            let each = if let Self::Either(each) = &content { each } else { std::slice::from_ref(&content) };
            for way in each {
                if *way == Self::UNKNOWN || ways.len() > MOST_WAYS {
                    return Self::UNKNOWN;
                } else if !ways.contains(way) {
                    ways.push(way.clone());
                }
            }
        }
        if ways.len() == 1 { ways.remove(0) } else { Self::Either(ways.into()) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    pub content: Content,
    pub is_exported: bool,
}

/// Those that the script has touched. Cheap to clone. The positional parameters are the list `@`.
pub type Variables = Rc<FxHashMap<ShellText, Variable>>;

/// Which of a variable's possible values is being tried.
pub struct Pick {
    name: ShellText,
    at: usize,
    of: usize,
}

impl Shell<'_> {
    fn variable_in(&self, variables: &Variables, name: &str) -> Variable {
        variables.get(name).cloned().unwrap_or_else(|| {
            let content = (self.at_start)(name);
            Variable { is_exported: !matches!(content, Content::Absent | Content::Unset), content }
        })
    }

    /// Never `Either`.
    pub fn get(&mut self, name: &str) -> Content {
        match self.variable_in(&self.variables, name).content {
            Content::Either(ways) => {
                let Some(picks) = &mut self.picks else { return Content::UNKNOWN };
                let at = picks.iter().find(|pick| pick.name == name).map(|pick| pick.at);
                picks.extend(at.is_none().then(|| Pick { name: name.into(), at: 0, of: ways.len() }));
                ways.get(at.unwrap_or(0)).cloned().unwrap_or(Content::UNKNOWN)
            }
            Content::Absent if self.has_sourced && name != "@" => Content::UNKNOWN,
            content => content,
        }
    }

    pub fn set(&mut self, name: &str, content: Content) {
        // While several ways are being tried, an assignment would be made once for each.
        let content = if self.picks.as_ref().is_some_and(|picks| !picks.is_empty()) {
            Content::UNKNOWN
        } else {
            content
        };
        let is_exported = self.exports_all || self.variable_in(&self.variables, name).is_exported;
        self.put(name, Some(Variable { is_exported: is_exported && content != Content::Unset, content }));
    }

    pub fn export(&mut self, name: &str, is_exported: bool) {
        self.put(name, Some(Variable { is_exported, ..self.variable_in(&self.variables, name) }));
    }

    pub fn put(&mut self, name: &str, variable: Option<Variable>) {
        if Rc::strong_count(&self.variables) > 1 {
            self.spend(self.variables.len() / 8);
        }
        let variables = Rc::make_mut(&mut self.variables);
        match variable {
            Some(variable) => variables.insert(name.into(), variable),
            None => variables.remove(name),
        };
    }

    /// The result for each combination of the values that the variables which it reads may have.
    pub fn each_way<T>(&mut self, find: impl Fn(&mut Self) -> T) -> SmallVec<[T; 1]> {
        let outer = self.picks.replace(Vec::new());
        let mut found = SmallVec::new();
        loop {
            found.push(find(self));
            let Some(picks) = &mut self.picks else { break };
            while picks.pop_if(|pick| pick.at + 1 == pick.of).is_some() {}
            let Some(last) = picks.last_mut() else { break };
            last.at += 1;
            if found.len() == MOST_WAYS {
                found.clear();
                self.picks = None;
            }
        }
        self.picks = outer;
        found
    }

    /// The result, if it is the same every way.
    pub fn every_way<T: PartialEq>(&mut self, find: impl Fn(&mut Self) -> Option<T>) -> Option<T> {
        self.each_way(find).into_iter().reduce(|one, other| one.filter(|one| Some(one) == other.as_ref()))?
    }

    /// The script may also have come here with those variables. What differs becomes either value, or with
    /// `blur` any. Says whether that changed something.
    pub fn merge(&mut self, other: &Variables, blur: bool) -> bool {
        if Rc::ptr_eq(&self.variables, other) {
            return false;
        }
        let (own, mut has_changed) = (self.variables.clone(), false);
        self.spend((own.len() + other.len()) / 8);
        for name in own.keys().chain(other.keys().filter(|name| !own.contains_key(*name))) {
            let (mine, theirs) = (self.variable_in(&own, name), self.variable_in(other, name));
            if mine == theirs {
                continue;
            }
            let is_exported = mine.is_exported || theirs.is_exported;
            let is_hidden =
                |it: &Variable| !it.is_exported && !matches!(it.content, Content::Absent | Content::Unset);
            let content = match blur || (is_exported && (is_hidden(&mine) || is_hidden(&theirs))) {
                true => Content::UNKNOWN,
                false => Content::one_of([mine.content.clone(), theirs.content]),
            };
            has_changed |= content != mine.content;
            self.put(name, Some(Variable { content, is_exported }));
        }
        has_changed
    }
}

//! Runs a policy's file, which says what becomes of the rules.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;
use std::rc::Rc;

use mlua::{Function, Lua, MultiValue, Table, Value};

use super::api::{self, ApiCall, FUNCTIONS, Question, Records};
use super::shipped;
use super::turn::LuaRule;
use crate::rules::{Rule, Rules, Stage};
use crate::sandbox::{LuaError, LuaFile, OwnWork, Sandbox, SandboxSettings, own_lua};

/// A policy's file, which its rules share.
pub(super) struct Policy {
    source: LuaFile,
    settings: SandboxSettings,
    state: RefCell<Rc<PolicyState>>,
}

/// The Lua state in which a policy's file has run.
pub(super) struct PolicyState {
    pub job: Table,
    /// From a partition's position in the site to its Lua value.
    pub partition: Function,
    load: Function,
    pub apply: Function,
    /// Of its rules, in the order in which it defined them.
    pub bodies: RefCell<Vec<Function>>,
    pub records: Records,
    pub sandbox: Sandbox,
}

/// What the functions that a policy calls as it loads work on.
pub(super) struct Loading<'a> {
    policy: &'a Rc<Policy>,
    state: &'a PolicyState,
    /// `None` when the file runs again, to fill a new state: it has had its say on the rules.
    rules: Option<&'a RefCell<Rules>>,
}

/// The arguments of `sfit.rule` and `sfit.override`.
pub(super) struct Definition {
    pub name: String,
    pub summary: Option<String>,
    pub stage: Stage,
    pub unknown_partitions: bool,
    pub updates: bool,
    pub body: Function,
}

pub(super) fn load(rules: Rules, source: &LuaFile, settings: &SandboxSettings) -> Result<Rules, LuaError> {
    let own = source.path.parent().filter(|_| !shipped::is_name(&source.path));
    let folder = settings.folder.clone().or(own.map(|own| Path::new(".").join(own).components().collect()));
    let settings = SandboxSettings { folder, ..settings.clone() };
    let state = Rc::new(PolicyState::new(&settings)?);
    let policy = Rc::new(Policy { source: source.clone(), settings, state: RefCell::new(state.clone()) });
    let rules = RefCell::new(rules);
    Loading { policy: &policy, state: &state, rules: Some(&rules) }.run()?;
    Ok(rules.into_inner())
}

impl Policy {
    /// A state that is as the file left it.
    pub fn state(self: &Rc<Self>) -> Result<Rc<PolicyState>, LuaError> {
        if self.state.borrow().sandbox.is_spent() {
            let state = Rc::new(PolicyState::new(&self.settings)?);
            Loading { policy: self, state: &state, rules: None }.run()?;
            self.state.replace(state);
        }
        Ok(self.state.borrow().clone())
    }
}

impl PolicyState {
    fn new(settings: &SandboxSettings) -> Result<Self, LuaError> {
        let sandbox = Sandbox::new(settings)?;
        let binding = bind(&sandbox)?;
        Ok(Self {
            job: binding.raw_get("job")?,
            partition: binding.raw_get("partition")?,
            load: binding.raw_get("load")?,
            apply: binding.raw_get("apply")?,
            bodies: RefCell::default(),
            records: Records::new(sandbox.lua())?,
            sandbox,
        })
    }
}

fn bind(sandbox: &Sandbox) -> Result<Table, LuaError> {
    let names = || FUNCTIONS.iter().map(|function| function.name);
    let unknown = move |_: &Lua, (_, name): (Value, Value)| {
        Err::<(), _>(OwnWork::run(|| api::unknown("sfit", &name, names())))
    };
    sandbox.call(
        &sandbox.load_own(own_lua!("policy/binding.lua"))?,
        (
            names().collect::<Vec<_>>(),
            sandbox.lua().create_function(unknown)?,
            sandbox.show_tables()?,
            sandbox.seal()?,
        ),
    )
}

impl Loading<'_> {
    fn run(&self) -> Result<(), LuaError> {
        let (source, sandbox) = (&self.policy.source, &self.state.sandbox);
        let in_file = |failure: LuaError| failure.or_in_file(&source.path);
        let chunk = sandbox.load(source).map_err(in_file)?;
        let loaded = sandbox.lua().scope(|scope| {
            let ask = scope.create_function(|lua, (question, arguments)| {
                OwnWork::run(|| self.answer(lua, question, arguments))
            })?;
            Ok(sandbox.call::<()>(&self.state.load, (ask, chunk)))
        })?;
        if !sandbox.is_spent() && !sandbox.lua().globals().raw_get::<Value>("slurm_job_submit")?.is_nil() {
            let problem = "this is a job_submit.lua and not a policy; see `--job-submit`";
            return Err(LuaError::in_file(&source.path, problem));
        }
        loaded.map_err(in_file)?;
        // What it prints as it loads belongs to no request.
        sandbox.take_notes();
        sandbox.keep_state(self.state.bodies.borrow().clone())
    }

    pub fn change_rules<E: Display>(
        &self,
        change: impl FnOnce(&mut Rules) -> Result<(), E>,
    ) -> mlua::Result<()> {
        self.rules.map_or(Ok(()), |rules| change(&mut rules.borrow_mut())).map_err(mlua::Error::runtime)
    }

    fn answer(&self, lua: &Lua, question: Question, arguments: MultiValue) -> mlua::Result<Value> {
        let Question::Function(function) = question else { return Ok(Value::Nil) };
        let mut arguments = api::Arguments::new(function, arguments);
        match function.call {
            ApiCall::Loading(call) => call(self, &mut arguments).map(|()| Value::Nil),
            ApiCall::Anywhere(call) => call(lua, &mut arguments),
            ApiCall::InRule(_) => {
                Err(mlua::Error::runtime(format!("`sfit.{}` works only inside a rule", function.name)))
            }
        }
    }

    pub fn add(&self, definition: Definition) -> mlua::Result<()> {
        let (name, stage) = (definition.name.clone(), definition.stage);
        let is_word = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if name.is_empty() || !name.bytes().all(is_word) {
            return Err(mlua::Error::runtime(format!(
                "`{name}` cannot name a rule: use letters, digits and `-`"
            )));
        }
        let body = self.keep_body(&definition);
        self.change_rules(|rules| rules.add(&name, stage, self.rule(definition, body, None)))
    }

    pub fn replace(&self, definition: Definition) -> mlua::Result<()> {
        let name = definition.name.clone();
        let body = self.keep_body(&definition);
        self.change_rules(|rules| {
            rules.replace(&name, |replaced| self.rule(definition, body, Some(replaced)))
        })
    }

    /// Returns its position.
    fn keep_body(&self, definition: &Definition) -> usize {
        let mut bodies = self.state.bodies.borrow_mut();
        bodies.push(definition.body.clone());
        bodies.len() - 1
    }

    /// Runs a shipped policy as a part of this one.
    pub fn include(&self, name: &str, settings: Option<Table>) -> mlua::Result<()> {
        let source = shipped::named(name).map_err(mlua::Error::runtime)?;
        let (sandbox, lua) = (&self.state.sandbox, self.state.sandbox.lua());
        let chunk = sandbox.load_own(&source.text).map_err(mlua::Error::runtime)?;

        // A shipped policy reads all its settings as it loads, so one that it has not read is misspelt.
        let (given, read) = (settings.map_or_else(|| lua.create_table(), Ok)?, RefCell::new(BTreeSet::new()));
        lua.scope(|scope| {
            let index = scope.create_function(|_, (_, key): (Value, String)| {
                read.borrow_mut().insert(key.clone());
                given.raw_get::<Value>(key)
            })?;
            let watched = lua.create_table()?;
            watched.set_metatable(Some(lua.create_table_from([("__index", index)])?))?;
            sandbox.call::<()>(&chunk, watched).map_err(|failure| mlua::Error::runtime(failure.fault))
        })?;
        api::check_keys(name, &given, read.into_inner().iter().map(String::as_str))
    }

    fn rule(&self, definition: Definition, body: usize, replaced: Option<Box<dyn Rule>>) -> Box<dyn Rule> {
        let Definition { summary, unknown_partitions, updates, .. } = definition;
        let takes_unknown_partitions =
            unknown_partitions || replaced.as_ref().is_some_and(|rule| rule.takes_unknown_partitions());
        let judges_updates = updates || replaced.as_ref().is_some_and(|rule| rule.judges_updates());
        let place = self.state.sandbox.here();
        let at = place.as_ref().map(ToString::to_string).unwrap_or_else(|| "a policy".to_owned());
        let summary = summary.unwrap_or_else(|| format!("see {at}"));
        Box::new(LuaRule {
            body,
            replaced,
            summary,
            takes_unknown_partitions,
            judges_updates,
            place,
            policy: Rc::clone(self.policy),
        })
    }
}

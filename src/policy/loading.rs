//! Runs a policy's file, which says what becomes of the rules.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use mlua::{Function, Lua, MultiValue, Table, Value};

use super::api::{self, Call, FUNCTIONS, Question, Records};
use super::shipped;
use super::turn::LuaRule;
use crate::rules::{Rule, Rules, Stage};
use crate::sandbox::{Failure, Sandbox, Settings, Source, own_lua};

/// One policy's Lua, which its rules share.
pub(super) struct Policy {
    pub job: Table,
    /// From a partition's position in the site to its Lua value.
    pub partition: Function,
    pub apply: Function,
    pub records: Records,
    pub sandbox: Sandbox,
}

/// What the functions that a policy calls as it loads work on.
pub(super) struct Loading<'a> {
    policy: &'a Rc<Policy>,
    pub rules: RefCell<Rules>,
    bodies: RefCell<Vec<Function>>,
}

/// The arguments of `sfit.rule` and `sfit.override`.
pub(super) struct Definition {
    pub name: String,
    pub summary: Option<String>,
    pub stage: Stage,
    pub unknown_partitions: bool,
    pub body: Function,
}

pub(super) fn load(rules: Rules, source: &Source, settings: &Settings) -> Result<Rules, Failure> {
    let own = source.path.parent().filter(|_| !shipped::is_name(&source.path));
    let folder = settings.folder.clone().or(own.map(|own| Path::new(".").join(own).components().collect()));
    let sandbox = Sandbox::new(&Settings { folder, ..settings.clone() })?;
    let binding = bind(&sandbox)?;
    let policy = Rc::new(Policy {
        job: binding.raw_get("job")?,
        partition: binding.raw_get("partition")?,
        apply: binding.raw_get("apply")?,
        records: Records::new(sandbox.lua())?,
        sandbox,
    });

    let (sandbox, run) = (&policy.sandbox, binding.raw_get("load")?);
    let in_file = |failure: Failure| failure.or_in_file(&source.path);
    let chunk = sandbox.load(source).map_err(in_file)?;
    let loading = Loading { policy: &policy, rules: RefCell::new(rules), bodies: RefCell::default() };
    let loaded = sandbox.lua().scope(|scope| {
        let ask =
            scope.create_function(|lua, (question, arguments)| loading.answer(lua, question, arguments))?;
        Ok(sandbox.call::<()>(&run, (ask, chunk)))
    })?;
    if !sandbox.lua().globals().raw_get::<Value>("slurm_job_submit")?.is_nil() {
        return Err(Failure::in_file(
            &source.path,
            "this is a job_submit.lua and not a policy; see `--job-submit`",
        ));
    }
    loaded.map_err(in_file)?;
    sandbox.keep_state(loading.bodies.take())?;
    Ok(loading.rules.into_inner())
}

fn bind(sandbox: &Sandbox) -> Result<Table, Failure> {
    let names = || FUNCTIONS.iter().map(|function| function.name);
    let unknown =
        move |_: &Lua, (_, name): (Value, Value)| Err::<(), _>(api::unknown("sfit", &name, names()));
    sandbox.call(
        &sandbox.load_own(own_lua!("policy/binding.lua"))?,
        (names().collect::<Vec<_>>(), sandbox.lua().create_function(unknown)?, sandbox.show_tables()?),
    )
}

impl Loading<'_> {
    fn answer(&self, lua: &Lua, question: Question, arguments: MultiValue) -> mlua::Result<Value> {
        let Question::Function(function) = question else { return Ok(Value::Nil) };
        let mut arguments = api::Arguments::new(function, arguments);
        match function.call {
            Call::Loading(call) => call(self, &mut arguments).map(|()| Value::Nil),
            Call::Anywhere(call) => call(lua, &mut arguments),
            Call::InRule(_) => {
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
        let rule = self.rule(definition, None);
        self.rules.borrow_mut().add(&name, stage, rule).map_err(mlua::Error::runtime)
    }

    pub fn replace(&self, definition: Definition) -> mlua::Result<()> {
        let name = definition.name.clone();
        let wrap = |replaced| self.rule(definition, Some(replaced));
        self.rules.borrow_mut().replace(&name, wrap).map_err(mlua::Error::runtime)
    }

    /// Runs a shipped policy as a part of this one.
    pub fn include(&self, name: &str, settings: Option<Table>) -> mlua::Result<()> {
        let source = shipped::named(name).map_err(mlua::Error::runtime)?;
        let (sandbox, lua) = (&self.policy.sandbox, self.policy.sandbox.lua());
        let chunk = sandbox.load_own(&source.text).map_err(mlua::Error::runtime)?;

        // A shipped policy reads all its settings as it loads, so one that it has not read is misspelt.
        let (given, read) = (settings.map_or_else(|| lua.create_table(), Ok)?, RefCell::new(BTreeSet::new()));
        lua.scope(|scope| {
            let index = scope.create_function(|_, (_, key): (Value, String)| {
                read.borrow_mut().insert(key.clone());
                given.get::<Value>(key)
            })?;
            let watched = lua.create_table()?;
            watched.set_metatable(Some(lua.create_table_from([("__index", index)])?))?;
            chunk.call::<()>(watched)
        })?;
        api::check_keys(name, &given, read.into_inner().iter().map(String::as_str))
    }

    fn rule(&self, definition: Definition, replaced: Option<Box<dyn Rule>>) -> Box<dyn Rule> {
        let Definition { summary, body, unknown_partitions, .. } = definition;
        let takes_unknown_partitions =
            unknown_partitions || replaced.as_ref().is_some_and(|rule| rule.takes_unknown_partitions());
        let place = self.policy.sandbox.here();
        self.bodies.borrow_mut().push(body.clone());
        let at = place.as_ref().map(ToString::to_string).unwrap_or_else(|| "a policy".to_owned());
        let summary = summary.unwrap_or_else(|| format!("see {at}"));
        Box::new(LuaRule {
            body,
            replaced,
            summary,
            takes_unknown_partitions,
            place,
            policy: Rc::clone(self.policy),
        })
    }
}

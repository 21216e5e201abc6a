//! A policy's rule at work on one job in one partition.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use mlua::{FromLuaMulti, IntoLua, Lua, MultiValue, Table, Value};

use super::api::{self, ApiCall, JOB, JobView, PARTITION, PREDICTION, Plain, Question};
use super::loading::{Policy, PolicyState};
use crate::job::{Edit, JobDesc};
use crate::predict::Job;
use crate::rules::{Draft, Rule, RuleError};
use crate::sandbox::{LuaError, LuaPlace, OwnWork, json};
use crate::site::{Partition, Site};

const NO_REASON: &str = "the policy asks for it";
/// In one call of a rule, so that a loop cannot fill memory that Lua does not count.
const MOST_EDITS: usize = 1000;

pub(super) struct LuaRule {
    /// Its position in [`PolicyState::bodies`].
    pub body: usize,
    /// What `builtin()` runs.
    pub replaced: Option<Box<dyn Rule>>,
    pub summary: String,
    pub takes_unknown_partitions: bool,
    pub judges_updates: bool,
    /// Where it was defined.
    pub place: Option<LuaPlace>,
    pub policy: Rc<Policy>,
}

impl Rule for LuaRule {
    fn summary(&self) -> &str {
        &self.summary
    }

    fn takes_unknown_partitions(&self) -> bool {
        self.takes_unknown_partitions
    }

    fn judges_updates(&self) -> bool {
        self.judges_updates
    }

    fn apply(&self, draft: &mut Draft<'_, '_>, partition: &Partition) -> Result<(), RuleError> {
        let state = self.policy.state().map_err(|failure| RuleError(failure.to_string()))?;
        let turn = RefCell::new(RuleTurn::new(self, &state, draft, partition));
        let reason = self.call(&state, &turn);
        let turn = turn.into_inner();
        let sandbox = &state.sandbox;
        let printed = sandbox.take_notes().log;
        // Each call starts afresh, so that no answer depends on which requests a thread had before.
        sandbox.restore_state();
        if let Some(error) = turn.inner_error {
            return Err(error);
        }
        let reason = reason.map_err(|failure| {
            RuleError(LuaError { place: failure.place.or(self.place.clone()), ..failure }.to_string())
        })?;
        printed.iter().for_each(|line| turn.draft.warn(format!("printed: {}", line.replace('\t', "  "))));
        turn.finish(reason);
        Ok(())
    }
}

impl LuaRule {
    fn call(&self, state: &PolicyState, turn: &RefCell<RuleTurn>) -> Result<Option<String>, LuaError> {
        let PolicyState { sandbox, apply, bodies, .. } = state;
        let body = bodies.borrow().get(self.body).cloned();
        let number = turn.borrow().number;
        let returned: Value = sandbox.lua().scope(|scope| {
            let ask = scope.create_function(|lua, (question, arguments)| {
                OwnWork::run(|| {
                    turn.try_borrow_mut().map_err(mlua::Error::runtime)?.answer(lua, question, arguments)
                })
            })?;
            Ok(sandbox.call(apply, (ask, body, number, self.replaced.is_some())))
        })??;
        match returned {
            Value::String(reason) => Ok(Some(reason.to_string_lossy())),
            Value::Nil | Value::Boolean(_) => Ok(None),
            other => {
                let message = format!(
                    "a rule returns the reason for its changes, as text, and not {}; to stop a job, call `sfit.refuse`",
                    api::describe(&other)
                );
                Err(LuaError::new(message))
            }
        }
    }
}

/// Assignments that the draft does not have yet.
#[derive(Clone, Default)]
struct PendingEdits {
    edits: Vec<Edit>,
    /// The job with them.
    desc: Option<JobDesc>,
}

pub(super) struct RuleTurn<'t, 'a, 's> {
    rule: &'t LuaRule,
    state: &'t PolicyState,
    pub draft: &'t mut Draft<'a, 's>,
    partition: &'t Partition,
    /// The partition's position in the site, or just past the end for a name that the site lacks.
    number: usize,
    pending: PendingEdits,
    /// The adjustments that came of assignments, and not of `builtin()`.
    own: Vec<Range<usize>>,
    /// The replaced rule's error, which has its own place.
    inner_error: Option<RuleError>,
}

impl<'t, 'a, 's> RuleTurn<'t, 'a, 's> {
    fn new(
        rule: &'t LuaRule,
        state: &'t PolicyState,
        draft: &'t mut Draft<'a, 's>,
        partition: &'t Partition,
    ) -> Self {
        let known = &draft.model().site.partitions;
        let number = known.iter().position(|each| each.name == partition.name).unwrap_or(known.len());
        Self {
            rule,
            state,
            draft,
            partition,
            number,
            pending: PendingEdits::default(),
            own: Vec::new(),
            inner_error: None,
        }
    }

    pub fn site(&self) -> &'s Site {
        self.draft.model().site
    }

    /// The Lua value for the partition at this position in the site.
    pub fn partition(&self, number: usize) -> mlua::Result<Value> {
        self.state.partition.call(number)
    }

    pub fn is_job(&self, value: &Table) -> bool {
        *value == self.state.job
    }

    /// What would become of the job as the rule has it now, with these changes as well.
    pub fn predict(&self, lua: &Lua, changes: Option<Table>) -> mlua::Result<Value> {
        let mut pending = self.pending.clone();
        for (index, value) in changes.as_ref().map(in_order).transpose()?.unwrap_or_default() {
            let value = if value == Value::Boolean(false) { Value::Nil } else { value };
            self.assign(&mut pending, &JOB[index], &value)?;
        }
        let prediction = match pending.edits.as_slice() {
            [] => Cow::Borrowed(self.draft.prediction()),
            edits => Cow::Owned(self.draft.what_if(edits)),
        };
        self.state.records.to_lua(lua, PREDICTION.record(&prediction.outcome()))
    }

    /// In an update, the job's fields before the change.
    pub fn before(&self, lua: &Lua) -> mlua::Result<Value> {
        let Some(job @ Job::Sent { desc, .. }) = self.draft.before else { return Ok(Value::Nil) };
        let predict = Box::new(|| Cow::Owned(self.draft.predict(job)));
        self.whole(lua, &JobView { desc, user: self.draft.user(), job, predict })
    }

    fn whole(&self, lua: &Lua, view: &JobView) -> mlua::Result<Value> {
        let fields = JOB.iter().map(|field| (field.name, (field.access.read)(view)));
        self.state.records.table(lua, fields)?.into_lua(lua)
    }

    fn is_in_unknown_partition(&self) -> bool {
        self.number == self.site().partitions.len()
    }

    fn read_partition(&self, number: usize, field: &api::PartitionField) -> Plain {
        (field.access)(self.draft.model(), self.site().partitions.get(number).unwrap_or(self.partition))
    }

    fn answer(&mut self, lua: &Lua, question: Question, arguments: MultiValue) -> mlua::Result<Value> {
        let records = &self.state.records;
        match question {
            Question::Get => {
                let field = api::field("job", JOB, &Value::from_lua_multi(arguments, lua)?)?;
                records.to_lua(lua, (field.access.read)(&self.view(&self.pending)))
            }
            Question::Set => {
                let (name, value): (Value, Value) = FromLuaMulti::from_lua_multi(arguments, lua)?;
                let mut pending = std::mem::take(&mut self.pending);
                let assigned =
                    api::field("job", JOB, &name).and_then(|field| self.assign(&mut pending, field, &value));
                self.pending = pending;
                assigned.map(|()| Value::Nil)
            }
            Question::Partition => {
                let (number, name): (usize, Value) = FromLuaMulti::from_lua_multi(arguments, lua)?;
                records.to_lua(lua, self.read_partition(number, api::field("partition", PARTITION, &name)?))
            }
            Question::WholeJob => self.whole(lua, &self.view(&self.pending)),
            Question::WholePartition => {
                let number = usize::from_lua_multi(arguments, lua)?;
                let fields = PARTITION.iter().map(|field| (field.name, self.read_partition(number, field)));
                records.table(lua, fields)?.into_lua(lua)
            }
            Question::Builtin => self.run_replaced().map(Value::Boolean),
            Question::Function(function) => self.call(lua, function, arguments),
        }
    }

    fn call(
        &mut self,
        lua: &Lua,
        function: &'static api::Function,
        arguments: MultiValue,
    ) -> mlua::Result<Value> {
        let mut arguments = api::Arguments::new(function, arguments);
        match function.call {
            ApiCall::InRule(call) => call(self, lua, &mut arguments),
            ApiCall::Anywhere(call) => call(lua, &mut arguments),
            ApiCall::Loading(_) => {
                Err(mlua::Error::runtime(format!("`sfit.{}` works only outside a rule", function.name)))
            }
        }
    }

    fn view<'v>(&'v self, pending: &'v PendingEdits) -> JobView<'v> {
        let desc = pending.desc.as_ref().unwrap_or(&self.draft.prediction().desc);
        let predict = Box::new(|| match pending.edits.as_slice() {
            [] => Cow::Borrowed(self.draft.prediction_in(self.partition)),
            edits => Cow::Owned(self.draft.what_if(edits)),
        });
        JobView { desc, user: self.draft.user(), job: self.draft.job(), predict }
    }

    fn assign(&self, pending: &mut PendingEdits, field: &api::JobField, value: &Value) -> mlua::Result<()> {
        let edits = field.edits(&self.view(pending), value)?;
        for edit in edits {
            let desc = pending.desc.get_or_insert_with(|| JobDesc::clone(&self.draft.prediction().desc));
            desc.apply(&edit, self.draft.model().release);
            if pending.edits.len() >= MOST_EDITS {
                return Err(mlua::Error::runtime(format!(
                    "the rule changes the job over {MOST_EDITS} times"
                )));
            }
            pending.edits.push(edit);
        }
        Ok(())
    }

    /// Returns whether it changed the job.
    fn run_replaced(&mut self) -> mlua::Result<bool> {
        self.commit();
        let before = self.draft.adjustments_mut().len();
        // Once the job has left this partition, its limits no longer bear on it.
        let listed = self.draft.partitions().iter().any(|each| each.name == self.partition.name);
        let partitions = if listed || self.is_in_unknown_partition() {
            vec![self.partition]
        } else {
            self.draft.partitions().into_vec()
        };
        for (rule, partition) in self.rule.replaced.iter().cycle().zip(partitions) {
            if let Err(error) = rule.apply(self.draft, partition) {
                return Err(mlua::Error::runtime(self.inner_error.insert(error)));
            }
        }
        Ok(self.draft.adjustments_mut().len() > before)
    }

    fn commit(&mut self) {
        let before = self.draft.adjustments_mut().len();
        self.draft.impose(std::mem::take(&mut self.pending).edits, NO_REASON.to_owned());
        let made = before..self.draft.adjustments_mut().len();
        self.own.extend(Some(made).filter(|made| !made.is_empty()));
    }

    fn finish(mut self, reason: Option<String>) {
        self.commit();
        if let Some(reason) = reason {
            let adjustments = self.draft.adjustments_mut();
            self.own.into_iter().flatten().for_each(|index| adjustments[index].why.clone_from(&reason));
        }
    }
}

/// Changes to a job, each with its field's position in [`JOB`] and in that order, since Lua's own would vary.
fn in_order(changes: &Table) -> mlua::Result<Vec<(usize, Value)>> {
    let mut found = Vec::new();
    for (_, key, value) in json::entries(changes)? {
        found.push((api::position("job", &key, JOB.iter().map(|field| field.name))?, value));
    }
    found.sort_by_key(|(index, _)| *index);
    Ok(found)
}

//! The functions of `sfit`.

use mlua::{IntoLua, Lua, MultiValue, Table, Value};

use super::plain::Plain;
use super::{check_keys, describe};
use crate::job::TimeLimit;
use crate::policy::loading::{Definition, Loading};
use crate::policy::turn::RuleTurn;
use crate::rules::Stage;
use crate::slurm::memory::Mib;

/// Longer text is cut, since it is kept outside Lua's limit on memory.
const LONGEST_MESSAGE: usize = 4096;

#[cfg_attr(not(test), expect(dead_code, reason = "the manual is written by a test"))]
pub(in crate::policy) struct Function {
    pub name: &'static str,
    /// The name and the Lua type of each. A type that ends in `?` can be left out.
    pub parameters: &'static [(&'static str, &'static str)],
    pub returns: &'static str,
    pub call: ApiCall,
    pub about: &'static str,
}

/// Where a function can be called, and what it does.
#[derive(Clone, Copy)]
pub(in crate::policy) enum ApiCall {
    Loading(fn(&Loading, &mut Arguments) -> mlua::Result<()>),
    InRule(fn(&mut RuleTurn, &Lua, &mut Arguments) -> mlua::Result<Value>),
    Anywhere(fn(&Lua, &mut Arguments) -> mlua::Result<Value>),
}

const NAME: (&str, &str) = ("name", "string");
const MESSAGE: (&str, &str) = ("message", "string");

pub(in crate::policy) static FUNCTIONS: &[Function] = &[
    Function {
        name: "rule",
        parameters: &[NAME, ("options", "RuleOptions?"), ("body", "Rule")],
        returns: "",
        call: ApiCall::Loading(|policy, arguments| {
            policy.add(arguments.definition(&["summary", "last", "unknown_partitions", "updates"])?)
        }),
        about: "Adds a rule. It runs before the built-in rules, or after them with the option `last = true`. \
                The option `summary` is its line in `sfit rules`. With `unknown_partitions = true`, it also runs for \
                a listed name that the site lacks. With `updates = true`, it also judges `scontrol update`",
    },
    Function {
        name: "override",
        parameters: &[NAME, ("options", "RuleOptions?"), ("body", "Override")],
        returns: "",
        call: ApiCall::Loading(|policy, arguments| policy.replace(arguments.definition(&["summary"])?)),
        about: "Replaces a rule. The body's third argument runs the rule that it replaces, and returns whether \
                that changed the job",
    },
    Function {
        name: "disable",
        parameters: &[NAME],
        returns: "",
        call: ApiCall::Loading(|policy, arguments| {
            let name = arguments.text()?;
            policy.change_rules(|rules| rules.disable(&name))
        }),
        about: "Turns a rule off",
    },
    Function {
        name: "use",
        parameters: &[NAME, ("settings", "table?")],
        returns: "",
        call: ApiCall::Loading(|policy, arguments| {
            policy.include(&arguments.text()?, arguments.last_table()?)
        }),
        about: "Loads one of the shipped policies, with these settings",
    },
    Function {
        name: "charge_for_memory",
        parameters: &[],
        returns: "",
        call: ApiCall::Loading(|policy, _| {
            policy.change_rules(|rules| {
                rules.charge_for_memory = true;
                mlua::Result::Ok(())
            })
        }),
        about: "Makes the built-in rules also fire for jobs that Slurm starts with fewer CPUs than MaxMemPerCPU \
                calls for",
    },
    Function {
        name: "predict",
        parameters: &[("job", "Job"), ("changes", "table?")],
        returns: "Prediction",
        call: ApiCall::InRule(|turn, lua, arguments| {
            arguments.next(|value| value.as_table().filter(|table| turn.is_job(table)).map(drop))?;
            turn.predict(lua, arguments.last_table()?)
        }),
        about: "What Slurm would do with the job as it stands, or with these fields changed; `false` unsets one. \
                The job stays as it is, and no rule is applied",
    },
    Function {
        name: "before",
        parameters: &[],
        returns: "Job?",
        call: ApiCall::InRule(|turn, lua, _| turn.before(lua)),
        about: "In `scontrol update`, the fields of the job before the change. `nil` for a new job",
    },
    Function {
        name: "refuse",
        parameters: &[MESSAGE],
        returns: "",
        call: ApiCall::InRule(|turn, _, arguments| {
            arguments.text().map(|text| turn.draft.refuse(text)).map(nil)
        }),
        about: "Stops the job. No further rule runs",
    },
    Function {
        name: "warn",
        parameters: &[MESSAGE],
        returns: "",
        call: ApiCall::InRule(|turn, _, arguments| {
            arguments.text().map(|text| turn.draft.warn(text)).map(nil)
        }),
        about: "Tells the user, once, and lets the job go on",
    },
    Function {
        name: "partition",
        parameters: &[NAME],
        returns: "Partition?",
        call: ApiCall::InRule(|turn, _, arguments| {
            let name = arguments.text()?;
            let number = turn.site().partitions.iter().position(|partition| partition.name == name);
            number.map_or(Ok(Value::Nil), |number| turn.partition(number))
        }),
        about: "The site's partition of that name, if it has one",
    },
    Function {
        name: "partitions",
        parameters: &[],
        returns: "Partition[]",
        call: ApiCall::InRule(|turn, lua, _| {
            let all = (0..turn.site().partitions.len()).map(|number| turn.partition(number));
            all.collect::<mlua::Result<Vec<_>>>()?.into_lua(lua)
        }),
        about: "All the site's partitions, in the order of its configuration",
    },
    Function {
        name: "show_mem",
        parameters: &[("mib", "number")],
        returns: "string",
        call: ApiCall::Anywhere(|lua, arguments| {
            arguments.amount()?.map_or("UNLIMITED".to_owned(), |mib| Mib(mib).to_string()).into_lua(lua)
        }),
        about: "An amount of memory for a message: `8192` is `8G`",
    },
    Function {
        name: "show_time",
        parameters: &[("minutes", "number")],
        returns: "string",
        call: ApiCall::Anywhere(|lua, arguments| {
            let minutes = arguments.amount()?.and_then(|minutes| u32::try_from(minutes).ok());
            minutes.map_or(TimeLimit::Unlimited, TimeLimit::Minutes).to_string().into_lua(lua)
        }),
        about: "A time for a message: `90` is `01:30:00`",
    },
];

fn nil((): ()) -> Value {
    Value::Nil
}

/// Takes a call's arguments in order, and words what is wrong with one.
pub(in crate::policy) struct Arguments {
    function: &'static Function,
    values: MultiValue,
    taken: usize,
}

impl Arguments {
    pub fn new(function: &'static Function, values: MultiValue) -> Self {
        Self { function, values, taken: 0 }
    }

    fn next<T>(&mut self, read: impl FnOnce(&Value) -> Option<T>) -> mlua::Result<T> {
        let value = self.values.pop_front().unwrap_or_default();
        let (name, _) = self.function.parameters.get(self.taken).copied().unwrap_or_default();
        self.taken += 1;
        read(&value).ok_or_else(|| {
            mlua::Error::runtime(format!(
                "in `{}`, `{name}` cannot be {}",
                self.function.usage(),
                describe(&value)
            ))
        })
    }

    fn text(&mut self) -> mlua::Result<String> {
        self.next(|value| {
            let bytes = value.as_string()?.as_bytes();
            Some(String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_MESSAGE)]).into_owned())
        })
    }

    /// Rounded up. `None` is unlimited.
    fn amount(&mut self) -> mlua::Result<Option<u64>> {
        self.next(|value| {
            let whole = value.as_f64().map(|number| Value::Number(number.ceil()));
            match Plain::from_lua(whole.as_ref().unwrap_or(value))? {
                Plain::Number(number) => Some(Some(number)),
                Plain::Unlimited => Some(None),
                _ => None,
            }
        })
    }

    fn last_table(&mut self) -> mlua::Result<Option<Table>> {
        self.next(|value| if value.is_nil() { Some(None) } else { value.as_table().cloned().map(Some) })
    }

    fn definition(&mut self, known: &[&str]) -> mlua::Result<Definition> {
        let name = self.text()?;
        if !self.values.front().is_some_and(Value::is_table) {
            self.values.push_front(Value::Nil);
        }
        let options = self.last_table()?;
        let body = self.next(|value| value.as_function().cloned())?;
        if !self.values.is_empty() {
            return Err(mlua::Error::runtime(format!("in `{}`, `body` comes last", self.function.usage())));
        }
        let Some(options) = options else {
            return Ok(Definition {
                name,
                summary: None,
                stage: Stage::First,
                unknown_partitions: false,
                updates: false,
                body,
            });
        };
        check_keys("options", &options, known.iter().copied())?;
        let stage = if options.raw_get("last")? { Stage::Last } else { Stage::First };
        let (summary, unknown_partitions) =
            (options.raw_get("summary")?, options.raw_get("unknown_partitions")?);
        Ok(Definition {
            name,
            summary,
            stage,
            unknown_partitions,
            updates: options.raw_get("updates")?,
            body,
        })
    }
}

impl Function {
    /// Such as `sfit.use(name, [settings])`.
    pub fn usage(&self) -> String {
        let shown = |(name, kind): &(&str, &str)| {
            if kind.ends_with('?') { format!("[{name}]") } else { (*name).to_owned() }
        };
        format!("sfit.{}({})", self.name, self.parameters.iter().map(shown).collect::<Vec<_>>().join(", "))
    }
}

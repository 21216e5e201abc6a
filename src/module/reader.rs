//! Fetches fields from the controller's `job_desc` or from an entry of its `part_list`.

use mlua::{Function, Lua, Table};

use crate::job_submit::Value;

/// It crosses into Lua once for all its fields, and Lua has their names ready.
pub(super) struct TableReader {
    fetch: Function,
    count: usize,
}

impl TableReader {
    pub fn new<'a>(lua: &Lua, names: impl IntoIterator<Item = &'a str>) -> mlua::Result<Self> {
        let reads: Vec<_> = names.into_iter().map(|name| format!("record.{name}")).collect();
        let code = format!("local record = ... return {{ {} }}", reads.join(", "));
        Ok(Self { fetch: lua.load(code).set_name("=sfit").into_function()?, count: reads.len() })
    }

    /// The values, in the order of the names.
    pub fn read(&self, record: &Table) -> mlua::Result<Vec<Value>> {
        let fetched: Table = self.fetch.call(record)?;
        let mut values = Vec::with_capacity(self.count);
        for index in 1..=self.count {
            values.push(fetched.raw_get(index)?);
        }
        Ok(values)
    }
}

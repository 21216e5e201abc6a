//! Turns source into functions. Every piece of a script's code comes through here, and only as text.

use std::cell::Cell;
use std::rc::Rc;

use mlua::{ChunkMode, Function, Lua, Table};

use super::rewrite::rewrite;
use super::watch::Watch;
use super::{Coverage, LuaDialect, LuaFile, files};

#[derive(Debug)]
pub(super) struct Compiler {
    pub watch: Rc<Watch>,
    pub host: Table,
    pub coverage: Option<Coverage>,
    /// `None` runs code as the Lua that sfit is linked to.
    pub dialect: Cell<Option<LuaDialect>>,
}

impl Compiler {
    pub fn file(&self, lua: &Lua, source: &LuaFile, environment: Option<Table>) -> mlua::Result<Function> {
        let entry = (source.name.clone(), source.path.clone());
        if !self.watch.files.borrow().contains(&entry) {
            self.watch.files.borrow_mut().push(entry);
        }
        self.text(lua, files::code(&source.text), &format!("@{}", source.name), environment)
    }

    /// As [`Self::file`], and counts its lines towards coverage.
    pub fn measured(
        &self,
        lua: &Lua,
        source: &LuaFile,
        environment: Option<Table>,
    ) -> mlua::Result<Function> {
        let function = self.file(lua, source, environment)?;
        self.coverage.iter().for_each(|coverage| coverage.add(source, &function));
        Ok(function)
    }

    pub fn text(
        &self,
        lua: &Lua,
        text: &[u8],
        name: &str,
        environment: Option<Table>,
    ) -> mlua::Result<Function> {
        let compile = |text: &[u8]| {
            let chunk = lua.load(text).set_name(name.replace('\0', " ")).set_mode(ChunkMode::Text);
            match environment.clone() {
                Some(environment) => chunk.set_environment(environment).into_function(),
                None => chunk.into_function(),
            }
        };
        let Some(dialect) = self.dialect.get() else { return compile(text) };
        let rewritten = rewrite(text, dialect)
            .map_err(|error| mlua::Error::runtime(format!("{}:{error}", name.trim_start_matches('@'))))?;
        match compile(&rewritten) {
            Ok(maker) => maker.call(self.host.raw_get::<Table>("joints")?),
            // The message should speak of what the author wrote.
            Err(_) => compile(text),
        }
    }
}

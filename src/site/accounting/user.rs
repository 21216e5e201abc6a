//! Each user's default account, from `sacctmgr -P show user`.

use super::index::Index;
use super::table::{AccountingError, Column, Table};

pub(super) const FORMAT: &str = "format=User,DefaultAccount";

#[derive(Debug, Clone)]
pub(super) struct Users {
    table: Table,
    user: Column,
    account: Column,
    by_name: Index,
}

impl Users {
    pub fn read(table: Table) -> Result<Self, AccountingError> {
        let (user, account) = (table.column(&["User"]), table.column(&["DefAcct", "DefaultAccount"]));
        let mut by_name = Index::default();
        table.each_row(|row| {
            row.get(user).into_iter().for_each(|name| by_name.add(name, row.start));
            Ok(())
        })?;
        by_name.finish();
        Ok(Self { table, user, account, by_name })
    }

    pub fn default_account(&self, name: &str) -> Option<&str> {
        let rows = self.by_name.candidates(name).map(|start| self.table.row_at(start));
        rows.filter(|row| row.get(self.user) == Some(name)).filter_map(|row| row.get(self.account)).last()
    }
}

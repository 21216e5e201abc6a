//! Accounts, QOS and their limits, read from saved `sacctmgr -P` output.
//!
//! What was not saved is `None` or listed as missing, so that nothing takes it for absent.

mod association;
mod index;
mod limit;
mod qos;
mod spent;
mod table;
mod user;

use std::collections::BTreeSet;

pub use association::{Association, AssociationId, Associations};
pub use limit::{Bound, Bounds, Limit, Tres};
pub use qos::{Qos, QosFlags, QosTable};
pub use spent::Spending;
pub(super) use table::Table;
pub use table::{AccountingError, TableFault};
use user::Users;

#[derive(Debug, Clone, Default)]
pub struct Accounting {
    pub qos: Option<QosTable>,
    pub associations: Option<Associations>,
    users: Option<Users>,
    /// Empty where it was not saved.
    pub spending: Spending,
}

/// The text of each file; an empty one stands for a file that is not there.
#[derive(Debug, Clone, Copy, Default)]
pub struct Saved<'a> {
    pub qos: &'a str,
    pub assoc: &'a str,
    pub users: &'a str,
}

impl Accounting {
    /// `cluster` picks the associations where the database serves several.
    pub fn read(saved: Saved<'_>, cluster: Option<&str>) -> Result<Self, AccountingError> {
        let mut accounting = Self::default();
        if let Some(table) = Table::new("qos.txt", saved.qos, &["Name"])? {
            accounting.qos = Some(QosTable::read(&table)?).filter(|qos| !qos.all.is_empty());
        }
        if let Some(table) = Table::new("assoc.txt", saved.assoc, &["Account", "User"])? {
            accounting.associations = Associations::read(table, cluster)?;
        }
        if let Some(table) = Table::new("users.txt", saved.users, &["User"])? {
            accounting.users = Some(Users::read(table)?);
        }
        Ok(accounting)
    }

    /// Adds what `scontrol show assoc_mgr` printed. Returns whether it is that.
    pub fn read_spending(&mut self, text: &str) -> bool {
        Spending::read(text).map(|spending| self.spending = spending).is_some()
    }

    /// The scontrol arguments that show what is spent of a user's budgets, if they have any.
    pub fn spending_query(&self, user: &str) -> Option<Vec<String>> {
        let has_budget = |bounds: &Bounds| bounds.iter().any(|bound| bound.limit.is_budget());
        let all = self.associations.as_ref()?;
        let own = all.of_user(user).flat_map(|own| all.lineage(own)).filter(|it| has_budget(&it.bounds));
        let accounts: BTreeSet<&str> = own.map(|it| it.account.as_str()).collect();
        let qos = self.qos.iter().flat_map(|table| &table.all).filter(|qos| has_budget(&qos.bounds));
        let qos: BTreeSet<&str> = qos.map(|qos| qos.name.as_str()).collect();
        let (mut words, mut flags) = (vec![format!("users={user}")], Vec::new());
        for (flag, key, names) in [("assoc", "accounts", accounts), ("qos", "qos", qos)] {
            if !names.is_empty() {
                flags.push(flag);
                words.push(format!("{key}={}", Vec::from_iter(names).join(",")));
            }
        }
        let start = ["-o", "show", "assoc_mgr", &format!("flags={}", flags.join(","))].map(str::to_owned);
        (!flags.is_empty()).then(|| start.into_iter().chain(words).collect())
    }

    /// The account of a job that names none: the recorded default, or else the user's only one.
    pub fn default_account(&self, user: &str) -> Option<&str> {
        if let Some(account) = self.users.as_ref().and_then(|users| users.default_account(user)) {
            return Some(account);
        }
        let mut own = self.associations.as_ref()?.of_user(user);
        let first = own.next()?;
        own.all(|other| other.account == first.account).then_some(&first.account)
    }

    /// The sacctmgr arguments that save what bears on one user's jobs, each with the file that its
    /// output is appended to. They need no privilege.
    pub fn queries(cluster: &str, user: &str) -> [(&'static str, Vec<String>); 4] {
        let show = |words: &[&str]| ["-P", "show"].iter().chain(words).map(|&word| word.to_owned()).collect();
        let (cluster, user) = (format!("cluster={cluster}"), format!("user={user}"));
        [
            ("qos.txt", show(&["qos", qos::FORMAT])),
            // An empty user name selects the accounts themselves, whose group limits bind their users.
            ("assoc.txt", show(&["assoc", &cluster, "user=", association::FORMAT])),
            ("assoc.txt", show(&["assoc", &cluster, &user, association::FORMAT])),
            ("users.txt", show(&["user", &cluster, &user, user::FORMAT])),
        ]
    }
}

#[cfg(test)]
mod tests;

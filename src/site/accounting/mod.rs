//! Accounts, QOS and their limits, read from saved `sacctmgr -P` output.
//!
//! What was not saved is `None` or listed as missing, so that nothing takes it for absent.

mod association;
mod index;
mod limit;
mod qos;
mod table;
mod user;

pub use association::{Association, AssociationId, Associations};
pub use limit::{Bound, Bounds, Limit, Tres};
pub use qos::{Qos, QosFlags, QosTable};
use table::Table;
pub use table::{AccountingError, TableFault};
use user::Users;

#[derive(Debug, Clone, Default)]
pub struct Accounting {
    pub qos: Option<QosTable>,
    pub associations: Option<Associations>,
    users: Option<Users>,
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

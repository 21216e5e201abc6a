//! The tree of accounts and their users, from `sacctmgr -P show assoc`.

use std::collections::HashMap;

use smallvec::SmallVec;

use super::limit::{Bounds, Limit, LimitColumns};
use super::table::{AccountingError, Table};

pub(super) const FORMAT: &str = "format=Cluster,Account,User,Partition,ParentName,QOS,DefaultQOS,GrpTRES,\
    GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,MaxJobs,\
    MaxSubmit";

const ROOT: &str = "root";

/// The position of an association in its file.
pub type AssociationId = usize;

/// An account, or one user's membership of it. sacctmgr prints what it inherits as its own.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Association {
    pub id: AssociationId,
    pub account: String,
    pub user: Option<String>,
    pub partition: Option<String>,
    /// The QOS that it may use; `None` where the file has no such column.
    pub qos: Option<Vec<String>>,
    pub default_qos: Option<String>,
    pub bounds: Bounds,
    parent_name: Option<String>,
    parent: Option<AssociationId>,
}

#[derive(Debug, Clone, Default)]
pub struct Associations {
    all: Vec<Association>,
    by_user: HashMap<String, SmallVec<[AssociationId; 2]>>,
    by_account: HashMap<String, AssociationId>,
    /// The limits that the file has no column for.
    pub missing: Vec<Limit>,
    pub has_default_qos: bool,
    /// Whether some account has a group limit.
    pub has_group_limits: bool,
}

impl Associations {
    pub fn of_user(&self, user: &str) -> impl Iterator<Item = &Association> + use<'_> {
        self.by_user.get(user).into_iter().flatten().filter_map(|&id| self.all.get(id))
    }

    pub fn account(&self, name: &str) -> Option<&Association> {
        let id = self.by_account.get(name).or_else(|| self.by_account.get(&name.to_ascii_lowercase()))?;
        self.all.get(*id)
    }

    pub fn root(&self) -> Option<&Association> {
        self.account(ROOT)
    }

    /// The user's association for this partition, or else the one for any.
    pub fn find(&self, user: &str, account: &str, partition: &str) -> Option<&Association> {
        let serves = |own: &&Association| {
            own.account.eq_ignore_ascii_case(account)
                && own.partition.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(partition))
        };
        self.of_user(user).filter(serves).max_by_key(|own| own.partition.is_some())
    }

    /// Whether a user who is not listed has no association. A list made for one user, or cut down by
    /// PrivateData, lacks the one that root always has.
    pub fn lists_everyone(&self) -> bool {
        self.by_user.len() > 1 && self.by_user.contains_key(ROOT)
    }

    /// An association, then each account above it, as far as the file tells.
    pub fn lineage<'a>(&'a self, from: &'a Association) -> impl Iterator<Item = &'a Association> {
        // The bound is for a file whose parents form a ring.
        std::iter::successors(Some(from), |child| self.all.get(child.parent?)).take(self.by_account.len() + 1)
    }

    /// Whether [`Self::lineage`] reaches the top of the tree.
    pub fn is_rooted(&self, association: &Association) -> bool {
        self.lineage(association).any(|above| above.account == ROOT && above.user.is_none())
    }

    /// `None` if the file has several clusters and none of them is known to be this one.
    pub(super) fn read(table: &Table<'_>, cluster: Option<&str>) -> Result<Option<Self>, AccountingError> {
        let limits = LimitColumns::new(table, |limit| limit <= Limit::MaxSubmitJobs);
        let [clusters, account, user, partition, qos] =
            ["Cluster", "Account", "User", "Partition", "QOS"].map(|name| table.column(&[name]));
        let parent = table.column(&["ParentName", "ParName"]);
        let default_qos = table.column(&["DefQOS", "DefaultQOS"]);

        let mut found = Self { has_default_qos: default_qos.is_some(), ..Self::default() };
        let mut kept = cluster;
        for row in table.rows() {
            let row = row?;
            match row.get(clusters) {
                Some(name) if name.eq_ignore_ascii_case(kept.get_or_insert(name)) => {}
                Some(_) if cluster.is_none() => return Ok(None),
                Some(_) => continue,
                None => {}
            }
            let text = |column| row.get(column).map(str::to_owned);
            found.push(Association {
                id: found.all.len(),
                account: text(account).ok_or_else(|| row.bad(account, ""))?,
                user: text(user),
                partition: text(partition),
                qos: qos.map(|_| row.list(qos).map(str::to_owned).collect()),
                default_qos: text(default_qos),
                bounds: limits.read(&row)?,
                parent_name: text(parent),
                parent: None,
            });
        }
        found.missing = limits.missing;
        for own in &mut found.all {
            let above = if own.user.is_some() { Some(&own.account) } else { own.parent_name.as_ref() };
            own.parent = above.and_then(|name| found.by_account.get(name)).copied();
        }
        Ok(Some(found).filter(|found| !found.all.is_empty()))
    }

    fn push(&mut self, association: Association) {
        match &association.user {
            Some(user) => self.by_user.entry(user.clone()).or_default().push(association.id),
            None => {
                self.has_group_limits |= association.bounds.iter().any(|bound| bound.limit.is_group());
                self.by_account.insert(association.account.clone(), association.id);
            }
        }
        self.all.push(association);
    }
}

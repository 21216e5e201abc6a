//! The tree of accounts and their users, from `sacctmgr -P show assoc`.
//!
//! A site can have a hundred thousand, and a job meets a handful. So every row is checked and indexed when
//! the file is read, and becomes an [`Association`] only when it is first asked for.

use std::sync::OnceLock;

use super::index::Index;
use super::limit::{Bounds, Limit, LimitColumns};
use super::table::{AccountingError, Column, Row, Table};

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
    parent: Option<AssociationId>,
}

#[derive(Debug, Clone)]
pub struct Associations {
    table: Table,
    columns: Columns,
    /// Where each one's row starts, and what has been made of it.
    all: Vec<(usize, OnceLock<Option<Box<Association>>>)>,
    by_user: Index,
    by_account: Index,
    root: Option<AssociationId>,
    /// The limits that the file has no column for.
    pub missing: Vec<Limit>,
    pub has_default_qos: bool,
    /// Whether some account has a group limit.
    pub has_group_limits: bool,
    has_root_user: bool,
    has_other_users: bool,
}

#[derive(Debug, Clone)]
struct Columns {
    account: Column,
    user: Column,
    partition: Column,
    parent: Column,
    qos: Column,
    default_qos: Column,
    limits: LimitColumns,
}

impl Associations {
    pub fn iter(&self) -> impl Iterator<Item = &Association> {
        (0..self.all.len()).filter_map(|id| self.get(id))
    }

    pub fn of_user<'a, 'u>(&'a self, user: &'u str) -> impl Iterator<Item = &'a Association> + use<'a, 'u> {
        let candidates = self.by_user.candidates(user).filter_map(|id| self.get(id));
        candidates.filter(move |own| own.user.as_deref() == Some(user))
    }

    pub fn account(&self, name: &str) -> Option<&Association> {
        self.get(self.account_id(name).or_else(|| self.account_id(&name.to_ascii_lowercase()))?)
    }

    pub fn root(&self) -> Option<&Association> {
        self.get(self.root?)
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
        self.has_root_user && self.has_other_users
    }

    /// An association, then each account above it, as far as the file tells.
    pub fn lineage<'a>(&'a self, from: &'a Association) -> impl Iterator<Item = &'a Association> {
        // The bound is for a file whose parents form a ring.
        std::iter::successors(Some(from), |child| self.get(child.parent?)).take(self.by_account.len() + 1)
    }

    /// Whether [`Self::lineage`] reaches the top of the tree.
    pub fn is_rooted(&self, association: &Association) -> bool {
        self.lineage(association).any(|above| above.account == ROOT && above.user.is_none())
    }

    fn account_id(&self, name: &str) -> Option<AssociationId> {
        let is_named =
            |&id: &usize| self.table.row_at(self.all[id].0).get(self.columns.account) == Some(name);
        self.by_account.candidates(name).filter(is_named).last()
    }

    fn get(&self, id: AssociationId) -> Option<&Association> {
        let (start, made) = self.all.get(id)?;
        made.get_or_init(|| self.make(id, &self.table.row_at(*start)).map(Box::new)).as_deref()
    }

    /// It cannot fail on a row that [`Self::read`] has passed.
    fn make(&self, id: AssociationId, row: &Row<'_>) -> Option<Association> {
        let Columns { account, user, partition, parent, qos, default_qos, ref limits } = self.columns;
        let text = |column| row.get(column).map(str::to_owned);
        let above = if row.get(user).is_some() { account } else { parent };
        Some(Association {
            id,
            account: text(account)?,
            user: text(user),
            partition: text(partition),
            qos: qos.map(|_| row.list(qos).map(str::to_owned).collect()),
            default_qos: text(default_qos),
            bounds: limits.read(row).ok()?,
            parent: row.get(above).and_then(|name| self.account_id(name)),
        })
    }

    /// `None` if the file has several clusters and none of them is known to be this one.
    pub(super) fn read(table: Table, cluster: Option<&str>) -> Result<Option<Self>, AccountingError> {
        let (columns, clusters) = (Columns::of(&table), table.column(&["Cluster"]));
        let (mut all, mut by_user, mut by_account) = (Vec::new(), Index::default(), Index::default());
        let [mut has_group_limits, mut has_root_user, mut has_other_users, mut has_other_clusters] =
            [false; 4];
        let (mut kept, mut root) = (cluster, None);
        table.each_row(|row| {
            if row.get(clusters).is_some_and(|name| !name.eq_ignore_ascii_case(kept.get_or_insert(name))) {
                has_other_clusters = true;
                return Ok(());
            }
            let account = row.required(columns.account)?;
            let user = row.get(columns.user);
            columns.limits.each(row, |bound| has_group_limits |= user.is_none() && bound.limit.is_group())?;
            match user {
                Some(user) => by_user.add(user, all.len()),
                None => by_account.add(account, all.len()),
            }
            root = if user.is_none() && account == ROOT { Some(all.len()) } else { root };
            has_root_user |= user == Some(ROOT);
            has_other_users |= user.is_some_and(|user| user != ROOT);
            all.push((row.start, OnceLock::new()));
            Ok(())
        })?;
        if all.is_empty() || has_other_clusters && cluster.is_none() {
            return Ok(None);
        }
        by_user.finish();
        by_account.finish();
        Ok(Some(Self {
            missing: columns.limits.missing.clone(),
            has_default_qos: columns.default_qos.is_some(),
            table,
            columns,
            all,
            by_user,
            by_account,
            root,
            has_group_limits,
            has_root_user,
            has_other_users,
        }))
    }
}

impl Columns {
    fn of(table: &Table) -> Self {
        Self {
            account: table.column(&["Account"]),
            user: table.column(&["User"]),
            partition: table.column(&["Partition"]),
            parent: table.column(&["ParentName", "ParName"]),
            qos: table.column(&["QOS"]),
            default_qos: table.column(&["DefQOS", "DefaultQOS"]),
            limits: LimitColumns::new(table, |limit| limit <= Limit::MaxSubmitJobs),
        }
    }
}

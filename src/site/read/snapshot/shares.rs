//! `sshare -P`: the fair-share factor of each of a user's associations.

use super::record::Output;
use crate::site::accounting::{AccountingError, Table};
use crate::site::shown::Misprint;
use crate::site::{FairShare, Problem, SiteError};

const COMMAND: &str = "sshare -P";

pub fn read(output: Output) -> Result<Vec<FairShare>, SiteError> {
    let Ok(Some(table)) = Table::new(output.name, output.text, &["Account", "User", "FairShare"]) else {
        return Err(match Misprint::of_table(output.text) {
            // With `|` between its columns, it may as well lack one of them.
            None | Some(Misprint::NoHeading) => {
                Problem::NoColumns(COMMAND, "Account|User|FairShare").of(&output.folder.join(output.name))
            }
            Some(misprint) => Problem::Misprinted(misprint).of(&output.folder.join(output.name)),
        });
    };
    shares(&table).map_err(|error| SiteError::of_table(error, output.folder))
}

fn shares(table: &Table) -> Result<Vec<FairShare>, AccountingError> {
    let [account, user, partition, factor] =
        ["Account", "User", "Partition", "FairShare"].map(|name| table.column(&[name]));
    let mut all = Vec::new();
    table.each_row(|row| {
        // The row of an account has no user. A factor such as `nan` is not known.
        if let Some(user) = row.get(user)
            && let Some(factor) = row.parsed(factor, |text| text.parse::<f64>().ok())?
            && (0.0..=1.0).contains(&factor)
        {
            let (account, partition) = (row.required(account)?.into(), row.get(partition).map(Into::into));
            all.push(FairShare { user: user.into(), account, partition, factor });
        }
        Ok(())
    })?;
    Ok(all)
}

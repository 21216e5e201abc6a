//! `sshare -P`: the fair-share factor of each of a user's associations.

use super::record::Output;
use crate::site::read::text;
use crate::site::{FairShare, SiteError};

pub fn read(output: Output) -> Result<Vec<FairShare>, SiteError> {
    let rows = text::lines(output.text).map(|(_, line)| line.split('|').map(str::trim).collect::<Vec<_>>());
    let mut rows = rows.skip_while(|cells| !cells.contains(&"FairShare"));
    let heading = rows.next().ok_or_else(|| output.foreign("sshare -P"))?;
    let share = |cells: Vec<&str>| {
        let cell =
            |name| cells.get(heading.iter().position(|&own| own == name)?).filter(|cell| !cell.is_empty());
        Some(FairShare {
            user: cell("User")?.to_string(),
            account: cell("Account")?.to_string(),
            partition: cell("Partition").map(ToString::to_string),
            factor: cell("FairShare")?.parse().ok().filter(|factor| (0.0..=1.0).contains(factor))?,
        })
    };
    Ok(rows.filter_map(share).collect())
}

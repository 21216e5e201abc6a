//! sacctmgr's tables of QOS, associations and users, parted by form feeds.

use std::sync::LazyLock;

use super::{choice, recorded_site, visit};
use crate::site::Site;
use crate::site::accounting::{Accounting, Saved};

static SITE: LazyLock<Site> =
    LazyLock::new(|| Site::open(&recorded_site("busy-limits/snapshot-24.11")).unwrap());

pub fn check(input: &[u8]) {
    let (choice, text) = choice(input);
    let text = String::from_utf8_lossy(text);
    let mut tables = text.split('\x0c');
    let [qos, assoc, users] = std::array::from_fn(|_| tables.next().unwrap_or_default());
    match Accounting::read(Saved { qos, assoc, users }, Some("lab")) {
        Ok(accounting) => visit(&Site { accounting, ..SITE.clone() }, choice),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

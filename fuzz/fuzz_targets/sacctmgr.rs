//! sacctmgr's tables of QOS, associations and users, parted by form feeds.

#![no_main]

use std::sync::LazyLock;

use sfit::site::Site;
use sfit::site::accounting::{Accounting, Saved};
use sfit_fuzz::{choice, recorded_site, visit};

static SITE: LazyLock<Site> =
    LazyLock::new(|| Site::open(&recorded_site("busy-limits/snapshot-24.11")).unwrap());

sfit_fuzz::target!(|input| {
    let (choice, text) = choice(input);
    let text = String::from_utf8_lossy(text);
    let mut tables = text.split('\x0c');
    let [qos, assoc, users] = std::array::from_fn(|_| tables.next().unwrap_or_default());
    match Accounting::read(Saved { qos, assoc, users }, Some("lab")) {
        Ok(accounting) => visit(&Site { accounting, ..SITE.clone() }, choice),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});

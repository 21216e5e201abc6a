//! slurm.conf.

#![no_main]

use sfit::site::Site;
use sfit_fuzz::{choice, may_include, visit};

sfit_fuzz::target!(|input| {
    let (choice, text) = choice(input);
    let text = String::from_utf8_lossy(text);
    if !may_include(&text) {
        match Site::from_conf(&text, "") {
            Ok(site) => visit(&site, choice),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
});

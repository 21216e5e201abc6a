//! slurm.conf.

use super::{choice, may_include, visit};
use crate::site::Site;

pub fn check(input: &[u8]) {
    let (choice, text) = choice(input);
    let text = String::from_utf8_lossy(text);
    if !may_include(&text) {
        match Site::from_conf(&text, "") {
            Ok(site) => visit(&site, choice),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
}

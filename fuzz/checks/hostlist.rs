//! Host lists: what is written reads back as the same names.

use std::collections::HashSet;

use crate::slurm::hostlist::{HostList, natural_order};

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let Ok(list) = HostList::parse(&text) else { return };
    let unique = list.clone().unique();
    assert!(unique.len() <= list.len());
    if list.len() > 300 {
        return;
    }
    let names: Vec<String> = list.names().collect();
    assert_eq!(names.len(), list.len() as usize);
    assert_eq!(names.iter().collect::<HashSet<_>>().len(), unique.len() as usize);
    assert_eq!(HostList::parse(&list.to_string()).unwrap().names().collect::<Vec<_>>(), names);
    for pair in names.windows(2) {
        assert_eq!(natural_order(&pair[0], &pair[1]), natural_order(&pair[1], &pair[0]).reverse());
    }
}

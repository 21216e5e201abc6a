//! gres.conf, for the nodes of a small site.

use super::{choice, may_include, visit};
use crate::site::Site;

const SLURM_CONF: &str = "\
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
GresTypes=gpu,shard,mps,scratch
NodeName=DEFAULT Sockets=2 CoresPerSocket=8 RealMemory=128000 Features=intel
NodeName=gv[01-03] ThreadsPerCore=2 Gres=gpu:v100:2,scratch:400
NodeName=ga[01-16] Gres=gpu:a100:8,shard:16
NodeName=mix1 Gres=gpu:v100:1,gpu:a100:2,mps:300
PartitionName=gpu Nodes=ALL Default=YES MaxMemPerCPU=8000
";

pub fn check(input: &[u8]) {
    let (choice, text) = choice(input);
    let text = String::from_utf8_lossy(text);
    if !may_include(&text) {
        match Site::from_conf(SLURM_CONF, &text) {
            Ok(site) => visit(&site, choice),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
}

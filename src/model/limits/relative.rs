//! The limits of a QOS with Flags=Relative, which are percentages.

use super::Terms;
use crate::site::accounting::{Qos, Tres};
use crate::site::{NodeClass, Partition};

impl Terms<'_> {
    /// The partition that a relative QOS is measured against, if it is a partition's QOS.
    pub(super) fn measure_of(&self, qos: &Qos) -> Option<&Partition> {
        self.site.partitions.iter().find(|partition| partition.qos.as_ref() == Some(&qos.name))
    }

    /// A share of that partition, or else of the cluster, rounded down: `cpu=30` of 32 CPUs is 9.
    pub(super) fn share(&self, qos: &Qos, tres: &Tres, percent: u64) -> u64 {
        let each = |class: &NodeClass| match tres {
            Tres::Cpu => class.usable_cpus().into(),
            Tres::Memory => class.real_memory,
            Tres::Node => 1,
            Tres::Gres { name, kind } => {
                let devices = class.gres(name).into_iter().flat_map(|gres| &gres.devices);
                let counts = |own: Option<&str>| {
                    kind.as_ref().is_none_or(|kind| own.is_some_and(|own| own.eq_ignore_ascii_case(kind)))
                };
                devices
                    .filter(|it| counts(it.kind.as_deref()))
                    .fold(0, |sum, it| it.count.saturating_add(sum))
            }
            Tres::Billing | Tres::License(_) => 0,
        };
        let on_nodes = |class: &NodeClass| {
            let inside = self.measure_of(qos).map(|partition| partition.nodes.intersection(&class.nodes));
            u128::from(each(class)) * u128::from(inside.as_ref().unwrap_or(&class.nodes).len())
        };
        let total: u128 = match tres {
            Tres::License(name) => {
                let own = self.site.config.licenses.iter().filter(|it| it.name.eq_ignore_ascii_case(name));
                own.map(|license| u128::from(license.count)).sum()
            }
            _ => self.site.nodes.classes.iter().map(on_nodes).sum(),
        };
        (total * u128::from(percent.min(100)) / 100).try_into().unwrap_or(u64::MAX)
    }
}

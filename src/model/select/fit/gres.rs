//! The GRES of a node that are free, and those of them that a job can use.

use super::{Least, NodeKind, compare, free_memory};
use crate::model::gres::GresAsk;
use crate::model::node_usage::InUse;
use crate::model::select::{Demand, SelectMode};
use crate::model::{Resource, Shortfalls};
use crate::site::{GresDevices, NodeClass, NodeGres};
use crate::slurm::number::narrow;

/// The units that other jobs hold of the devices at `at`. They are taken to have filled each type in device order.
fn busy_units(gres: &NodeGres, at: usize, used: &InUse) -> u64 {
    let own = &gres.devices[at];
    let held = |kind: Option<&str>| -> u64 {
        used.gres(&gres.name).filter(|held| held.kind.as_deref() == kind).map(|held| held.count).sum()
    };
    let earlier = gres.devices[..at].iter().filter(|devices| devices.kind == own.kind);
    let typed = held(own.kind.as_deref()).saturating_sub(earlier.map(|devices| devices.count).sum());
    let before: u64 = gres.devices[..at].iter().map(|devices| devices.count).sum();
    let untyped = if own.kind.is_some() { held(None).saturating_sub(before) } else { 0 };
    typed.saturating_add(untyped).min(own.count)
}

/// The devices that could serve an ask, each with its free units. A GPU serves whole or shared, never both at once.
pub fn free_devices<'n>(
    ask: &GresAsk<&'n str>,
    class: &'n NodeClass,
    used: Option<&'n InUse>,
) -> impl Iterator<Item = (&'n GresDevices, u64)> + use<'n> {
    let (gres, kind) = (class.gres(ask.name), ask.kind);
    let shared_gpus = move |used| -> u64 {
        let shares = class.gres.iter().filter(|gres| gres.is_shared());
        shares
            .map(|gres| (0..gres.devices.len()).filter(|&at| busy_units(gres, at, used) > 0).count() as u64)
            .sum()
    };
    let mut sharing = used.filter(|_| ask.is_gpu()).map_or(0, shared_gpus);
    let whole: u64 = used
        .filter(|_| ask.is_shared())
        .into_iter()
        .flat_map(|used| used.gres("gpu"))
        .map(|held| held.count)
        .sum();
    let devices = gres.map_or(&[][..], |gres| &gres.devices);
    devices.iter().enumerate().filter_map(move |(at, each)| {
        let busy = gres
            .filter(|gres| !gres.no_consume)
            .zip(used)
            .map_or(0, |(gres, used)| busy_units(gres, at, used));
        let lent = sharing.min(each.count - busy);
        sharing -= lent;
        let taken_whole = (devices.len() - at) as u64 <= whole;
        each.is(kind).then_some((each, if taken_whole { 0 } else { each.count - busy - lent }))
    })
}

pub fn free_units(ask: &GresAsk<&str>, kind: &NodeKind) -> u64 {
    free_devices(ask, kind.class, kind.used).map(|(_, free)| free).fold(0, u64::saturating_add)
}

/// The socket that devices count towards; `None` for those that are as near to one as to another.
fn home(devices: &GresDevices, class: &NodeClass) -> Option<usize> {
    devices
        .sockets
        .first()
        .filter(|_| devices.sockets.len() < class.sockets as usize)
        .map(|&socket| socket as usize)
}

/// The free units that `Cores=` binds to a socket, or with `None` to no socket.
pub fn units_on_socket(ask: &GresAsk<&str>, kind: &NodeKind, socket: Option<usize>) -> u64 {
    let own =
        free_devices(ask, kind.class, kind.used).filter(|(devices, _)| home(devices, kind.class) == socket);
    own.map(|(_, free)| free).fold(0, u64::saturating_add)
}

impl Demand<'_> {
    /// What a node must have if the job is spread over so many. GPUs that are on no socket serve for every socket.
    pub(super) fn least_units(&self, ask: &GresAsk<&str>, kind: &NodeKind, nodes: u32) -> u64 {
        let is_loose = ask.per_socket > 0 && ask.per_node == 0 && units_on_socket(ask, kind, None) > 0;
        let fixed = if is_loose { ask.per_socket } else { self.on_each_node(ask) };
        fixed.max(ask.per_job.div_ceil(nodes.into())).max(ask.per_task)
    }

    /// RestrictedCoresPerGPU: each free GPU keeps some cores of its socket for whichever job gets it.
    /// An exclusive job has them all, unless it asks for some of the GPUs.
    pub(super) fn restrict_cores(&self, kind: &mut NodeKind) {
        let each = u64::from(kind.class.restricted_cores_per_gpu);
        if each == 0
            || self.whole_nodes && !self.shape.gres.iter().any(GresAsk::is_gpu)
            || self.shape.gres.iter().any(GresAsk::is_shared)
        {
            return;
        }
        let asked = self
            .shape
            .gres
            .iter()
            .filter(|ask| ask.is_gpu())
            .map(|ask| self.on_each_node(ask).max(ask.per_job));
        let (mut own, any) =
            (asked.fold(0, u64::saturating_add), GresAsk { name: "gpu", ..GresAsk::default() });
        let mut groups = free_devices(&any, kind.class, kind.used).count() as u64;
        for (devices, free) in free_devices(&any, kind.class, kind.used) {
            // A job-wide count is spread over the sockets.
            let here = if self.counts_gres_per_job() { own.div_ceil(groups.max(1)) } else { own }.min(free);
            let mut kept = (free - here).saturating_mul(each);
            (own, groups) = (own - here, groups.saturating_sub(1));
            for &socket in devices.sockets.iter().rev() {
                if let Some(cores) = kind.cores.get_mut(socket as usize) {
                    let taken = narrow(kept).min(*cores);
                    (*cores, kept) = (*cores - taken, kept - u64::from(taken));
                }
            }
        }
    }

    /// Shares come from one GPU, unless the cluster allows more. Submission overlooks that, and the job waits for ever.
    fn usable_units(
        &self,
        ask: &GresAsk<&str>,
        class: &NodeClass,
        used: Option<&InUse>,
        stage: SelectMode,
    ) -> u64 {
        let from_one_device = stage.is_start() && ask.is_shared() && !self.select.multiple_sharing_gres;
        let join = if from_one_device { u64::max } else { u64::saturating_add };
        free_devices(ask, class, used).map(|(_, free)| free).fold(0, join)
    }

    pub(super) fn fit_gres(
        &self,
        kind: &mut NodeKind,
        least: Least,
        stage: SelectMode,
        found: &mut Shortfalls,
    ) {
        let class = kind.class;
        for ask in &self.shape.gres {
            let mut free = self.usable_units(ask, class, kind.used, stage);
            let used =
                kind.used.map_or(0, |_| self.usable_units(ask, class, None, stage).saturating_sub(free));
            // Bound GPUs count only on a socket that has all of `--gpus-per-socket`.
            if ask.per_socket > 0 && units_on_socket(ask, kind, None) == 0 && free >= self.on_each_node(ask) {
                let has_all = |&socket: &usize| units_on_socket(ask, kind, Some(socket)) >= ask.per_socket;
                let most = (0..kind.cores.len())
                    .map(|socket| units_on_socket(ask, kind, Some(socket)))
                    .max()
                    .unwrap_or(0);
                let sockets = (0..kind.cores.len()).filter(has_all).count() as u32;
                if Some(sockets) < self.shape.counts.sockets_per_node {
                    free = ask.per_socket.saturating_mul(sockets.into()).max(most.min(ask.per_socket - 1));
                }
            }
            let resource = || Resource::Gres { name: ask.name.to_owned(), kind: ask.kind.map(str::to_owned) };
            // `--gres=shard:1 --exclusive` is for all the shares of the node.
            let all = class.gres(ask.name).map_or(0, |gres| gres.count(ask.kind));
            let takes_all = self.whole_nodes && ask.is_shared();
            compare(
                found,
                self.least_units(ask, kind, least.nodes).max(if takes_all { all } else { 0 }),
                free,
                used,
                resource,
            );
            let socket_cpus = u64::from(class.cores_per_socket) * u64::from(self.counted_threads(class));
            compare(found, ask.per_socket.saturating_mul(self.cpus_per_unit(ask)), socket_cpus, 0, || {
                Resource::CpusNearGres
            });
            if self.consumes_memory {
                let served = free_memory(class, kind.used).checked_div(self.memory_per_unit(ask));
                free = free.min(served.unwrap_or(free));
            }
            free = free
                .min(u64::from(kind.cpus).checked_div(self.cpus_beside_tasks(ask)).unwrap_or(free).max(1));
            kind.gres.push(free);
            // `--gpus-per-socket` goes for the node with most sockets, or with most GPUs if they are on none.
            let wanted = match ask.per_socket {
                0 if self.whole_nodes => free,
                0 => self.on_each_node(ask).max(ask.per_job).min(free),
                _ if units_on_socket(ask, kind, None) > 0 => free,
                each => each.saturating_mul(class.sockets.into()).min(free),
            };
            kind.gpus = kind.gpus.saturating_add(if ask.is_gpu() { wanted } else { 0 });
        }
        // Of nodes with one Weight, those that give the job more GPUs come first.
        kind.rank += if self.linear { 0 } else { 0xff - kind.gpus.min(0xff) };
        if found.is_empty() && self.linear {
            self.fit_sockets_of_whole_node(kind, found);
        } else if found.is_empty() && self.binding {
            self.fit_binding(kind, least, found);
        }
    }

    /// With select/linear each bound GPU that is asked for brings one socket, and the job must have them all.
    /// So `--gres=gpu:1` is refused on nodes with GPUs on two sockets.
    fn fit_sockets_of_whole_node(&self, kind: &NodeKind, found: &mut Shortfalls) {
        let (class, sockets) = (kind.class, kind.cores.len());
        for ask in self.shape.gres.iter().filter(|ask| units_on_socket(ask, kind, None) == 0) {
            let with_units = (0..sockets).filter(|&at| units_on_socket(ask, kind, Some(at)) > 0).count();
            let near = ask.per_node.min(with_units as u64) * u64::from(class.cpus / class.sockets.max(1));
            compare(found, class.cpus.into(), near, 0, || Resource::CpusNearGres);
        }
    }

    /// With `--gres-flags=enforce-binding`, cores and GRES are of use only on a socket that has both.
    fn fit_binding(&self, kind: &mut NodeKind, least: Least, found: &mut Shortfalls) {
        for (at, ask) in self.shape.gres.iter().enumerate() {
            let mut near = units_on_socket(ask, kind, None);
            if near > 0 {
                continue;
            }
            for socket in 0..kind.cores.len() {
                match units_on_socket(ask, kind, Some(socket)) {
                    0 => kind.cores[socket] = 0,
                    units if kind.cores[socket] > 0 => near = near.saturating_add(units),
                    _ => {}
                }
            }
            kind.gres[at] = kind.gres[at].min(near);
            if near < self.least_units(ask, kind, least.nodes) {
                kind.cores.fill(0);
            }
        }
        let asked = if self.whole_nodes { kind.cpus } else { least.cpus.min(kind.cpus) };
        kind.cpus = kind.cpus.min(self.packing(kind.class).cpus_on(kind.core_count()));
        compare(found, asked.into(), kind.cpus.into(), kind.busy_cpus(), || Resource::CpusNearGres);
    }
}

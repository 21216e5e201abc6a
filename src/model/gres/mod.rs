//! The GRES that a job asks for.

mod counts;
mod read;

pub(super) use counts::Checker;
pub(super) use read::tres_lists;
pub use read::{GresAmount, GresEntry, Per, gres_entries};

use crate::slurm::tres;

/// What a job or a step asks of one GRES and type. Zero is unset.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct GresAsk<Name> {
    pub name: Name,
    pub kind: Option<Name>,
    pub per_job: u64,
    pub per_node: u64,
    pub per_socket: u64,
    pub per_task: u64,
    pub cpus_each: u64,
    pub memory_each: u64,
    pub tasks_each: u64,
}

pub(super) type GresAsks<'j> = Vec<GresAsk<&'j str>>;

impl GresAsk<&str> {
    pub fn is_gpu(&self) -> bool {
        self.name == "gpu"
    }

    pub fn is_shared(&self) -> bool {
        tres::is_shared(self.name)
    }

    fn has_count(&self) -> bool {
        self.per_job | self.per_node | self.per_socket | self.per_task != 0
    }

    fn set(&mut self, amount: GresAmount, value: u64) {
        *match amount {
            GresAmount::Count(Per::Job) => &mut self.per_job,
            GresAmount::Count(Per::Node) => &mut self.per_node,
            GresAmount::Count(Per::Socket) => &mut self.per_socket,
            GresAmount::Count(Per::Task) => &mut self.per_task,
            GresAmount::CpusEach => &mut self.cpus_each,
            GresAmount::MemoryEach => &mut self.memory_each,
        } = value;
    }

    /// The count that it fixes for a node with so many sockets and tasks.
    pub fn on_a_node(&self, sockets: Option<u32>, tasks: Option<u32>) -> u64 {
        (self.per_node)
            .max(self.per_socket.saturating_mul(sockets.unwrap_or(1).into()))
            .max(self.per_task.saturating_mul(tasks.unwrap_or(0).into()))
    }
}

impl<Name> GresAsk<Name> {
    /// How many that makes for a job of this size.
    pub fn total(&self, nodes: u32, sockets_per_node: Option<u32>, tasks: Option<u32>) -> u64 {
        let sockets = u64::from(nodes) * u64::from(sockets_per_node.unwrap_or(1));
        (self.per_job)
            .max(self.per_node.saturating_mul(nodes.into()))
            .max(self.per_socket.saturating_mul(sockets))
            .max(self.per_task.saturating_mul(tasks.unwrap_or(1).into()))
    }
}

//! What one node could give a job.
//!
//! | Question | Where |
//! |---|---|
//! | Is it big enough as slurm.conf defines it? | `definition` |
//! | What is the most that the job could use of it? | `capacity`, from `cpus`, `memory` and `gres` |
//! | What does it offer the search, once tasks and GRES are matched to its cores? | `offer`, `gres_offer` |

mod capacity;
mod cpus;
mod definition;
mod gres;
mod gres_offer;
mod memory;
mod offer;

pub use capacity::{Kinds, NodeKind};
pub use cpus::Packing;
pub use gres::{free_devices, reaches_every_core};
pub use memory::{free_memory, memory_of_whole_node};
pub use offer::{Offer, Progress};

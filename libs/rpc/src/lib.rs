//! What the roles say to each other, and the transports that carry it.
//!
//! The master, data and coordinator crates never depend on each other. Each implements its service traits here, and
//! reaches the others through a [`Transport`].

pub mod allocation;
mod answers;
pub mod changes;
pub mod cold;
pub mod documents;
pub mod holdings;
pub mod master;
mod membership;
mod network;
pub mod nodes;
pub mod parts;
pub mod rebuilds;
pub mod replication;
pub mod search;
pub mod sessions;
pub mod shards;
pub mod snapshots;
pub mod stored;
mod transport;
mod view;
pub mod wire;

pub use answers::one_each;
pub use membership::{MemberConfig, Membership, Resident};
pub use network::{Candidate, Dialer, Network, Services};
pub use transport::{DataService, Elected, InProcess, Transport};
pub use view::ClusterView;

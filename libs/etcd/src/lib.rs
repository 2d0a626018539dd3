//! The metastore, the election and discovery on etcd. Under `/shoal/CLUSTER/` there are:
//!
//! | Key | Value |
//! |---|---|
//! | `master` | the elected node, on its lease. The revision that created it is the term |
//! | `head` | the newest committed version |
//! | `state/KEY#VERSION#PART` | a record of `shoal_metastore::layout`, as of a version |
//!
//! Every write is a transaction that compares `master` and `head`.

mod client;
mod fold;
mod records;
mod store;
mod term;

pub use client::{Etcd, connect};
pub use store::EtcdStore;

//! Tests that start the real `shoal` binary and speak to it over HTTP.
#![cfg(test)]

mod changes;
mod cluster;
mod cold;
mod faults;
mod formats;
mod harness;
mod import;
mod load;
mod observing;
mod overload;
mod process;
mod rebuilds;
mod recycle_bin;
mod rest;
mod rivers;
mod security;
mod several_nodes;
mod snapshots;

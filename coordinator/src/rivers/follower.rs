//! TEMP
use super::driver::Driver;
pub(super) async fn run(_: &Driver, _: &shoal_rivers::leader::Leader) -> shoal_model::Result<std::convert::Infallible> {
    Err(shoal_model::Error::unsupported("a follower"))
}
pub(super) fn release(_: &shoal_model::ClusterState, _: &shoal_rivers::Definition) -> Option<shoal_rpc::master::Task> {
    None
}

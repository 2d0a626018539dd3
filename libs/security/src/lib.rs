//! Who a caller is, and what the caller may do. Users, roles and keys are records in the cluster state.

mod accounts;
mod authenticator;
mod bearer;
mod grants;
mod limiter;
mod mandate;
mod principal;
mod roles;
mod seal;
mod secrets;
mod signatures;

pub use accounts::{ADMIN, API_KEYS, ApiKey, MAPPINGS, RoleMapping, USERS, User};
pub use authenticator::{Authenticator, Options};
pub use bearer::BearerOptions;
pub use mandate::Mandate;
pub use principal::{Principal, Proof};
pub use roles::{BUILT_IN_ROLES, ROLES, Role};
pub use seal::Seal;
pub use secrets::{Secret, check_password};

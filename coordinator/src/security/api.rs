//! `_plugins/_security`: users, roles and their mappings.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use shoal_model::{ClusterState, Error, ErrorKind, Expected, RecordEdit, RecordKind, Result, chance};
use shoal_rpc::master::Task;
use shoal_security::{
    ADMIN, API_KEYS, BUILT_IN_ROLES, MAPPINGS, Principal, Proof, ROLES, Role, RoleMapping, Secret, USERS, User,
};

use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};

const MAX_NAME_BYTES: usize = 255;
/// A login is compared with every mapping.
const MAX_OF_A_KIND: usize = 10_000;
const ENTRY_BYTES: usize = 4 << 10;

pub(super) fn routes() -> Vec<Route> {
    let kinds: [(_, &[_]); 3] = [
        (USERS, &["/_plugins/_security/api/internalusers/{name}", "/_plugins/_security/api/internalusers"]),
        (ROLES, &["/_plugins/_security/api/roles/{name}", "/_plugins/_security/api/roles"]),
        (MAPPINGS, &["/_plugins/_security/api/rolesmapping/{name}", "/_plugins/_security/api/rolesmapping"]),
    ];
    let of_kind = |(kind, paths): (RecordKind, &'static [&'static str])| {
        [
            Route::new(&[Method::GET], paths, move |it, request| get(it, request, kind)),
            Route::new(&[Method::PUT], &paths[..1], move |it, request| put(it, request, kind)),
            Route::new(&[Method::DELETE], &paths[..1], move |it, request| delete(it, request, kind)),
        ]
    };
    let own = [
        Route::new(
            &[Method::GET],
            &["/_plugins/_security/authinfo", "/_plugins/_security/api/account"],
            describe_caller,
        ),
        Route::new(&[Method::PUT], &["/_plugins/_security/api/account"], change_password),
    ];
    kinds.into_iter().flat_map(of_kind).chain(own).collect()
}

/// While anybody may come in, nobody may plant a user for later.
pub(super) fn caller(request: &Request) -> Result<&Principal> {
    let off = || Error::illegal_argument("authentication is off; start the server with SHOAL_ADMIN_PASSWORD set");
    request.caller.authority.user().map(|user| &*user.principal).ok_or_else(off)
}

/// The parser's own message could quote a password.
fn body(request: &Request) -> Result<Value> {
    let unreadable =
        |why: Error| if why.status() == 400 { Error::parsing("the body must be a JSON object") } else { why };
    request.required_json().map_err(unreadable)
}

pub(super) fn outcome(status: u16, message: String) -> Response {
    Response::json(&json!({"status": if status == 201 { "CREATED" } else { "OK" }, "message": message}))
        .with_status(status)
}

pub(super) fn not_found(name: &str) -> Error {
    Error::new(ErrorKind::ResourceNotFound, format!("Resource '{name}' not found."))
}

fn reserved(kind: RecordKind) -> &'static [&'static str] {
    match kind {
        USERS => &[ADMIN],
        ROLES => BUILT_IN_ROLES,
        _ => &[],
    }
}

fn changeable_name(request: &Request, kind: RecordKind) -> Result<&str> {
    caller(request)?;
    let name = request.params.get("name").unwrap_or_default();
    if reserved(kind).contains(&name) {
        return Err(Error::new(ErrorKind::Security, format!("Resource '{name}' is reserved.")));
    }
    if name.len() > MAX_NAME_BYTES || name.contains(|it: char| it.is_control() || ":*,".contains(it)) {
        let reason = format!("a name may have at most [{MAX_NAME_BYTES}] bytes, and none of [:], [*] and [,]");
        return Err(Error::illegal_argument(reason));
    }
    Ok(name)
}

fn describe(state: &ClusterState, kind: RecordKind, name: &str) -> Option<Value> {
    let is_reserved = reserved(kind).contains(&name);
    let mut shown = match kind {
        ROLES => json!(Role::named(state, name)?),
        USERS if is_reserved => {
            json!(User { opendistro_security_roles: ["all_access".into()].into(), ..User::default() })
        }
        _ => state.record(kind, name)?.value.clone(),
    };
    shown.as_object_mut()?.retain(|key, _| !["hash", "created_millis"].contains(&key.as_str()));
    (shown["reserved"], shown["hidden"], shown["static"]) = (is_reserved.into(), false.into(), false.into());
    Some(shown)
}

async fn get(coordinator: Arc<Coordinator>, request: Request, kind: RecordKind) -> Result<Response> {
    caller(&request)?;
    let state = coordinator.state();
    let all = || reserved(kind).iter().copied().chain(state.records(kind, "").map(|(name, _)| name)).collect();
    let names: Vec<&str> = request.params.get("name").map_or_else(all, |name| vec![name]);
    request.charge.add(names.len() * ENTRY_BYTES)?;
    let entry = |name: &str| Ok((name.to_owned(), describe(&state, kind, name).ok_or_else(|| not_found(name))?));
    Ok(Response::json(&names.into_iter().map(entry).collect::<Result<Map<_, _>>>()?.into()))
}

async fn put(coordinator: Arc<Coordinator>, request: Request, kind: RecordKind) -> Result<Response> {
    let (name, body, state) = (changeable_name(&request, kind)?, body(&request)?, coordinator.state());
    let old = state.record(kind, name);
    if old.is_none() && state.records(kind, "").count() >= MAX_OF_A_KIND {
        return Err(Error::illegal_argument(format!("a cluster may have at most [{MAX_OF_A_KIND}] of these")));
    }
    let check_role = |role: &str| Role::named(&state, role).map(drop).ok_or_else(|| not_found(role));
    let value = match kind {
        ROLES => json!(Role::parse(body)?),
        MAPPINGS => check_role(name).and_then(|()| RoleMapping::parse(body)).map(|mapping| json!(mapping))?,
        _ => {
            let ((user, password), old) = (User::parse(body)?, old.map(|old| old.parse::<User>()).transpose()?);
            user.opendistro_security_roles.iter().try_for_each(|role| check_role(role))?;
            let hash = match (password, &old) {
                (Some(password), _) => coordinator.gate.authenticator.hash(password).await?,
                (None, Some(old)) => old.hash.clone(),
                (None, None) => return Err(Error::illegal_argument("a new user needs a [password]")),
            };
            json!(User {
                hash,
                created_millis: old.map_or_else(chance::wall_clock_millis, |old| old.created_millis),
                ..user
            })
        }
    };
    coordinator.commit_records(vec![kind.put(name, Expected::unchanged(old), &value)?]).await?;
    Ok(if old.is_some() {
        outcome(200, format!("'{name}' updated."))
    } else {
        outcome(201, format!("'{name}' created."))
    })
}

async fn delete(coordinator: Arc<Coordinator>, request: Request, kind: RecordKind) -> Result<Response> {
    let (name, state) = (changeable_name(&request, kind)?, coordinator.state());
    state.record(kind, name).ok_or_else(|| not_found(name))?;
    let keys = state.records(API_KEYS, "").filter(|(_, key)| kind == USERS && key.value["owner"] == name);
    let edits = keys.map(|(id, _)| API_KEYS.delete(id, Expected::Anything));
    coordinator.commit_records(edits.chain([kind.delete(name, Expected::Anything)]).collect()).await?;
    Ok(outcome(200, format!("'{name}' deleted.")))
}

async fn describe_caller(_: Arc<Coordinator>, request: Request) -> Result<Response> {
    let caller = caller(&request)?;
    Ok(Response::json(&json!({
        "user": caller.description(),
        "user_name": caller.name,
        "is_internal_user": caller.proof != Proof::Bearer,
        "backend_roles": caller.backend_roles,
        "roles": caller.roles,
    })))
}

async fn change_password(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        current_password: Secret,
        password: Secret,
    }
    let (caller, state, authenticator) = (caller(&request)?, coordinator.state(), &coordinator.gate.authenticator);
    let Body { current_password, password } = serde_json::from_value(body(&request)?)
        .map_err(|_| Error::illegal_argument("the body must have the strings [current_password] and [password]"))?;
    let stored = state.record(USERS, &caller.name).filter(|_| caller.proof == Proof::Password);
    let refuse =
        || Error::new(ErrorKind::Security, "only an internal user who has logged in by password can change it");
    let user: User = stored.ok_or_else(refuse)?.parse()?;
    if !authenticator.verify(current_password, user.hash.clone()).await? {
        return Err(Error::illegal_argument("Could not validate your current password."));
    }
    let user = User { hash: authenticator.hash(password).await?, ..user };
    coordinator.commit_records(vec![USERS.put(&caller.name, Expected::unchanged(stored), &user)?]).await?;
    Ok(outcome(200, format!("'{}' updated.", caller.name)))
}

impl Coordinator {
    /// Returns once every coordinator in touch goes by them.
    pub(super) async fn commit_records(&self, edits: Vec<RecordEdit>) -> Result<()> {
        let params = crate::http::Params::default();
        crate::admin::change::acknowledge(self, &params, Task::EditRecords(edits)).await.map(drop)
    }
}

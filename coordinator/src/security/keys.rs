//! API keys. One acts for the user who made it, and may be limited further.

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_dsl::json::{object, string};
use shoal_model::units::parse_time;
use shoal_model::{ClusterState, Error, ErrorKind, Expected, Result, chance};
use shoal_security::{API_KEYS, ApiKey, Proof, Role, USERS, User};

use super::api::{caller, not_found, outcome};
use super::permit::Permit;
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};

const DEFAULT_LIFE: &str = "90d";
const MAX_FOR_A_USER: usize = 1000;
const MAX_BODY_BYTES: usize = 8 << 10;

pub(super) fn routes() -> Vec<Route> {
    const ALL: &[&str] = &["/_plugins/_security/api/apitokens"];
    vec![
        Route::new(&[Method::POST], ALL, create),
        Route::new(&[Method::GET], ALL, list),
        Route::new(&[Method::DELETE], &["/_plugins/_security/api/apitokens/{id}"], revoke),
    ]
}

/// With their ids: the caller's own, or everybody's to a caller with the privilege.
fn visible(state: &ClusterState, request: &Request) -> Result<Vec<(String, ApiKey)>> {
    let (caller, sees_all) = (caller(request)?, Permit::current()?.confinement().is_none());
    let is_own = |key: &Value| caller.proof == Proof::Password && key["owner"] == caller.name;
    let keys = state.records(API_KEYS, "").filter(|(_, key)| sees_all || is_own(&key.value));
    keys.map(|(id, key)| Ok((id.to_owned(), key.parse()?))).collect()
}

async fn create(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (caller, state, now) = (caller(&request)?, coordinator.state(), chance::wall_clock_millis());
    if caller.proof != Proof::Password {
        return Err(Error::new(ErrorKind::Security, "only a user who has logged in by password can make an API key"));
    }
    if request.body.len() > MAX_BODY_BYTES {
        return Err(Error::illegal_argument(format!("an API key may take at most [{MAX_BODY_BYTES}] bytes")));
    }
    let mut rest = object("the body", &request.required_json()?)?.clone();
    let name = string("name", &rest.shift_remove("name").ok_or_else(|| Error::validation(["[name] is missing"]))?)?;
    let life = string("expires_in", &rest.shift_remove("expires_in").unwrap_or(DEFAULT_LIFE.into()))?;
    let life = parse_time(&life, "expires_in")?.ok_or_else(|| Error::validation(["[expires_in] must be positive"]))?;
    let limit = (!rest.is_empty()).then(|| Role::parse(rest.into())).transpose()?;

    let own = state.records(API_KEYS, "").filter(|(_, key)| key.value["owner"] == caller.name);
    let (expired, live): (Vec<_>, Vec<_>) = own.partition(|(_, key)| key.value["expires_millis"].as_i64() <= Some(now));
    if live.len() >= MAX_FOR_A_USER {
        return Err(Error::illegal_argument(format!("a user may have at most [{MAX_FOR_A_USER}] API keys")));
    }
    let owner = state.record(USERS, &caller.name).map(|user| user.parse::<User>()).transpose()?.unwrap_or_default();
    let ((id, hash, token), expires_millis) = (ApiKey::mint(), now + life.as_millis() as i64);
    let (owner, owner_created_millis) = (caller.name.clone(), owner.created_millis);
    let key = ApiKey { name, owner, owner_created_millis, hash, created_millis: now, expires_millis, limit };
    let tidying = expired.into_iter().map(|(id, _)| API_KEYS.delete(id, Expected::Anything));
    coordinator.commit_records(tidying.chain([API_KEYS.put(&id, Expected::Absent, &key)?]).collect()).await?;
    Ok(Response::json(&json!({"id": id, "token": token.0, "expires_at": expires_millis})))
}

async fn list(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let describe = |(id, key): (String, ApiKey)| {
        let ApiKey { name, owner, created_millis, expires_millis, limit, .. } = key;
        json!({"id": id, "name": name, "owner": owner, "created_at": created_millis, "expires_at": expires_millis, "limit": limit})
    };
    let keys = visible(&coordinator.state(), &request)?;
    request.charge.add(keys.len() * MAX_BODY_BYTES)?;
    Ok(Response::json(&keys.into_iter().map(describe).collect()))
}

async fn revoke(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let id = request.params.get("id").unwrap_or_default();
    visible(&coordinator.state(), &request)?.iter().find(|(own, _)| own == id).ok_or_else(|| not_found(id))?;
    coordinator.commit_records(vec![API_KEYS.delete(id, Expected::Anything)]).await?;
    Ok(outcome(200, format!("'{id}' deleted.")))
}

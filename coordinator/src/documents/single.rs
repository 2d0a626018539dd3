//! Writing one document.

use std::sync::Arc;

use shoal_model::{Error, Result};
use shoal_resources::Lane;

use super::batch::{Address, Batch, BatchBuilder, Verb};
use super::conditions::{Conditions, INTERNAL_VERSIONING};
use super::send::WriteOptions;
use super::tokens::Tokens;
use super::update::UpdateSpec;
use super::upsert::execute_one;
use crate::Coordinator;
use crate::http::{Params, Request, Response};

pub(super) async fn index(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let default = if request.params.has("id") { Verb::Index } else { Verb::Create };
    let verb = request.params.get("op_type").map_or(Ok(default), Verb::of_op_type)?;
    put(&coordinator, &request, verb).await
}

pub(super) async fn create(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    if let Some(op_type) = request.params.get("op_type").filter(|op_type| !op_type.eq_ignore_ascii_case("create")) {
        return Err(Error::illegal_argument(format!("opType must be 'create', found: [{op_type}]")));
    }
    put(&coordinator, &request, Verb::Create).await
}

async fn put(coordinator: &Arc<Coordinator>, request: &Request, verb: Verb) -> Result<Response> {
    let mut batch = BatchBuilder::new(&request.charge);
    batch.index(verb, address_of(&request.params)?, request.required_body()?.clone())?;
    answer(coordinator, request, batch.finish()?).await
}

pub(super) async fn delete(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let mut batch = BatchBuilder::new(&request.charge);
    batch.delete(address_of(&request.params)?)?;
    answer(&coordinator, &request, batch.finish()?).await
}

pub(super) async fn update(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let bytes = request.body.len();
    let (batch, request) = coordinator.compute(bytes, move || Ok((update_batch(&request)?, request))).await?;
    answer(&coordinator, &request, batch).await
}

fn update_batch(Request { params, body, charge, .. }: &Request) -> Result<Batch> {
    let mut address = address_of(params)?;
    if address.conditions.uses_versions() {
        return Err(Error::validation([INTERNAL_VERSIONING]));
    }
    let retry_on_conflict = params.int("retry_on_conflict")?.unwrap_or_default().into();
    let mut update = UpdateSpec::new(retry_on_conflict, params.fetch_source()?.map(Arc::new));
    update.doc_as_upsert = params.flag("doc_as_upsert", false)?;
    if !body.trim_ascii_start().is_empty() {
        update.read(Tokens::new(body, body), &mut address.conditions, charge)?;
    }
    let mut batch = BatchBuilder::new(charge);
    batch.update(address, update)?;
    batch.finish()
}

/// What a URL says about where its writes go.
pub(super) fn address_of(params: &Params) -> Result<Address<'_>> {
    Ok(Address {
        index: params.get("index").map(Into::into),
        id: params.get("id").map(Into::into),
        routing: params.get("routing").map(Into::into),
        conditions: Conditions::from_params(params)?,
        require_alias: params.flag("require_alias", false)?,
        pipeline: params.get("pipeline").map(Into::into),
        refusal: None,
    })
}

async fn answer(coordinator: &Arc<Coordinator>, request: &Request, batch: Batch) -> Result<Response> {
    let options = WriteOptions::from_params(&request.params)?;
    let _admitted = coordinator.writes.admit(Lane::of(request.params.get("index")), request.body.len())?;
    let report = execute_one(coordinator, batch, options, &request.charge).await?;
    coordinator.compute(report.size(), move || report.single_response()).await
}

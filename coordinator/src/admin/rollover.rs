//! `_rollover`

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_dsl::json::{failed_field, long, object, string, unknown_field};
use shoal_lifecycle::Sizes;
use shoal_model::units::{format_bytes, format_time, parse_bytes, parse_time};
use shoal_model::{
    ClusterState, Error, ErrorKind, IndexDefinition, IndexMeta, IndexSettings, Result, validate_index_name,
};
use shoal_rpc::master::{NewIndex, Rollover, Task};

use super::indices::{self, Activity};
use super::{change, now_millis, stats, templates};
use crate::Coordinator;
use crate::http::{Method, Request, Response, Route};
use crate::resolve::date_math;
use crate::security::permit::Permit;

pub(super) fn routes() -> Vec<Route> {
    let route = Route::new(&[Method::POST], &["/{index}/_rollover", "/{index}/_rollover/{new_index}"], rollover);
    vec![route.params(change::PARAMS).params(&["dry_run", "wait_for_active_shards"])]
}

struct Condition {
    name: String,
    /// As the answer shows it.
    shown: Value,
    limit: u64,
    measure: fn(&IndexMeta, Sizes) -> u64,
}

impl Condition {
    fn parse(name: &str, value: &Value) -> Result<Self> {
        let negative = || Error::illegal_argument(format!("[{name}] must not be negative"));
        let size = || parse_bytes(&string(name, value)?, name)?.ok_or_else(negative);
        let sized = |limit| (limit, json!(format_bytes(limit)));
        let ((limit, shown), measure): (_, fn(&IndexMeta, Sizes) -> u64) = match name {
            "max_age" => {
                let age = parse_time(&string(name, value)?, name)?.ok_or_else(negative)?;
                let age_of = |index: &IndexMeta, _| (now_millis() - index.created_millis).max(0) as u64;
                ((age.as_millis() as u64, json!(format_time(age))), age_of)
            }
            "max_docs" => {
                let docs = u64::try_from(long(name, value)?).map_err(|_| negative())?;
                ((docs, json!(docs)), |_, sizes| sizes.docs)
            }
            "max_size" => (sized(size()?), |_, sizes| sizes.bytes),
            "max_primary_shard_size" => (sized(size()?), |_, sizes| sizes.largest_shard_bytes),
            _ => return Err(unknown_field("conditions", name)),
        };
        Ok(Self { name: name.to_owned(), shown, limit, measure })
    }

    fn label(&self) -> String {
        format!("[{}: {}]", self.name, self.shown.as_str().map_or_else(|| self.shown.to_string(), str::to_owned))
    }
}

fn parse(body: &Value) -> Result<(Vec<Condition>, IndexDefinition)> {
    let (mut conditions, mut definition) = (Vec::new(), IndexDefinition::default());
    for (key, value) in object("rollover", body)? {
        if key == "conditions" {
            let parsed = object(key, value)?.iter().map(|(name, limit)| Condition::parse(name, limit));
            conditions = parsed.collect::<Result<_>>().map_err(|cause| failed_field("rollover", key, cause))?;
        } else if !templates::read_part(&mut definition, key, value)? {
            return Err(unknown_field("rollover", key));
        }
    }
    Ok((conditions, definition))
}

async fn rollover(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let (params, state) = (&request.params, coordinator.state());
    let (conditions, definition) = parse(&request.json()?.unwrap_or(json!({})))?;
    let (target, is_dry) = (params.get("index").unwrap_or_default(), params.flag("dry_run", false)?);
    let permit = Permit::current()?;
    permit.check(target)?;
    if let Some(chosen) = params.get("new_index") {
        permit.check_alias(target, &date_math(chosen)?)?;
    }
    let (old, mut task) = prepare(&state, target, params.get("new_index"), definition)?;
    if !state.is_stream(target) {
        indices::check_creation(&task.new)?;
    }
    let name = task.new.name.clone();
    let wanted = Activity::wanted(params, &settings_of(&state, &old, &task.new)?)?;

    let sizes = if conditions.is_empty() { Sizes::default() } else { sizes(&coordinator, &state, &old).await };
    let is_met = |condition: &Condition| (condition.measure)(&old, sizes) >= condition.limit;
    let outcomes: Map<_, _> = conditions.iter().map(|it| (it.label(), is_met(it).into())).collect();
    task.met_conditions =
        conditions.iter().filter(|it| is_met(it)).map(|it| (it.name.clone(), it.shown.clone())).collect();
    let rolls = !is_dry && (conditions.is_empty() || !task.met_conditions.is_empty());
    let acknowledged = rolls && change::commit(&coordinator, params, Task::Rollover(Box::new(task))).await?;
    Ok(Response::json(&json!({
        "acknowledged": acknowledged,
        "shards_acknowledged": acknowledged && wanted.reached(&coordinator, &name).await,
        "old_index": old.name,
        "new_index": name,
        "rolled_over": rolls,
        "dry_run": is_dry,
        "conditions": outcomes,
    })))
}

fn settings_of(state: &ClusterState, old: &IndexMeta, new: &NewIndex) -> Result<IndexSettings> {
    Ok(match &old.lineage.backs {
        Some(backing) => shoal_compose::backing_index(state, backing)?.settings,
        None => shoal_compose::settings(state, &new.name, &new.definition)?,
    })
}

/// The index that takes the writes now, and the task that replaces it.
pub(super) fn prepare(
    state: &ClusterState,
    target: &str,
    new_name: Option<&str>,
    definition: IndexDefinition,
) -> Result<(Arc<IndexMeta>, Rollover)> {
    let refuse = |reason: &str| Err(Error::illegal_argument(reason));
    let Some(old) = state.write_index(target) else {
        return refuse(&match (state.is_alias(target), state.has_name(target)) {
            (true, _) => format!("rollover target [{target}] does not point to a write index"),
            (_, true) => "rollover target is a [concrete index] but one of [alias,data_stream] was expected".into(),
            _ => format!("rollover target [{target}] does not exist"),
        });
    };
    let new = match (old.lineage.backs.as_ref().filter(|backing| *backing.stream == *target), new_name) {
        (Some(_), Some(_)) => return refuse("new index name may not be specified when rolling over a data stream"),
        (Some(_), _) if definition != IndexDefinition::default() => {
            return refuse(
                "aliases, mappings, and index settings may not be specified when rolling over a data stream",
            );
        }
        (Some(backing), _) => indices::named(&backing.successor().index_name())?,
        (None, Some(name)) => indices::named(name)?,
        (None, None) => indices::named(&next_name(old.lineage.provided_name.as_ref().unwrap_or(&old.name))?)?,
    };
    validate_index_name(&new.name)?;
    if let Some(index) = state.index_named(&new.name) {
        let reason = format!("index [{}/{}] already exists", index.name, index.id);
        return Err(Error::new(ErrorKind::ResourceAlreadyExists, reason).in_index(index));
    }
    let (target, new) = (target.into(), NewIndex { definition, ..new });
    Ok((old.clone(), Rollover { target, old: old.id, new, met_conditions: BTreeMap::new(), copies_aliases: false }))
}

/// Of a name or a date-math expression.
fn next_name(name: &str) -> Result<String> {
    let (bare, end) = name.strip_suffix('>').map_or((name, ""), |bare| (bare, ">"));
    let counted = bare.rsplit_once('-').filter(|(_, digits)| digits.bytes().all(|digit| digit.is_ascii_digit()));
    let next = counted.and_then(|(stem, digits)| Some((stem, digits.parse::<u64>().ok()?.checked_add(1)?)));
    next.map(|(stem, number)| format!("{stem}-{number:06}{end}"))
        .ok_or_else(|| Error::illegal_argument(format!(r"index name [{name}] does not match pattern '^.*-\d+$'")))
}

/// A primary that does not answer counts as empty, which can only put off what waits for a size.
pub(super) async fn sizes(coordinator: &Coordinator, state: &ClusterState, index: &Arc<IndexMeta>) -> Sizes {
    let indices = std::slice::from_ref(index);
    let answers = stats::gather(coordinator, state, indices).await;
    let (copies, primaries) = stats::primaries_first(state, &answers, indices);
    let bytes = || copies[..primaries].iter().map(|stats| stats.store_bytes);
    let docs = copies[..primaries].iter().map(|stats| stats.docs).sum();
    Sizes { docs, bytes: bytes().sum(), largest_shard_bytes: bytes().max().unwrap_or_default() }
}

/// `rollover_info` in the cluster state.
pub(super) fn history(index: &IndexMeta) -> Value {
    let all = index.lineage.rollovers.iter();
    all.map(|(name, it)| (&**name, json!({"met_conditions": it.met_conditions, "time": it.at_millis}))).collect()
}

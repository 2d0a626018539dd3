//! Restoring. The master makes the indices with a seed for each shard, and from there they need no coordinator.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use shoal_jregex::{Pattern, Replacement};
use shoal_model::restore::{IndexOutline, Seed, SeedSource, SnapshotSource, StoredShard};
use shoal_model::settings::{FlatSettings, is_final};
use shoal_model::{Backing, ClusterState, Error, ErrorKind, IndexSettings, Result, ShardId};
use shoal_repository::{Entry, Manifest, REQUESTS_AT_ONCE, Repository, StoredIndex, Summary};
use shoal_rpc::master::Task;
use shoal_rpc::snapshots::Restore;
use shoal_source::glob;

use super::body::Body;
use super::list::EXPANSION;
use super::select::{Selection, select};
use super::{MAX_NAME_BYTES, commit, open_named};
use crate::Coordinator;
use crate::http::{Request, Response};
use crate::resolve::IndexOptions;
use crate::security::{actions, permit::Permit};

const MOST_IGNORED: usize = 1024;

/// What the restores that are still under way read from.
pub(super) fn sources_in_use(state: &ClusterState) -> impl Iterator<Item = SnapshotSource> {
    Seed::all(state).filter_map(|(shard, seed)| match seed.source {
        SeedSource::Snapshot(source) if !state.is_stuck(shard) => Some(source),
        _ => None,
    })
}

struct Options {
    indices: Vec<String>,
    index_options: IndexOptions,
    partial: bool,
    include_global_state: bool,
    include_aliases: bool,
    strips_write_index: bool,
    rename: Rename,
    rename_alias: Rename,
    settings: FlatSettings,
    ignored_settings: Vec<String>,
}

impl Options {
    fn parse(mut body: Body) -> Result<Self> {
        for key in ["source_remote_store_repository", "source_remote_translog_repository"] {
            body.take(key).map_or(Ok(()), |_| Err(Error::unsupported(format_args!("[{key}]"))))?;
        }
        if let Some(kind) = body.text("storage_type")?.filter(|kind| kind != "local") {
            return Err(Error::unsupported(format_args!("the [storage_type] [{kind}]")));
        }
        let strips_write_index = match body.text("alias_write_index_policy")?.map(|it| it.to_lowercase()).as_deref() {
            None | Some("preserve") => false,
            Some("strip_write_index") => true,
            Some(other) => return Err(Error::illegal_argument(format!("Unknown alias_write_index_policy [{other}]"))),
        };
        let prefixed = |name: String| {
            if name.starts_with("index.") || name.starts_with('*') { name } else { format!("index.{name}") }
        };
        let options = Self {
            indices: body.list("indices")?,
            index_options: body.index_options()?,
            partial: body.flag("partial", false)?,
            include_global_state: body.flag("include_global_state", false)?,
            include_aliases: body.flag("include_aliases", true)?,
            strips_write_index,
            rename: Rename::parse(&mut body, "rename_pattern", "rename_replacement")?,
            rename_alias: Rename::parse(&mut body, "rename_alias_pattern", "rename_alias_replacement")?,
            settings: IndexSettings::flatten(&body.object("index_settings")?.unwrap_or_default().into())?,
            ignored_settings: body.list("ignore_index_settings")?.into_iter().map(prefixed).collect(),
        };
        if options.ignored_settings.len() > MOST_IGNORED {
            return Err(Error::illegal_argument(format!(
                "[ignore_index_settings] may have at most [{MOST_IGNORED}] names"
            )));
        }
        body.finish().map(|()| options)
    }
}

struct Rename(Option<(Pattern, Replacement)>);

impl Rename {
    fn parse(body: &mut Body, pattern_key: &str, replacement_key: &str) -> Result<Self> {
        match (body.text(pattern_key)?, body.text(replacement_key)?) {
            (None, None) => Ok(Self(None)),
            (Some(pattern), Some(replacement)) if replacement.len() <= MAX_NAME_BYTES => {
                let pattern = Pattern::java(&pattern, "")?;
                Replacement::parse(&pattern, &replacement).map(|replacement| Self(Some((pattern, replacement))))
            }
            (Some(_), Some(_)) => Err(Error::validation([format!("{replacement_key} is longer than a name may be")])),
            _ => Err(Error::validation([format!("{pattern_key} and {replacement_key} must be given together")])),
        }
    }

    fn apply(&self, name: &Arc<str>) -> Result<Arc<str>> {
        let Some((pattern, replacement)) = &self.0 else { return Ok(name.clone()) };
        let (mut renamed, mut copied) = (String::new(), 0);
        for captures in pattern.captures(name) {
            let captures = captures?;
            let Some(whole) = captures.get(0) else { continue };
            renamed.push_str(&name[copied..whole.start()]);
            renamed.extend(replacement.parts(&captures));
            copied = whole.end();
            if renamed.len() > MAX_NAME_BYTES {
                return Err(Error::illegal_argument(format!(
                    "[{name}] would be renamed to over {MAX_NAME_BYTES} bytes"
                )));
            }
        }
        Ok((renamed + &name[copied..]).into())
    }
}

/// A restore does what these would, so it takes their privileges.
fn check_privileges(state: &ClusterState, plan: &Restore, options: &Options) -> Result<()> {
    let permit = Permit::current()?;
    if options.include_global_state {
        permit.check_cluster("cluster:*")?;
    }
    for (index, _) in &plan.indices {
        let name = index.lineage.backs.as_ref().map_or(&index.name, |backing| &backing.stream);
        let replaces = state.index_named(&index.name).map(|_| actions::DELETE_INDEX);
        [actions::CREATE, actions::INDEX].into_iter().chain(replaces).try_for_each(|it| permit.to(it).check(name))?;
        index.aliases.keys().try_for_each(|alias| permit.to(actions::ALIASES).check(alias))?;
    }
    Ok(())
}

pub(super) async fn restore(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    request.params.refuse(&["source_remote_store_repository"])?;
    let (options, should_wait) =
        (Options::parse(Body::new(request.json()?)?)?, request.params.flag("wait_for_completion", false)?);
    let ((repository, patience), name) = (open_named(&coordinator, &request).await?, request.params.get("snapshot"));
    let name = name.unwrap_or_default();
    let absent = || repository.refusal(ErrorKind::SnapshotRestore, name, "snapshot does not exist");
    let entry = repository.catalog().await?.named(name).cloned().ok_or_else(absent)?;
    request.charge.add(entry.manifest.length as usize * EXPANSION)?;
    let chosen =
        select(&repository.read::<Summary>(entry.summary).await?.indices, &options.indices, options.index_options)?;
    let plan = Planner { repository: &repository, entry: &entry, options: &options, chosen }.plan(&request).await?;
    check_privileges(&coordinator.state(), &plan, &options)?;
    let names: Vec<Arc<str>> = plan.indices.iter().map(|(outline, _)| outline.name.clone()).collect();
    let emptied = plan.indices.iter().flat_map(|(_, seeds)| seeds).filter(|seed| seed.is_none()).count();
    let total: usize = plan.indices.iter().map(|(_, seeds)| seeds.len()).sum();
    commit(&coordinator, Task::Restore(Box::new(plan)), patience).await?;
    if !should_wait {
        return Ok(Response::json(&json!({"accepted": true})));
    }

    let state = coordinator.state();
    let shards: Vec<ShardId> =
        names.iter().filter_map(|name| state.index_named(name)).flat_map(|it| it.shards()).collect();
    let has_started = |state: &ClusterState, shard| state.shard(shard).is_some_and(|it| !it.in_sync.is_empty());
    let mut left = shards.clone();
    let have_ended = |state: &ClusterState| {
        while left.pop_if(|shard| has_started(state, *shard) || state.is_stuck(*shard)).is_some() {}
        left.is_empty()
    };
    let (Ok(state) | Err(state)) = coordinator.view.wait_until(Duration::MAX, have_ended).await;
    let successful = shards.iter().filter(|shard| has_started(&state, **shard)).count().saturating_sub(emptied);
    let counts = json!({"total": total, "failed": total.saturating_sub(successful), "successful": successful});
    Ok(Response::json(&json!({"snapshot": {"snapshot": name, "indices": names, "shards": counts}})))
}

struct Planner<'a> {
    repository: &'a Repository,
    entry: &'a Entry,
    options: &'a Options,
    chosen: Selection,
}

impl Planner<'_> {
    async fn plan(&self, request: &Request) -> Result<Restore> {
        self.check_settings()?;
        let Manifest { mut indices, global_state } = self.repository.read(self.entry.manifest).await?;
        indices.retain(|index| self.chosen.indices.contains(&index.name));
        let added = json!(self.options.settings).to_string().len();
        request
            .charge
            .add(indices.iter().map(|index| index.outline.length as usize + added).sum::<usize>() * EXPANSION)?;
        let old_names: Vec<_> = indices.iter().map(|index| index.name.clone()).collect();
        let planned = stream::iter(indices).map(|index| self.plan_index(index)).buffered(REQUESTS_AT_ONCE);
        let indices: Vec<_> = planned.boxed().try_collect().await?;
        let mut origins = HashMap::new();
        for (old, (IndexOutline { name, .. }, _)) in old_names.iter().zip(&indices) {
            if let Some(other) = origins.insert(name, old) {
                return Err(
                    self.refusal(format!("indices [{other}] and [{old}] are renamed into the same index [{name}]"))
                );
            }
        }
        let global_state = match (self.options.include_global_state, global_state) {
            (false, _) => None,
            (true, Some(blob)) => Some(self.repository.read(blob).await?),
            (true, None) => return Err(self.refusal("the snapshot was taken without the global state".to_owned())),
        };
        let label = format!("{}:{}/{}", self.repository.name(), self.entry.name, self.entry.id);
        Ok(Restore { label, indices, global_state })
    }

    fn check_settings(&self) -> Result<()> {
        let given = self.options.settings.keys().map(|name| ("modify", name));
        let mut changed = given.chain(self.options.ignored_settings.iter().map(|name| ("remove", name)));
        changed.find(|(_, name)| !name.contains('*') && is_final(name)).map_or(Ok(()), |(verb, name)| {
            Err(self.refusal(format!("cannot {verb} UnmodifiableOnRestore setting [{name}] on restore")))
        })
    }

    async fn plan_index(&self, stored: StoredIndex) -> Result<(IndexOutline, Vec<Option<Seed>>)> {
        let options = self.options;
        if !options.partial && stored.shards.iter().any(Option::is_none) {
            return Err(self.refusal(format!("index [{}] wasn't fully snapshotted - cannot restore", stored.name)));
        }
        let mut outline: IndexOutline = self.repository.read(stored.outline).await?;
        self.rename(&mut outline)?;
        outline.settings.retain(|name, _| is_final(name) || !options.ignored_settings.iter().any(|it| glob(it, name)));
        outline.settings.extend(options.settings.clone());
        for (name, mut alias) in std::mem::take(&mut outline.aliases).into_iter().filter(|_| options.include_aliases) {
            if options.strips_write_index && alias.is_write_index == Some(true) {
                alias.is_write_index = Some(false);
            }
            outline.aliases.insert(options.rename_alias.apply(&name)?, alias);
        }
        let seed = |StoredShard { listing, term, .. }| {
            let (repository, snapshot) = (self.repository.name().to_owned(), self.entry.name.clone());
            let source =
                SnapshotSource { repository, snapshot, id: self.entry.id, index: stored.name.clone(), listing };
            Seed { term, source: SeedSource::Snapshot(source) }
        };
        Ok((outline, stored.shards.into_iter().map(|shard| shard.map(&seed)).collect()))
    }

    /// An index of a data stream takes its name from the stream's, or stands alone if the stream was not chosen.
    fn rename(&self, outline: &mut IndexOutline) -> Result<()> {
        let backing = outline.lineage.backs.take().filter(|backing| self.chosen.streams.contains(&backing.stream));
        let name = match backing {
            None => self.options.rename.apply(&outline.name)?,
            Some(old) => {
                let new = Backing { stream: self.options.rename.apply(&old.stream)?, ..Backing::clone(&old) };
                outline.lineage.backs.insert(new.into()).index_name().into()
            }
        };
        if name != outline.name {
            (outline.name, outline.lineage.provided_name) = (name, None);
        }
        Ok(())
    }

    fn refusal(&self, reason: String) -> Error {
        self.repository.refusal(ErrorKind::SnapshotRestore, &format!("{}/{}", self.entry.name, self.entry.id), reason)
    }
}

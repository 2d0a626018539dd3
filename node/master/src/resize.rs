//! Splitting, shrinking and cloning an index into a new one.

use shoal_model::restore::{IndexOutline, Seed, SeedSource};
use shoal_model::settings::FlatSettings;
use shoal_model::{Change, Error, ErrorKind, IndexId, IndexMeta, IndexSettings, KeySpace, Lineage, Result};
use shoal_rpc::snapshots::{Resize, ResizeKind};

use crate::draft::Knowledge;
use crate::snapshots::create_seeded;

const SHARDS: &str = "index.number_of_shards";
const ROUTING_SHARDS: &str = "index.number_of_routing_shards";

pub(crate) fn plan(known: &Knowledge, request: Resize, id: IndexId) -> Result<Vec<Change>> {
    let Resize { kind, source, target, settings: given, aliases } = request;
    let source = known.index(&source)?;
    let mut outline = IndexOutline::of(source);
    outline.settings.remove("index.creation_date");
    outline.settings.remove(ROUTING_SHARDS);
    let shards = if kind == ResizeKind::Shrink { 1 } else { source.keys.shards };
    outline.settings.insert(SHARDS.to_owned(), shards.to_string().into());
    outline.settings.extend(given.clone());
    let settings = IndexSettings::from_flat(outline.settings)?;
    let keys = key_space(kind, source.keys, &settings, &given)?;
    check_source(source, &settings, &target)?;

    let term = known.state.shards(source.id).iter().map(|shard| shard.term).max().unwrap_or_default();
    let seed = Seed { term, source: SeedSource::Index { index: source.id, mapping_version: source.mapping_version } };
    let outline = IndexOutline {
        name: target,
        created_millis: settings.creation_date().unwrap_or(known.now_millis),
        keys,
        settings: settings.explicit,
        mapping: outline.mapping,
        aliases: aliases.into_iter().map(|(name, alias)| (name.into(), alias)).collect(),
        lineage: Lineage::default(),
    };
    create_seeded(known, id, outline, vec![Some(seed); keys.shards as usize])
}

/// The routing shards stay, so that each new shard's keys are a part of one old shard's, or those of whole ones.
fn key_space(kind: ResizeKind, old: KeySpace, settings: &IndexSettings, given: &FlatSettings) -> Result<KeySpace> {
    let asked = settings.key_space()?;
    let (from, to) = (old.shards, asked.shards);
    let may_choose = kind == ResizeKind::Split && from == 1;
    let fault = match kind {
        _ if given.contains_key(ROUTING_SHARDS) && !may_choose => format!("cannot provide {ROUTING_SHARDS} on resize"),
        ResizeKind::Clone if to != from => {
            format!("the number of target shards ({to}) must be the same as the number of source shards ({from})")
        }
        ResizeKind::Shrink if from == 1 => "can't shrink an index with only one shard".to_owned(),
        ResizeKind::Shrink if to > from => {
            format!("the number of target shards [{to}] must be less that the number of source shards [{from}]")
        }
        ResizeKind::Shrink if !from.is_multiple_of(to) => {
            format!("the number of source shards [{from}] must be a multiple of [{to}]")
        }
        ResizeKind::Split if to <= from => {
            format!("the number of source shards [{from}] must be less that the number of target shards [{to}]")
        }
        ResizeKind::Split if !to.is_multiple_of(from) => {
            format!("the number of source shards [{from}] must be a factor of [{to}]")
        }
        _ if may_choose => return Ok(asked),
        _ if old.routing_shards.is_multiple_of(to) => return Ok(KeySpace { shards: to, ..old }),
        _ => {
            let routing_shards = old.routing_shards;
            let reason = format!(
                "the number of routing shards [{routing_shards}] must be a multiple of the target shards [{to}]"
            );
            return Err(Error::new(ErrorKind::IllegalState, reason));
        }
    };
    Err(Error::illegal_argument(fault))
}

fn check_source(source: &IndexMeta, settings: &IndexSettings, target: &str) -> Result<()> {
    source.check_open()?;
    let blocks = source.settings.blocks;
    if !(blocks.write || blocks.read_only) {
        let name = &source.name;
        let reason =
            format!("index {name} must block write operations to resize index. use \"index.blocks.write=true\"");
        return Err(Error::new(ErrorKind::IllegalState, reason));
    }
    let inherited = [("read_only", settings.blocks.read_only), ("metadata", settings.blocks.metadata)];
    match inherited.into_iter().find(|(_, is_on)| *is_on) {
        Some((block, _)) => Err(Error::illegal_argument(format!(
            "target index [{target}] will be blocked by [index.blocks.{block}=true] which is copied from the source \
             index [{}]. Set it to null in the request",
            source.name
        ))),
        None => Ok(()),
    }
}

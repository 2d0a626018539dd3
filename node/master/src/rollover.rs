//! Moving the writes of an alias or a data stream to a new index, in one change.

use shoal_model::{Access, Alias, Change, Error, ErrorKind, IndexId, IndexMeta, Result, RolledOver};
use shoal_rpc::master::Rollover;

use crate::draft::Knowledge;
use crate::{indices, streams};

pub(crate) fn plan(known: &Knowledge, request: Rollover, id: IndexId) -> Result<Vec<Change>> {
    let Rollover { target, old, mut new, met_conditions, copies_aliases } = request;
    let Some(old) = known.state.write_index(&target).filter(|index| index.id == old) else {
        let reason = format!("the write index of [{target}] was changed by another request during the rollover");
        return Err(Error::new(ErrorKind::VersionConflict, reason));
    };
    old.check_block(Access::WriteMetadata)?;
    let mut old = IndexMeta::clone(old);
    old.lineage.rollovers.insert(target.clone(), RolledOver { at_millis: known.now_millis, met_conditions });
    if let Some(backing) = old.lineage.backs.clone().filter(|backing| backing.stream == target) {
        return Ok(known
            .put_index(old)
            .into_iter()
            .chain(streams::add_index(known, backing.successor(), id)?)
            .collect());
    }

    let from_templates = shoal_compose::new_index(&known.state, &new.name, &new.definition)?.aliases;
    if from_templates.iter().any(|(name, _)| **name == *target) {
        return Err(Error::illegal_argument(format!(
            "Rollover alias [{target}] can point to multiple indices, found duplicated alias [[{target}]] in the \
             request or an index template"
        )));
    }
    let is_handed_on = |name: &str| *name == *target || copies_aliases;
    let handed_on: Vec<_> = old.aliases.iter().filter(|(name, _)| is_handed_on(name)).collect();
    let inherited: Vec<_> = handed_on.into_iter().map(|(name, alias)| (name.to_string(), alias.clone())).collect();
    new.definition.aliases.get_or_insert_default().splice(..0, inherited);
    // An alias that names its write index keeps the old one for reading. One that does not can have only one.
    old.aliases.retain(|name, alias: &mut Alias| match alias.is_write_index {
        Some(true) if is_handed_on(name) => alias.is_write_index.replace(false).is_some(),
        _ => *name != target,
    });
    let mut after = known.clone();
    let retired = known.put_index(old);
    retired.iter().for_each(|change| after.state.apply_change(change));
    Ok(retired.into_iter().chain(indices::create(&after, new, id)?).collect())
}

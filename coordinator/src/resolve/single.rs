//! Names that must stand for exactly one index.

use std::sync::Arc;

use bytestring::ByteString;
use shoal_model::{ClusterState, Error, IndexMeta, Result};

use super::date_math;
use super::expand::not_found;
use crate::security::permit::Permit;

/// An index, reached by its own name or through an alias.
#[derive(Clone, Debug)]
pub(crate) struct Single {
    pub index: Arc<IndexMeta>,
    /// The name and index routing of the alias, if it has such routing.
    alias_routing: Option<(String, ByteString)>,
}

impl Single {
    fn new(index: &Arc<IndexMeta>, name: &str) -> Self {
        let routing = index.aliases.get(name).and_then(|alias| alias.index_routing.clone());
        Self { index: index.clone(), alias_routing: routing.map(|routing| (name.to_owned(), routing.into())) }
    }

    /// The routing that the alias imposes, which the request's own must not contradict.
    pub fn alias_routing(&self, requested: Option<&str>) -> Result<Option<&ByteString>> {
        let Some((alias, routing)) = &self.alias_routing else { return Ok(None) };
        match requested {
            Some(requested) if *requested != **routing => Err(Error::illegal_argument(format!(
                "Alias [{alias}] has index routing associated with it [{routing}], and was provided with routing \
                 value [{requested}], rejecting operation"
            ))),
            _ => Ok(Some(routing)),
        }
    }
}

/// The index to read one document from.
pub(crate) fn single_index(state: &ClusterState, name: &str) -> Result<Single> {
    let name = &*date_math(name)?;
    Permit::current()?.check_name(state, name)?;
    if let Some(index) = state.index_named(name) {
        return Ok(Single::new(index, name));
    }
    match state.aliased(name).collect::<Vec<_>>().as_slice() {
        [] => Err(not_found(state, name).with("resource.type", "index_expression")),
        [index] => Ok(Single::new(index, name)),
        several => {
            let mut names: Vec<&str> = several.iter().map(|index| &*index.name).collect();
            names.sort_unstable();
            Err(Error::illegal_argument(format!(
                "alias [{name}] has more than one index associated with it [{}], can't execute a single index op",
                names.join(", ")
            )))
        }
    }
}

/// The index that takes the writes sent to `name`.
pub(crate) fn write_index(state: &ClusterState, name: &str) -> Result<Single> {
    let name = &*date_math(name)?;
    if !state.is_alias(name) && !state.is_stream(name) {
        return single_index(state, name);
    }
    Permit::current()?.check_name(state, name)?;
    state.write_index(name).map(|index| Single::new(index, name)).ok_or_else(|| {
        Error::illegal_argument(format!(
            "no write index is defined for alias [{name}]. The write index may be explicitly disabled using \
             is_write_index=false or the alias points to multiple indices without one being designated as a write index"
        ))
    })
}

//! Storing and deleting index templates.

use std::sync::Arc;

use shoal_model::{Change, ClusterState, Error, ErrorKind, Result, TemplateKind};
use shoal_rpc::master::PutTemplate;
use shoal_source::glob;

pub(crate) fn put(state: &ClusterState, request: PutTemplate) -> Result<Vec<Change>> {
    let PutTemplate { kind, name, template, must_be_new } = request;
    match state.template(kind, &name) {
        Some(_) if must_be_new => Err(Error::illegal_argument(format!("{} [{name}] already exists", kind.noun()))),
        Some(stored) if *stored == template => Ok(Vec::new()),
        _ => {
            shoal_compose::stored(state, kind, &name, &template)?;
            Ok(vec![Change::PutTemplate(kind, name, template)])
        }
    }
}

pub(crate) fn delete(state: &ClusterState, kind: TemplateKind, pattern: &str) -> Result<Vec<Change>> {
    let names: Vec<&Arc<str>> =
        state.templates(kind).map(|(name, _)| name).filter(|name| glob(pattern, name)).collect();
    if names.is_empty() && pattern != "*" {
        return Err(Error::new(ErrorKind::IndexTemplateMissing, format!("index_template [{pattern}] missing")));
    }
    for (user, template) in state.templates(TemplateKind::Composable).filter(|_| kind == TemplateKind::Component) {
        if let Some(part) = template.composed_of.iter().find(|part| glob(pattern, part)) {
            return Err(Error::illegal_argument(format!(
                "component templates [{part}] cannot be removed as they are still in use by index templates [{user}]"
            )));
        }
    }
    let changes: Vec<_> = names.iter().map(|name| Change::DeleteTemplate(kind, Arc::clone(name))).collect();
    let mut after = state.clone();
    changes.iter().for_each(|change| after.apply_change(change));
    match shoal_compose::orphaned_streams(state, &after, names.iter().filter_map(|name| state.template(kind, name))) {
        None => Ok(changes),
        Some(streams) => Err(Error::illegal_argument(format!(
            "unable to remove composable templates [{pattern}] as they are in use by a data streams [{streams}]"
        ))),
    }
}

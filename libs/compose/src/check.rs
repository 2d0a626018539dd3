//! Whether a template may be stored beside those that a cluster has.

use std::collections::BTreeSet;
use std::sync::Arc;

use shoal_mapping::Mapping;
use shoal_model::{Change, ClusterState, Error, ErrorKind, Result, Template, TemplateKind, validate_alias_name};

use shoal_source::glob;

use crate::{HIDDEN, backing_of, is_global, layers, overlapping, sample, stream_template};

/// Every node holds them all.
const MAX_TEMPLATES: usize = 10_000;
const MAX_BYTES: usize = 8 << 20;
/// A new template's patterns are compared with all others.
const MAX_PATTERNS: usize = 256;
const MAX_PATTERNS_IN_ALL: usize = 100_000;
const MAX_NAME_BYTES: usize = 255;
/// Of the templates that one change has the master compose.
const MAX_COMPOSED_BYTES: usize = 64 << 20;

/// The state with this template in it, if that is sound.
pub fn stored(
    state: &ClusterState,
    kind: TemplateKind,
    name: &Arc<str>,
    template: &Arc<Template>,
) -> Result<ClusterState> {
    let mut after = state.clone();
    after.apply_change(&Change::PutTemplate(kind, name.clone(), template.clone()));
    check(&after, kind, name, template)?;
    let both = state.template(kind, name).into_iter().chain([template]).filter(|_| kind == TemplateKind::Composable);
    match orphaned_streams(state, &after, both) {
        None => Ok(after),
        Some(streams) => Err(Error::illegal_argument(format!(
            "composable template [{name}] with index patterns [{}] would cause data streams [{streams}] to no longer \
             match a data stream template",
            template.patterns.join(", ")
        ))),
    }
}

/// Lists the data streams that could roll over before these templates changed, and cannot after.
pub fn orphaned_streams<'a>(
    before: &ClusterState,
    after: &ClusterState,
    changed: impl Iterator<Item = &'a Arc<Template>>,
) -> Option<String> {
    let mut touched = BTreeSet::new();
    for pattern in changed.flat_map(|template| &template.patterns) {
        let streams = before.streams_with_prefix(pattern.split('*').next().unwrap_or_default());
        touched.extend(streams.filter(|stream| glob(pattern, stream)).map(|stream| stream.to_string()));
    }
    touched.retain(|stream| stream_template(after, stream).is_err() && stream_template(before, stream).is_ok());
    (!touched.is_empty()).then(|| Vec::from_iter(touched).join(", "))
}

fn check(state: &ClusterState, kind: TemplateKind, name: &str, template: &Template) -> Result<()> {
    check_names(name, template)?;
    if state.templates(kind).count() > MAX_TEMPLATES
        || state.templates(kind).map(|(_, it)| it.patterns.len()).sum::<usize>() > MAX_PATTERNS_IN_ALL
    {
        let most = format!("[{MAX_TEMPLATES}] templates of a kind, with [{MAX_PATTERNS_IN_ALL}] patterns");
        return Err(invalid(name, format!("a cluster may have at most {most}")));
    }
    if bytes(&template.definition) + bytes(&template.meta) > MAX_BYTES {
        return Err(invalid(name, format!("a template may have at most [{MAX_BYTES}] bytes")));
    }
    let mut left = MAX_COMPOSED_BYTES;
    let mut try_out = |template: &Template| {
        for layer in layers(state, template) {
            let too_much = || Error::illegal_argument(format!("this composes over [{MAX_COMPOSED_BYTES}] bytes"));
            left = left.checked_sub(bytes(layer)).ok_or_else(too_much)?;
        }
        check_sample(state, template)
    };
    if kind != TemplateKind::Composable {
        try_out(template)?;
    }
    match kind {
        TemplateKind::Legacy => Ok(()),
        TemplateKind::Composable => {
            check_company(state, name, template)?;
            let reason = format!("composable template [{name}] template after composition is invalid");
            try_out(template).map_err(|cause| explained(reason, cause))
        }
        TemplateKind::Component => {
            let users = state.templates(TemplateKind::Composable);
            users.filter(|(_, user)| user.composed_of.iter().any(|part| part == name)).try_for_each(
                |(user, template)| {
                    let reason = format!(
                        "updating component template [{name}] results in invalid composable template [{user}] after \
                     templates are merged"
                    );
                    try_out(template).map_err(|cause| explained(reason, cause))
                },
            )
        }
    }
}

fn check_sample(state: &ClusterState, template: &Template) -> Result<()> {
    let index = sample(state, template, "index")?;
    index.aliases.iter().try_for_each(|(alias, _)| validate_alias_name(alias))?;
    if is_global(template) && index.settings.explicit.contains_key(HIDDEN) {
        return Err(Error::illegal_argument(format!("global templates may not specify the setting {HIDDEN}")));
    }
    let index = template.data_stream.as_ref().map_or(Ok(index), |field| backing_of(state, template, field, "index"))?;
    let mapping = index.mapping.as_ref();
    mapping.map_or_else(|| Mapping::empty(&index.settings), |json| Mapping::create(json, &index.settings)).map(drop)
}

fn check_company(state: &ClusterState, name: &str, template: &Template) -> Result<()> {
    let parts = template.composed_of.iter().map(String::as_str);
    let missing: Vec<_> = parts.filter(|part| state.template(TemplateKind::Component, part).is_none()).collect();
    if !missing.is_empty() {
        let missing = missing.join(", ");
        let cause = format!("index template [{name}] specifies component templates [{missing}] that do not exist");
        return Err(invalid(name, cause));
    }
    let mut others = overlapping(state, TemplateKind::Composable, &template.patterns);
    let Some((rival, its)) = others.find(|(other, it)| ***other != *name && it.rank() == template.rank()) else {
        return Ok(());
    };
    Err(Error::illegal_argument(format!(
        "index template [{name}] has index patterns [{}] matching patterns from existing templates [{rival}] with \
         patterns ({rival} => [{}]) that have the same priority [{}], multiple index templates may not match during \
         index creation, please use a different priority",
        template.patterns.join(", "),
        its.patterns.join(", "),
        template.rank(),
    )))
}

fn check_names(name: &str, template: &Template) -> Result<()> {
    let mut faults = Vec::new();
    let mut check = |what: &str, text: &str, forbidden: &str| {
        let found = forbidden.chars().filter(|it| text.contains(*it));
        faults.extend(found.map(|it| format!("{what} must not contain a '{it}'")));
        faults.extend(text.starts_with('_').then(|| format!("{what} must not start with '_'")));
        faults.extend((text.len() > MAX_NAME_BYTES).then(|| format!("{what} is over {MAX_NAME_BYTES} bytes")));
    };
    check("name", name, " ,#*");
    for pattern in template.patterns.iter().take(MAX_PATTERNS) {
        check(&format!("index_pattern [{pattern}]"), pattern, " ,#:\"\\<|>/?");
    }
    faults.extend((name != name.to_lowercase()).then(|| "name must be lower cased".into()));
    let is_crowded = template.patterns.len().max(template.composed_of.len()) > MAX_PATTERNS;
    faults.extend(is_crowded.then(|| format!("there may be at most {MAX_PATTERNS} patterns, and as many components")));
    if faults.is_empty() { Ok(()) } else { Err(invalid(name, Error::validation(faults).reason())) }
}

fn bytes(part: &impl serde::Serialize) -> usize {
    serde_json::to_vec(part).map_or(0, |json| json.len())
}

fn invalid(name: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidIndexTemplate, format!("index_template [{name}] invalid, cause [{cause}]"))
}

/// Clients often show only the first reason, so it repeats the cause.
fn explained(reason: String, cause: Error) -> Error {
    Error::illegal_argument(format!("{reason}: {}", cause.reason())).caused_by(cause)
}

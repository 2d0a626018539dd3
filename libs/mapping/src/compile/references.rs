//! Where one field names another: aliases, `copy_to`, and the paths of completion contexts.

use shoal_model::{Error, ErrorKind, Result};
use shoal_rows::FieldId;

use crate::definition::invalid;
use crate::layout::{Layout, Name};
use crate::{ContextKind, Field, FieldKind};

pub(super) struct Alias {
    pub name: String,
    pub target: String,
    pub scope: Option<FieldId>,
}

/// Adds the aliases to the layout's names, and sorts those.
pub(super) fn index_names(layout: &mut Layout, aliases: Vec<Alias>) -> Result<()> {
    sort_names(layout)?;
    let name = |alias: &Alias| Ok(Name { field: target(layout, alias, &aliases)?, alias: Some(alias.name.clone()) });
    let resolved = aliases.iter().map(name).collect::<Result<Vec<_>>>()?;
    if resolved.is_empty() {
        return Ok(());
    }
    layout.names.extend(resolved);
    sort_names(layout)
}

fn sort_names(layout: &mut Layout) -> Result<()> {
    let mut names = std::mem::take(&mut layout.names);
    names.sort_by(|a, b| layout.text_of(a).cmp(layout.text_of(b)));
    if let Some([name, _]) = names.array_windows().find(|[a, b]| layout.text_of(a) == layout.text_of(b)) {
        return Err(invalid(format!("Field [{}] is defined more than once", layout.text_of(name))));
    }
    layout.names = names;
    Ok(())
}

fn target(layout: &Layout, Alias { name, target, scope }: &Alias, aliases: &[Alias]) -> Result<FieldId> {
    let refusal = |rule: &str| format!("Invalid [path] value [{target}] for field alias [{name}]: an alias {rule}.");
    let Some(field) = layout.field(target) else {
        return Err(invalid(refusal(match aliases.iter().any(|other| other.name == *target) {
            true if name == target => "cannot refer to itself",
            true => "cannot refer to another alias",
            false => "must refer to an existing field in the mappings",
        })));
    };
    if field.nested == *scope {
        return Ok(field.id);
    }
    let described = |what: &str, scope| match path_of(layout, scope) {
        Some(path) => format!("{what}'s nested scope is [{path}]"),
        None => format!("{what} is not nested"),
    };
    let (ours, theirs) = (described("The alias", *scope), described("the target", field.nested));
    Err(Error::illegal_argument(refusal(&format!(
        "must have the same nested scope as its target. {ours}, but {theirs}"
    ))))
}

fn path_of(layout: &Layout, scope: Option<FieldId>) -> Option<&str> {
    Some(&layout.nested_by_id(scope?)?.path)
}

pub(crate) fn check_references(layout: &Layout) -> Result<()> {
    for field in &layout.mapped {
        field.intake.copy_to.iter().try_for_each(|target| check_copy(layout, field, target))?;
        let FieldKind::Completion(completion) = &field.kind else { continue };
        for context in completion.contexts.iter().filter(|context| context.kind != ContextKind::Category) {
            let Some(path) = &context.path else { continue };
            let fault = match layout.field(path) {
                Some(Field { kind: FieldKind::GeoPoint, .. }) => continue,
                Some(other) => format!("must be mapped to geo_point, found [{}]", other.type_name()),
                None => "is not defined in the mapping".to_owned(),
            };
            return Err(Error::new(
                ErrorKind::Parse,
                format!("field [{path}] referenced in context [{}] {fault}", context.name),
            ));
        }
    }
    Ok(())
}

fn check_copy(layout: &Layout, field: &Field, target: &str) -> Result<()> {
    let (object, rest) = layout.descend(target);
    let object = &layout.objects[object];
    let is_under_a_field =
        !object.is_flat && target.rsplit_once('.').is_some_and(|(parent, _)| layout.field(parent).is_some());
    let mut scopes = std::iter::successors(field.nested, |&id| layout.nested_by_id(id)?.parent);
    Err(Error::illegal_argument(if layout.parent_field(field).is_some() {
        format!("[copy_to] may not be used to copy from a multi-field: [{}]", field.name)
    } else if is_under_a_field {
        format!("[copy_to] may not be used to copy to a multi-field: [{target}]")
    } else if rest.is_empty() && !target.is_empty() {
        format!("Cannot copy to field [{target}] since it is mapped as an object")
    } else if object.scope.is_some_and(|wanted| !scopes.any(|scope| scope == wanted)) {
        let [from, to] = [field.nested, object.scope].map(|scope| path_of(layout, scope).unwrap_or("null"));
        format!(
            "Illegal combination of [copy_to] and [nested] mappings: [copy_to] may only copy data to the current nested \
             document or any of its parents, however one [copy_to] directive is trying to copy data from nested object \
             [{from}] to [{to}]"
        )
    } else {
        return Ok(());
    }))
}

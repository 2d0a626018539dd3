//! Processors that set, move and remove fields.

use foldhash::HashSet;
use shoal_model::{Error, ErrorKind, Result};
use shoal_script::Value;
use shoal_source::glob;

use super::{Processor, absent, wrong_type};
use crate::Document;
use crate::config::{Compiler, Config};
use crate::template::{Text, Tree};

fn value_of(config: &Config) -> Result<Tree> {
    Tree::parse(config.require("value", config.optional("value"))?)
}

fn no_path(what: &str) -> Error {
    Error::illegal_argument(format!("{what} path cannot be null nor empty"))
}

pub(super) fn set(config: &Config, _: &Compiler) -> Result<Processor> {
    let (field, value) = (config.template("field")?, value_of(config)?);
    let overrides = config.flag("override", true)?;
    let ignores_empty = config.flag("ignore_empty_value", false)? && matches!(value, Tree::Text(Text::Template(_)));
    Ok(Box::new(move |document| {
        let field = field.render(document)?;
        if !overrides && document.find_non_null(&field).is_some() {
            return Ok(());
        }
        let value = value.render(document)?;
        if ignores_empty && value.as_str() == Some("") { Ok(()) } else { document.set(&field, value) }
    }))
}

pub(super) fn append(config: &Config, _: &Compiler) -> Result<Processor> {
    let (field, value) = (config.template("field")?, value_of(config)?);
    let allows_duplicates = config.flag("allow_duplicates", true)?;
    Ok(Box::new(move |document| document.append(&field.render(document)?, value.render(document)?, allows_duplicates)))
}

pub(super) fn fail(config: &Config, _: &Compiler) -> Result<Processor> {
    let message = config.template("message")?;
    Ok(Box::new(move |document| Err(Error::new(ErrorKind::FailProcessor, message.render(document)?))))
}

/// The one of two lists that is given, and whether it is the second, which names what to keep.
fn either(config: &Config, names: [&'static str; 2]) -> Result<(Vec<String>, bool)> {
    match (config.one_or_more_strings(names[0])?, config.one_or_more_strings(names[1])?) {
        (Some(removed), None) => Ok((removed, false)),
        (None, Some(kept)) => Ok((kept, true)),
        _ => Err(config.refuse(names[0], format_args!("either {} or {} must be set", names[0], names[1]))),
    }
}

fn remove_where(document: &Document, is_unwanted: impl Fn(&str) -> bool) -> Result<()> {
    for name in document.source_fields()? {
        document.allowance.check(0)?;
        if is_unwanted(&name) {
            document.root.remove_member(&name);
        }
    }
    Ok(())
}

pub(super) fn remove(config: &Config, _: &Compiler) -> Result<Processor> {
    let (fields, keeps) = either(config, ["field", "exclude_field"])?;
    let fields = fields.iter().map(|field| Text::parse(field)).collect::<Result<Vec<_>>>()?;
    let ignores_missing = config.flag("ignore_missing", false)?;
    if keeps {
        return Ok(Box::new(move |document| {
            let mut kept = HashSet::default();
            for field in &fields {
                kept.extend(Some(field.render(document)?).filter(|name| document.root.get(name).is_some()));
                document.allowance.check(0)?;
            }
            remove_where(document, |name| !kept.contains(name))
        }));
    }
    Ok(Box::new(move |document| {
        fields.iter().try_for_each(|field| match &*field.render(document)? {
            field if document.find(field).is_some() => remove_one(document, field),
            _ if ignores_missing => document.allowance.check(0),
            "" => Err(no_path("field")),
            field => Err(absent(field)),
        })
    }))
}

fn remove_one(document: &Document, field: &str) -> Result<()> {
    let version_type = || document.root.get("_version_type").and_then(|it| it.as_str().map(str::to_owned));
    let why = match field {
        "_index" | "_version" | "_version_type" => String::new(),
        "_id" if let Some(external) = version_type().filter(|name| name != "internal") => {
            format!(" when specifying external version for the document, version_type: {external}")
        }
        _ => return document.remove(field).map(drop),
    };
    Err(Error::illegal_argument(format!("cannot remove metadata field [{field}]{why}")))
}

pub(super) fn remove_by_pattern(config: &Config, _: &Compiler) -> Result<Processor> {
    const NAMES: [&str; 2] = ["field_pattern", "exclude_field_pattern"];
    let (patterns, keeps) = either(config, NAMES)?;
    let name = NAMES[usize::from(keeps)];
    let fault = |pattern: &String| {
        let rule = match pattern.chars().find(|c| "#: \"\\<|,>/?".contains(*c)) {
            _ if pattern.starts_with('_') => "start with '_'".to_owned(),
            Some(c @ ('#' | ':')) => format!("contain a '{c}'"),
            Some(_) => r#"contain the following characters [ , ", *, \, <, |, ,, >, /, ?]"#.to_owned(),
            None => return None,
        };
        Some(format!("{name} [{pattern}] must not {rule}"))
    };
    let faults: Vec<String> = patterns.iter().filter_map(fault).collect();
    if !faults.is_empty() {
        return Err(config.refuse(name, Error::validation(faults)));
    }
    Ok(Box::new(move |document| {
        remove_where(document, |name| patterns.iter().any(|pattern| glob(pattern, name)) != keeps)
    }))
}

pub(super) fn rename(config: &Config, _: &Compiler) -> Result<Processor> {
    let (field, target) = (config.template("field")?, config.template("target_field")?);
    let (ignores_missing, overrides) = (config.flag("ignore_missing", false)?, config.flag("override_target", false)?);
    Ok(Box::new(move |document| {
        let (field, target) = (field.render(document)?, target.render(document)?);
        let Some(value) = document.find(&field) else {
            let is_past_end = |(list, _)| document.find(list).is_some_and(|list| list.list_length().is_some());
            return match field.rsplit_once('.') {
                _ if ignores_missing => Ok(()),
                _ if field.is_empty() => Err(no_path("field")),
                Some(parts) if is_past_end(parts) => document.get(&field).map(drop),
                _ => Err(absent(&field)),
            };
        };
        if !overrides && document.find(&target).is_some() {
            return Err(Error::illegal_argument(format!("field [{target}] already exists")));
        }
        // The field goes first, so that `a` can become `a.b`.
        document.remove(&field)?;
        document.set(&target, value.clone()).or_else(|error| document.set(&field, value).and(Err(error)))
    }))
}

pub(super) fn copy(config: &Config, _: &Compiler) -> Result<Processor> {
    let (source, target) = (config.template("source_field")?, config.template("target_field")?);
    let (ignores_missing, overrides) = (config.flag("ignore_missing", false)?, config.flag("override_target", false)?);
    let removes_source = config.flag("remove_source", false)?;
    Ok(Box::new(move |document| {
        let (source, target) = (source.render(document)?, target.render(document)?);
        let refuse = |reason: String| Err(Error::illegal_argument(reason));
        match document.find(&source) {
            None if ignores_missing => Ok(()),
            None if source.is_empty() => Err(no_path("source field")),
            None => refuse(format!("source field [{source}] doesn't exist")),
            _ if target.is_empty() => Err(no_path("target field")),
            _ if source == target => refuse("source field path and target field path cannot be same".into()),
            _ if !overrides && document.find_non_null(&target).is_some() => {
                refuse(format!("target field [{target}] already exists"))
            }
            Some(value) => {
                document.set(&target, value.deep_copy()?)?;
                if removes_source { document.remove(&source).map(drop) } else { Ok(()) }
            }
        }
    }))
}

pub(super) fn expand_dots(config: &Config, _: &Compiler) -> Result<Processor> {
    let (field, within) = (config.string("field")?, config.optional_string("path")?);
    let rules = [
        (!field.contains('.'), "field does not contain a dot"),
        (field.starts_with('.') || field.ends_with('.'), "Field can't start or end with a dot"),
        (field.contains(".."), "No space between dots"),
    ];
    if let Some((_, fault)) = rules.into_iter().find(|(broken, _)| *broken) {
        return Err(config.refuse("field", fault));
    }
    let path = within.as_ref().map_or_else(|| field.clone(), |within| format!("{within}.{field}"));
    Ok(Box::new(move |document| {
        let map = within.as_ref().map_or_else(|| Ok(document.root.clone()), |within| document.get(within))?;
        if !map.is_map() {
            return Err(wrong_type(within.as_deref().unwrap_or_default(), &map, "java.util.Map"));
        }
        let Some(value) = map.get(&field) else { return Ok(()) };
        let parents = path.match_indices('.').map(|(at, _)| &path[..at]);
        let mut found = parents.map_while(|parent| Some((parent, document.find(parent)?)));
        let is_leaf = |value: &Value| !value.is_map() && value.list_length().is_none();
        if let Some((parent, _)) = found.find(|(_, value)| is_leaf(value)) {
            let reason =
                format!("cannot expend [{path}], because [{parent}] is not an object field, but a value field");
            return Err(Error::illegal_argument(reason));
        }
        document.set_or_append(&path, value)?;
        map.remove_member(&field);
        Ok(())
    }))
}

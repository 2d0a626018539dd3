//! `fingerprint`: the same hash that OpenSearch gives, so that ids made from it stay the same.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use sha1::Digest;
use shoal_model::Result;
use shoal_script::Value;

use super::{Processor, absent};
use crate::config::{Compiler, Config};
use crate::{Document, metadata};

/// The text of each leaf, by its path.
#[derive(Default)]
struct Leaves {
    texts: BTreeMap<String, String>,
    bytes: usize,
}

impl Leaves {
    fn add(&mut self, path: String, value: &Value, document: &Document) -> Result<()> {
        document.allowance.check(self.bytes)?;
        if value.is_map() {
            return value
                .members()?
                .iter()
                .try_for_each(|(key, value)| self.add(format!("{path}.{key}"), value, document));
        }
        let text = value.to_text()?;
        self.bytes += 2 * (path.len() + text.len() + 2 * size_of::<String>());
        self.texts.insert(path, text);
        Ok(())
    }
}

fn hash<D: Digest>(text: &str) -> String {
    BASE64_STANDARD.encode(D::digest(text.as_bytes()))
}

pub(super) fn fingerprint(config: &Config, _: &Compiler) -> Result<Processor> {
    let names = |option| match config.optional_strings(option)?.unwrap_or_default() {
        names if names.iter().any(String::is_empty) => {
            Err(config.refuse(option, "field name cannot be null nor empty"))
        }
        names => Ok(BTreeSet::from_iter(names)),
    };
    let (fields, excluded) = (names("fields")?, names("exclude_fields")?);
    if !fields.is_empty() && !excluded.is_empty() {
        return Err(config.refuse("fields", "either fields or exclude_fields can be set"));
    }
    let (target, ignores_missing) =
        (config.string_or("target_field", "fingerprint")?, config.flag("ignore_missing", false)?);
    let method = config.string_or("hash_method", "SHA-1@2.16.0")?;
    let hash = match method.to_ascii_uppercase().strip_suffix("@2.16.0") {
        Some("MD5") => hash::<md5::Md5>,
        Some("SHA-1") => hash::<sha1::Sha1>,
        Some("SHA-256") => hash::<sha2::Sha256>,
        Some("SHA3-256") => hash::<sha3::Sha3_256>,
        _ => {
            let known = "MD5@2.16.0, SHA-1@2.16.0, SHA-256@2.16.0 or SHA3-256@2.16.0";
            return Err(config.refuse("hash_method", format_args!("hash method must be {known}")));
        }
    };
    Ok(Box::new(move |document| {
        let chosen = match fields.is_empty() {
            true => document.root.members()?.into_iter().map(|(name, value)| (name, Some(value))).collect(),
            false => Vec::from_iter(fields.iter().map(|name| (name.clone(), document.find(name)))),
        };
        let mut groups = BTreeMap::new();
        let mut leaves = Leaves::default();
        for (name, value) in
            chosen.into_iter().filter(|(name, _)| !metadata::is_field(name) && !excluded.contains(name))
        {
            match value {
                // A copy is no deeper than the stack can follow.
                Some(value) => leaves.add(name.clone(), &value.deep_copy()?, document)?,
                None if ignores_missing => {}
                None => return Err(absent(&name)),
            }
            groups.insert(name, std::mem::take(&mut leaves.texts));
        }
        let leaves = groups.values().flatten();
        let joined: String =
            leaves.map(|(path, text)| format!("|{path}|{}:{text}", text.encode_utf16().count())).collect();
        if joined.is_empty() {
            Ok(())
        } else {
            document.set(&target, format!("{method}:{}", hash(&(joined + "|"))).into())
        }
    }))
}

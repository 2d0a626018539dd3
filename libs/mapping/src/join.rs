//! The `join` field: which documents are the parents of which.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use shoal_model::{Error, Result};
use shoal_rows::FieldId;

use crate::definition::{invalid, texts};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Join {
    pub name: String,
    /// A keyword: each document's name in the relations.
    pub field: FieldId,
    pub(crate) relations: Relations,
    /// By parent.
    pub(crate) id_fields: BTreeMap<String, FieldId>,
}

impl Join {
    pub fn parent_of(&self, child: &str) -> Option<&str> {
        self.relations.parent_of(child)
    }

    pub fn children_of(&self, parent: &str) -> Option<&[String]> {
        self.relations.0.get(parent).map(Vec::as_slice)
    }

    /// A keyword that holds a parent's id, on that parent and on each of its children.
    pub fn id_field(&self, parent: &str) -> Option<FieldId> {
        self.id_fields.get(parent).copied()
    }
}

/// The children of each parent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Relations(pub BTreeMap<String, Vec<String>>);

impl Relations {
    pub fn read(json: &Value, field: &str) -> Result<Self> {
        let members = json.as_object().ok_or_else(|| invalid(format!("[relations] of [{field}] must be an object")))?;
        let (mut relations, mut seen) = (BTreeMap::new(), BTreeSet::new());
        for (parent, children) in members {
            let children = BTreeSet::from_iter(texts(children));
            if let Some(child) = children.iter().find(|&child| !seen.insert(child.clone())) {
                let reason =
                    format!("invalid definition for join field [{field}]:\n[[{child}] cannot have multiple parents]");
                return Err(Error::illegal_argument(reason));
            }
            relations.insert(parent.clone(), Vec::from_iter(children));
        }
        Ok(Self(relations))
    }

    pub fn to_json(&self) -> Value {
        let shown =
            |children: &[String]| if let [only] = children { only.as_str().into() } else { Value::from(children) };
        self.0.iter().map(|(parent, children)| (parent, shown(children))).collect()
    }

    fn parent_of(&self, child: &str) -> Option<&str> {
        let has_child = |children: &[String]| children.binary_search_by(|other| other.as_str().cmp(child)).is_ok();
        self.0.iter().find(|(_, children)| has_child(children)).map(|(parent, _)| parent.as_str())
    }

    /// Relations may be added, unless documents that exist would then lack an id.
    pub fn check_update(&self, new: &Self, field: &str) -> Result<()> {
        let mut conflicts = Vec::new();
        for (parent, children) in &self.0 {
            match new.0.get(parent) {
                None => conflicts.push(format!("cannot remove parent [{parent}] in join field [{field}]")),
                Some(kept) => conflicts.extend(
                    (children.iter().filter(|child| kept.binary_search(child).is_err()))
                        .map(|child| format!("cannot remove child [{child}] in join field [{field}]")),
                ),
            }
        }
        for (parent, children) in &new.0 {
            if !self.0.contains_key(parent) && self.parent_of(parent).is_some() {
                conflicts.push(format!("cannot create parent [{parent}] from an existing child"));
            }
            let demoted =
                children.iter().filter(|&child| self.0.contains_key(child) && self.parent_of(child).is_none());
            conflicts.extend(demoted.map(|child| format!("cannot create child [{child}] from an existing parent")));
        }
        if conflicts.is_empty() {
            return Ok(());
        }
        let reason = format!("Mapper for [{field}] conflicts with existing mapping:\n[{}]", conflicts.join(", "));
        Err(Error::illegal_argument(reason))
    }
}

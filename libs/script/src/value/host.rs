//! Maps and lists as the rest of Shoal edits them, between runs of a script.

use shoal_model::Result;

use super::{Items, List, ListKind, Map, Value, sort};
use crate::fault::{Fault, Flow};
use crate::meter;

fn outside<T>(work: impl FnOnce() -> Flow<T>) -> Result<T> {
    meter::restart();
    work().map_err(Fault::into_cause)
}

impl Value {
    /// The class that it would have in a document which OpenSearch has parsed.
    pub fn java_class(&self) -> String {
        match self {
            _ if self.is_map() => "java.util.HashMap".to_owned(),
            Self::List(_) | Self::Map(_) => format!("java.util.{}", self.class()),
            Self::Date(_) => format!("java.time.{}", self.class()),
            _ => format!("java.lang.{}", self.class()),
        }
    }

    pub fn is_map(&self) -> bool {
        self.as_map().is_some()
    }

    /// `None` unless it is a list or an array.
    pub fn list_length(&self) -> Option<usize> {
        self.as_list().map(List::len)
    }

    /// A map's keys, as text, and values.
    pub fn members(&self) -> Result<Vec<(String, Value)>> {
        outside(|| {
            let (keys, values) = self.map()?.entries()?;
            keys.iter().zip(values.iter()).map(|(key, value)| Ok((key.text()?, value.clone()))).collect()
        })
    }

    pub fn set_member(&self, key: &str, value: Value) -> Result<()> {
        outside(|| self.map()?.put(key.into(), value).map(drop))
    }

    pub fn remove_member(&self, key: &str) -> Option<Value> {
        self.as_map()?.remove_named(key)
    }

    pub fn item(&self, index: usize) -> Option<Value> {
        self.as_list()?.borrow().get(index).cloned()
    }

    pub fn set_item(&self, index: usize, value: Value) -> Result<()> {
        outside(|| self.whole_list()?.set(index as i64, value).map(drop))
    }

    pub fn remove_item(&self, index: usize) -> Result<Value> {
        outside(|| self.whole_list()?.remove(index as i64))
    }

    pub fn push(&self, value: Value) -> Result<()> {
        outside(|| self.whole_list()?.append(&[value]))
    }

    pub fn contains(&self, wanted: &Value) -> Result<bool> {
        outside(|| {
            let items = self.whole_list()?.borrow();
            items.iter().map(|item| item.equals(wanted)).find(|same| !matches!(same, Ok(false))).unwrap_or(Ok(false))
        })
    }

    /// A new list of its items in their natural order.
    pub fn sorted(&self, is_descending: bool) -> Result<Value> {
        outside(|| {
            let mut items = self.elements()?;
            sort(&mut items, &mut |a, b| if is_descending { b.compare(a) } else { a.compare(b) })?;
            Ok(items.into_list(ListKind::List))
        })
    }

    /// A copy that shares no map or list with it.
    pub fn deep_copy(&self) -> Result<Value> {
        outside(|| self.copy_at(0))
    }

    fn copy_at(&self, depth: usize) -> Flow<Value> {
        let depth = meter::descend(depth)?;
        Ok(match self {
            Self::List(list) => {
                Items::try_collect(list.borrow().iter().map(|item| item.copy_at(depth)))?.into_list(list.kind)
            }
            Self::Map(map) => {
                let (copy, (keys, values)) = (Map::new(map.order, map.is_set), map.entries()?);
                for (key, value) in keys.iter().zip(values.iter()) {
                    copy.put(key.clone(), value.copy_at(depth)?)?;
                }
                Self::Map(copy)
            }
            _ => self.clone(),
        })
    }

    fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    fn whole_list(&self) -> Flow<&List> {
        self.as_list().ok_or_else(|| self.mismatch("a List"))
    }

    fn map(&self) -> Flow<&Map> {
        self.as_map().ok_or_else(|| self.mismatch("a Map"))
    }
}

//! What makes an index agree with its `SearchIndex`.

use std::collections::BTreeMap;

use hyper::Method;
use serde_json::{Value, json};

use super::{Call, Declared, Resource};
use crate::api::{Managed, SearchIndex};
use crate::json::{first_difference, flatten, without_nulls};
use crate::rest::segment;

const SHARDS: &str = "index.number_of_shards";

impl SearchIndex {
    fn settings(&self) -> BTreeMap<String, Value> {
        let written = self.spec.definition.settings.iter().flat_map(|settings| flatten(&settings.0));
        written
            .map(|(name, value)| (format!("index.{}", name.strip_prefix("index.").unwrap_or(&name)), value))
            .collect()
    }

    /// The number in the spec, unless the index has that, or has split beyond it by its target size.
    fn shards_wanted(&self, live: &Value) -> Option<u64> {
        let number = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok());
        let settings = self.settings();
        let (wanted, has) = (number(settings.get(SHARDS)?)?, number(&live[SHARDS])?);
        let splits = settings.get("index.resharding.target_shard_size").is_some_and(|size| !size.is_null());
        (has < wanted || has > wanted && !splits).then_some(wanted)
    }

    fn put(&self, what: String, below: &str, body: Value) -> Call {
        Call { what, method: Method::PUT, path: self.path() + below, body: Some(body) }
    }

    /// One call for each, so that a setting which cannot change holds up no other.
    fn settings_calls(&self, live: &Value, managed: &Managed) -> impl Iterator<Item = Call> {
        let mut wanted = self.settings();
        for dropped in &managed.settings {
            wanted.entry(dropped.clone()).or_insert(Value::Null);
        }
        wanted.retain(|name, value| match value {
            // An index always lists the numbers of its shards, and that one cannot be reset.
            Value::Null => !live[name].is_null() && name != SHARDS,
            _ if name == SHARDS => self.shards_wanted(live).is_some(),
            _ => first_difference(value, &live[name]).is_some(),
        });
        wanted
            .into_iter()
            .map(|(name, value)| self.put(format!("set [{name}] to {value}"), "/_settings", json!({name: value})))
    }

    fn alias_calls(&self, live: &Value, managed: &Managed) -> Vec<Call> {
        let wanted = self.spec.definition.aliases.clone().unwrap_or_default();
        let path = |name: &str| format!("/_alias/{}", segment(name));
        let differing = wanted.iter().filter(|(name, alias)| live[name].as_object() != Some(&alias.0));
        let put = differing.map(|(name, alias)| self.put(format!("set the alias [{name}]"), &path(name), json!(alias)));
        let dropped = managed.aliases.iter().filter(|name| !wanted.contains_key(*name) && !live[name].is_null());
        let remove = dropped.map(|name| Call {
            what: format!("remove the alias [{name}]"),
            method: Method::DELETE,
            path: self.path() + &path(name),
            body: None,
        });
        put.chain(remove).collect()
    }
}

impl Declared for SearchIndex {
    const COLLECTION: &str = "";
    const QUERY: &str = "?flat_settings=true";

    fn find_in(&self, mut answer: Value) -> Option<Value> {
        answer.get_mut(self.name_in_cluster()).map(Value::take)
    }

    fn calls(&self, live: Option<&Value>, managed: &Managed) -> Vec<Call> {
        let Some(live) = live else {
            return vec![self.put("create the index".into(), "", without_nulls(json!(self.spec.definition)))];
        };
        let mapping = json!(self.spec.definition.mappings);
        let mapping = first_difference(&mapping, &live["mappings"])
            .map(|path| self.put(format!("change the mapping at {path}"), "/_mapping", mapping));
        let settings = self.settings_calls(&live["settings"], managed);
        settings.chain(mapping).chain(self.alias_calls(&live["aliases"], managed)).collect()
    }

    fn under_way(&self, live: &Value) -> Option<(&'static str, String)> {
        let (wanted, name) = (self.shards_wanted(&live["settings"])?, self.name_in_cluster());
        Some(("Resharding", format!("the index does not have {wanted} shards yet; GET /{name}/_rebuild says why")))
    }

    fn managed(&self) -> Managed {
        let aliases = self.spec.definition.aliases.iter().flat_map(BTreeMap::keys).cloned().collect();
        Managed { settings: self.settings().into_keys().collect(), aliases }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index(spec: Value) -> SearchIndex {
        SearchIndex::new("books", serde_json::from_value(spec).unwrap())
    }

    fn whats(index: &SearchIndex, live: &Value, managed: &Managed) -> Vec<String> {
        index.calls(Some(live), managed).into_iter().map(|call| call.what).collect()
    }

    #[test]
    fn only_what_differs_or_has_left_the_spec_is_changed() {
        let before = index(json!({
            "cluster": "demo",
            "settings": {"number_of_shards": 2, "index": {"refresh_interval": "5s"}},
            "mappings": {"properties": {"title": {"type": "text"}}},
            "aliases": {"shelf": {}},
        }));
        let live = json!({
            "settings": {"index.number_of_shards": "2", "index.refresh_interval": "5s", "index.priority": "1"},
            "mappings": {"properties": {"title": {"type": "text"}, "dynamic": {"type": "long"}}},
            "aliases": {"shelf": {}, "foreign": {}},
        });
        assert_eq!(before.calls(Some(&live), &before.managed()), []);

        let after = index(json!({
            "cluster": "demo",
            "settings": {"number_of_replicas": 2},
            "mappings": {"properties": {"year": {"type": "long"}}},
        }));
        let expected = [
            "set [index.number_of_replicas] to 2",
            "set [index.refresh_interval] to null",
            "change the mapping at .properties.year.type",
            "remove the alias [shelf]",
        ];
        assert_eq!(whats(&after, &live, &before.managed()), expected);
    }

    #[test]
    fn the_shards_follow_the_spec_but_a_split_by_size_is_left_alone() {
        let live = json!({"settings": {"index.number_of_shards": "4", "index.resharding.target_shard_size": "1gb"}});
        let fixed = index(json!({"cluster": "demo", "settings": {"number_of_shards": 2}}));
        assert_eq!(whats(&fixed, &live, &Managed::default()), ["set [index.number_of_shards] to 2"]);
        assert_eq!(fixed.under_way(&live).unwrap().0, "Resharding");
        let settings = json!({"number_of_shards": 2, "resharding.target_shard_size": "1gb"});
        let growing = index(json!({"cluster": "demo", "settings": settings}));
        assert_eq!((growing.calls(Some(&live), &Managed::default()), growing.under_way(&live)), (vec![], None));
    }

    #[test]
    fn names_stay_one_segment_of_the_path() {
        let index = index(json!({"cluster": "demo", "name": "a%2fb", "aliases": {"../x?y": {}}}));
        let calls = index.calls(Some(&json!({})), &Managed::default());
        assert_eq!(calls[0].path, "/a%252fb/_alias/%2E%2E%2Fx%3Fy");
    }
}

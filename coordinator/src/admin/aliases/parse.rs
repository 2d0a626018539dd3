//! The JSON that defines an alias.

use serde_json::{Map, Value};
use shoal_dsl::json::{boolean, object, string, unknown_field};
use shoal_model::{Alias, Result};

/// An alias as its keys arrive. `routing` stands in for whichever of the two specific routings is not given.
#[derive(Default)]
pub(super) struct Definition {
    alias: Alias,
    routing: Option<String>,
}

impl Definition {
    /// False if the key is not one of an alias's.
    pub fn read(&mut self, key: &str, value: &Value) -> Result<bool> {
        let given = Some(value).filter(|value| !value.is_null());
        let text = || given.map(|value| string(key, value)).transpose();
        let flag = || given.map(|value| boolean(key, value)).transpose();
        match key {
            "filter" => {
                let filter = given.map(|value| object(key, value)).transpose()?;
                self.alias.filter = filter.filter(|filter| !filter.is_empty()).map(|filter| filter.clone().into());
            }
            "routing" => self.routing = text()?,
            "index_routing" | "indexRouting" | "index-routing" => self.alias.index_routing = text()?,
            "search_routing" | "searchRouting" | "search-routing" => self.alias.search_routing = text()?,
            "is_write_index" => self.alias.is_write_index = flag()?,
            "is_hidden" => self.alias.is_hidden = flag()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn finish(self) -> Alias {
        let or_shared =
            |own: Option<String>| own.or_else(|| self.routing.clone()).filter(|routing| !routing.is_empty());
        let (index_routing, search_routing) =
            (or_shared(self.alias.index_routing), or_shared(self.alias.search_routing));
        Alias { index_routing, search_routing, ..self.alias }
    }
}

/// The `aliases` of a new index.
pub(in crate::admin) fn parse_named(aliases: &Map<String, Value>) -> Result<Vec<(String, Alias)>> {
    let parse = |(name, json): (&String, &Value)| {
        let mut definition = Definition::default();
        for (key, value) in object(name, json)? {
            if !definition.read(key, value)? {
                return Err(unknown_field("alias", key));
            }
        }
        Ok((name.clone(), definition.finish()))
    };
    aliases.iter().map(parse).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_specific_routing_wins_in_any_order() {
        let json = json!({"a": {"search_routing": "s", "routing": 5, "filter": {}, "is_hidden": null}});
        let (_, alias) = parse_named(json.as_object().unwrap()).unwrap().remove(0);
        assert_eq!(json!(alias), json!({"index_routing": "5", "search_routing": "s"}));
    }
}

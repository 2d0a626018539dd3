use serde_json::{Value, json};
use shoal_model::IndexSettings;

use super::indexed;
use crate::Mapping;

fn templated(dynamic: &str, templates: Value) -> Mapping {
    let templates: Vec<_> = templates.as_array().unwrap().iter().map(|template| json!({"t": template})).collect();
    Mapping::create(&json!({"dynamic": dynamic, "dynamic_templates": templates}), &IndexSettings::default()).unwrap()
}

fn types(mapping: &Mapping) -> String {
    mapping.fields().map(|field| format!("{}:{}", field.name, field.type_name())).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_first_template_that_matches_defines_a_field() {
    let mut mapping = templated(
        "true",
        json!([
            {"match": r"ip\d+", "match_pattern": "regex", "mapping": {"type": "ip"}},
            {"match": "at", "mapping": {"type": "geo_point"}},
            {"path_match": "o.*", "path_unmatch": "*.skip", "match_mapping_type": "double", "mapping": {"copy_to": "{name}_{dynamic_type}"}},
            {"match_mapping_type": "string", "unmatch": "text", "mapping": {"type": "keyword"}},
            {"match_mapping_type": "date", "mapping": {"type": "date_nanos"}},
            {"match": "kids", "match_mapping_type": "object", "mapping": {"type": "nested"}},
        ]),
    );
    let source = json!({"ip1": "::1", "ip1x": "a", "at": [1, 2], "o": {"f": 1.5, "skip": 1.5}, "day": "2020/01/02", "kids": [{"kids": {"a": "b"}}]});
    assert_eq!(indexed(&mut mapping, source).unwrap()[..2], ["kids.kids.a=b kids.kids#0", "kids#0"]);
    let expected =
        "at:geo_point day:date_nanos f_float:float ip1:ip ip1x:keyword kids.kids.a:keyword o.f:float o.skip:float";
    assert_eq!(types(&mapping), expected);
    assert!(indexed(&mut mapping, json!({"new": 1, "ip2": "x"})).unwrap_err().reason().contains("[ip2] of type [ip]"));
}

#[test]
fn two_modes_add_only_what_a_template_matches() {
    let templates = || json!([{"match": "t*", "match_mapping_type": "long", "mapping": {"type": "keyword"}}]);
    let mut loose = templated("false_allow_templates", templates());
    assert_eq!(indexed(&mut loose, json!({"t1": [1], "t2": "a", "o": {"t3": 1}, "o.t4": 1})).unwrap(), ["t1=1"]);
    let mut strict = templated("strict_allow_templates", templates());
    assert_eq!(indexed(&mut strict, json!({"t1": 1})).unwrap(), ["t1=1"]);
    for source in [json!({"x": "a"}), json!({"x": null}), json!({"x.t": 1})] {
        let reason = "mapping set to strict_allow_templates, dynamic introduction of [x] within [_doc] is not allowed";
        assert_eq!(indexed(&mut strict, source).unwrap_err().reason(), reason);
    }
    assert_eq!([types(&loose), types(&strict)], ["t1:keyword"; 2]);
}

#[test]
fn dots_are_part_of_a_name_where_objects_are_disabled() {
    let flat = json!({"type": "object", "disable_objects": true, "dynamic": "true"});
    for (root, prefix) in [(json!({"properties": {"l": flat}}), "l."), (json!({"disable_objects": true}), "")] {
        let mut mapping = Mapping::create(&root, &IndexSettings::default()).unwrap();
        let wrapped = |json: Value| if prefix.is_empty() { json } else { json!({"l": json}) };
        indexed(&mut mapping, wrapped(json!({"a": 1, "a.b": 2, "c": [{"d": {"e": 3}}], "c.d.e": 4}))).unwrap();
        assert_eq!(types(&mapping), "@a:long @a.b:long @c.d.e:long".replace('@', prefix));
        let row = indexed(&mut mapping, json!({format!("{prefix}a.b"): 5, format!("{prefix}c"): {"d.e": 6}})).unwrap();
        assert_eq!(row, ["@a.b#5 @c.d.e#6".replace('@', prefix)]);
        assert_eq!(
            types(&Mapping::from_stored(&mapping.to_stored(), &IndexSettings::default()).unwrap()),
            types(&mapping)
        );
    }
}

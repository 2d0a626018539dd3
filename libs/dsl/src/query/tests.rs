//! The errors are those of OpenSearch 3.5, without its line and column numbers.

use serde_json::json;

use super::*;

fn kind(json: Value) -> QueryKind {
    Query::parse(&json).unwrap().kind
}

fn refusal(json: &str) -> String {
    let error = Query::parse(&serde_json::from_str(json).unwrap()).unwrap_err();
    format!("{}: {error}", error.kind().name())
}

#[test]
fn short_and_long_forms_agree() {
    assert_eq!(kind(json!({"match": {"t": 10}})), kind(json!({"match": {"t": {"query": "10", "operator": "OR"}}})));
    assert_eq!(kind(json!({"term": {"k": "x"}})), kind(json!({"term": {"k": {"value": "x"}}})));
    assert_eq!(kind(json!({"wildcard": {"k": "x*"}})), kind(json!({"wildcard": {"k": {"wildcard": "x*"}}})));
    assert_eq!(kind(json!({"ids": {"values": 1}})), QueryKind::Ids(vec!["1".into()]));
    assert_eq!(
        kind(json!({"range": {"n": {"gt": 1, "lte": null}}})),
        kind(json!({"range": {"n": {"include_lower": false, "from": 1}}}))
    );
    assert_eq!(
        kind(json!({"bool": {"must": {"match_all": {}}, "should": null}})),
        kind(json!({"bool": {"must": [{"match_all": {}}]}}))
    );
    assert_eq!(Query::parse(&json!({"terms": {"boost": "2.5", "k": [1]}})).unwrap().boost, 2.5);
}

#[test]
fn multi_match_reads_field_boosts() {
    let QueryKind::MultiMatch(query) = kind(json!({"multi_match": {"query": "a", "fields": ["t^3", "u*"]}})) else {
        panic!("not a multi_match")
    };
    assert_eq!(query.fields, [("t".to_owned(), 3.0), ("u*".to_owned(), 1.0)]);
}

#[test]
fn malformed_queries_get_the_errors_of_opensearch() {
    let cases = r#"
        {"matc":{}} => parsing_exception: unknown query [matc] did you mean [match]?
        {"match":1} => parsing_exception: [match] query malformed, no start_object after query name
        {"match_all":{},"term":{}} => parsing_exception: [match_all] malformed query, expected [END_OBJECT] but found [FIELD_NAME]
        {"bool":{"must":"x"}} => x_content_parse_exception: [bool] must doesn't support values of type: VALUE_STRING
        {"bool":{"mustt":[]}} => x_content_parse_exception: [bool] unknown field [mustt] did you mean any of [must, mustNot, must_not]?
        {"bool":{"must":[{"foo":{}}]}} => x_content_parse_exception: [bool] failed to parse field [must]: unknown query [foo]
        {"match":{"t":{}}} => parsing_exception: No text specified for text query
        {"match":{"t":{"query":["a"]}}} => parsing_exception: [match] unknown token [START_ARRAY] after [query]
        {"match":{"t":"a","u":"b"}} => parsing_exception: [match] query doesn't support multiple fields, found [t] and [u]
        {"match":{"t":{"query":"a","operator":"x"}}} => illegal_argument_exception: No enum constant org.opensearch.index.query.Operator.X
        {"match_phrase":{"t":{"query":"a","operator":"and"}}} => parsing_exception: [match_phrase] query does not support [operator]
        {"match_phrase":{"t":{"query":"a","slop":-1}}} => illegal_argument_exception: No negative slop allowed.
        {"multi_match":{"query":"a","fields":["t^x"]}} => number_format_exception: For input string: "x"
        {"term":{"k":["a"]}} => parsing_exception: [term] query does not support array of values
        {"term":{"k":{}}} => illegal_argument_exception: value cannot be null
        {"terms":{"k":"a"}} => parsing_exception: [terms] query does not support [k]
        {"terms":{"k":[null]}} => parsing_exception: No value specified for terms query
        {"range":{"i":1}} => parsing_exception: [range] query does not support [i]
        {"range":{"i":{"relation":"x"}}} => illegal_argument_exception: x is not a valid relation
        {"exists":{}} => parsing_exception: [exists] must be provided with a [field]
        {"constant_score":{"filter":[]}} => parsing_exception: unexpected token [START_ARRAY]
        {"dis_max":{}} => parsing_exception: [dis_max] requires 'queries' field with at least one clause"#;
    for (query, expected) in cases.trim().lines().map(|case| case.split_once(" => ").unwrap()) {
        assert_eq!(refusal(query), expected);
    }
}

#[test]
fn lookups_are_listed_and_then_filled() {
    let terms = json!({"terms": {"k": {"index": "users", "id": 1, "path": "a.b"}}});
    let like = json!({"more_like_this": {"like": ["text", {"_id": "2"}]}});
    // The base64 of a query for the shape with id 3.
    let shape = "eyJnZW9fc2hhcGUiOnsiZyI6eyJpbmRleGVkX3NoYXBlIjp7ImlkIjozfX19fQ==";
    let mut body =
        json!({"query": {"bool": {"must": [terms, like, {"wrapper": {"query": shape}}]}}, "ext": {"params": terms}});
    let by_id = |index: Option<&str>, id: &str| Lookup {
        index: index.map(Into::into),
        routing: None,
        target: LookupTarget::Id(id.into()),
    };
    assert_eq!(lookups(&mut body), Ok(vec![by_id(Some("users"), "1"), by_id(None, "2"), by_id(Some("shapes"), "3")]));
    assert_eq!(kind(terms), QueryKind::Unfetched);

    let user = json!({"a": [{"b": [1, 2]}, {"b": null}], "a.b": 3});
    fill_lookups(&mut body, vec![vec![user], vec![], vec![json!({"shape": "POINT (1 2)"})]]).unwrap();
    let filled = json!([
        {"terms": {"k": [1, 2, 3]}},
        {"more_like_this": {"like": ["text", {"_id": "2", "doc": {}}]}},
        {"geo_shape": {"g": {"shape": "POINT (1 2)"}}},
    ]);
    assert_eq!(body["query"]["bool"]["must"], filled);
    assert!(Query::parse(&body["query"]).is_ok());
}

#[test]
fn boosts_and_depth_are_bounded() {
    for boost in [json!(-1), json!("NaN"), json!(1e39)] {
        assert!(Query::parse(&json!({"term": {"k": {"value": 1, "boost": boost}}})).is_err());
    }
    let nested = |depth| (1..depth).fold(json!({"match_all": {}}), |inner, _| json!({"bool": {"must": inner}}));
    assert!(Query::parse(&nested(MAX_DEPTH)).is_ok());
    assert!(Query::parse(&nested(MAX_DEPTH + 1)).unwrap_err().to_string().ends_with("at most [50] deep"));
}

#[test]
fn minimum_should_match_in_every_spelling() {
    let required = |spec| [1, 2, 3, 4, 10].map(|optional| MinimumShouldMatch::new(spec).of(optional).unwrap());
    assert_eq!(required("3"), [3; 5]);
    assert_eq!(required("-2"), [0, 0, 1, 2, 8]);
    assert_eq!(required("75%"), [0, 1, 2, 3, 7]);
    assert_eq!(required("-25%"), [1, 2, 3, 3, 8]);
    assert_eq!(required("3<90%"), [1, 2, 3, 3, 9]);
    assert_eq!(required(" 2 < -25% 9<-3"), [1, 2, 3, 3, 7]);
    assert_eq!(MinimumShouldMatch::new("1.5").of(2).unwrap_err().reason(), "For input string: \"1.5\"");
}

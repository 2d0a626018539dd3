//! `shoal import`. Each scenario runs from another Shoal and, when asked, from a real OpenSearch.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Client, Process, Server, eventually, lines, shoal};

/// A source in which everything that a scenario makes is named with `prefix`.
struct Source<'a> {
    client: &'a Client,
    prefix: String,
}

impl Source<'_> {
    /// `~` stands for the prefix.
    fn on(&self, server: &Client, line: &str, body: impl ToString) -> Value {
        let reply = server.send(&line.replace('~', &self.prefix), body.to_string().replace('~', &self.prefix));
        assert!(reply.status < 300 && reply["errors"] != true, "{line}: {:.2000}", reply.text());
        serde_json::from_str(&reply.text().replace(&self.prefix, "~")).unwrap()
    }

    fn send(&self, line: &str, body: impl ToString) -> Value {
        self.on(self.client, line, body)
    }

    fn command(&self, target: &Server, flags: &[&str]) -> Command {
        let (mut command, pattern) = (shoal(), format!("{}*", self.prefix));
        command.args(["import", "--from", &self.client.url, "--url", &target.url, "--index", &pattern]).args(flags);
        command
    }

    /// Checks whether it succeeds, and that it says all of `words`.
    #[track_caller]
    fn import(&self, target: &Server, flags: &[&str], succeeds: bool, words: &[&str]) -> String {
        let output = self.command(target, flags).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap().replace(&self.prefix, "~");
        assert!(output.status.success() == succeeds && words.iter().all(|it| said.contains(it)), "{said}");
        said
    }

    /// Every document with its id, routing and version, by id.
    fn contents(&self, server: &Client, index: &str) -> Vec<Value> {
        self.on(server, &format!("POST /{index}/_refresh"), "");
        let mut answer = self.on(server, &format!("GET /{index}/_search?size=10000&version=true"), "");
        let hits = answer["hits"]["hits"].as_array_mut().unwrap();
        hits.sort_by_key(|hit| hit["_id"].to_string());
        hits.iter().map(|hit| json!([hit["_id"], hit["_routing"], hit["_version"], hit["_source"]])).collect()
    }
}

impl Drop for Source<'_> {
    fn drop(&mut self) {
        let templates = ["_index_template/", "_component_template/", "_template/"];
        for kind in ["_data_stream/", ""].into_iter().chain(templates).chain(["_ingest/pipeline/", "_search/pipeline/"])
        {
            drop(self.client.try_send(&format!("DELETE /{kind}{}*", self.prefix), ""));
        }
    }
}

fn numbered(count: usize) -> String {
    let routing = |n: usize| n.is_multiple_of(3).then(|| format!("boat {}", n % 7));
    lines(
        (0..count).flat_map(|n| [json!({"index": {"_id": format!("{n}/é"), "routing": routing(n)}}), json!({"n": n})]),
    )
}

fn everything_arrives_and_a_second_run_catches_up(source: Source) {
    let target = Server::start();
    let analysis = json!({"analyzer": {"folded": {"tokenizer": "standard", "filter": ["lowercase", "asciifolding"]}}});
    let properties = json!({"title": {"type": "text", "analyzer": "folded"}, "n": {"type": "long"}});
    let aliases = json!({"~low": {"filter": {"range": {"n": {"lt": 10}}}}, "~all": {"is_write_index": true}});
    let settings = json!({"number_of_shards": 3, "refresh_interval": "7s", "analysis": analysis});
    source
        .send("PUT /~books", json!({"settings": settings, "mappings": {"properties": properties}, "aliases": aliases}));
    source.send("POST /~books/_bulk", numbered(300));
    source.send("PUT /~books/_doc/pretty?version=41&version_type=external", "{\n \"title\": \"Crème\"\n}");
    source.send("PUT /~frozen/_doc/1", json!({"a": 1}));
    source.send("PUT /~frozen/_settings", json!({"index.blocks.write": true}));
    source.send("PUT /_component_template/~part", json!({"template": {"settings": {"number_of_shards": 2}}}));
    source.send("PUT /_index_template/~new", json!({"index_patterns": ["~new-*"], "composed_of": ["~part"]}));
    source.send("PUT /_template/~old", json!({"index_patterns": ["~b*"], "settings": {"max_result_window": 5}}));

    source.import(&target, &["--check"], true, &["2 indices and data streams, and 3 templates"]);
    assert_eq!(target.call("GET /_cat/indices?expand_wildcards=all").text(), "");
    source.import(&target, &[], true, &["~books: 301 documents in the source, 301 in Shoal: equal"]);
    assert_eq!(source.contents(&target, "~books"), source.contents(source.client, "~books"));
    for line in
        ["GET /~*/_mapping", "GET /~books/_settings/*.refresh_interval,*.analysis.*,*.number_of_shards,*pipeline"]
    {
        assert_eq!(source.on(&target, line, ""), source.send(line, ""), "{line}");
    }
    assert_eq!(source.on(&target, "GET /~low/_count", "")["count"], 10);
    assert_eq!(source.on(&target, "GET /~all/_count?q=title:creme", "")["count"], 1);
    target.send(&format!("PUT /{}frozen/_doc/2", source.prefix), "{}").fails(403, "cluster_block_exception");
    assert_eq!(source.on(&target, "PUT /~new-1/_doc/1?refresh", "{}")["result"], "created");
    assert_eq!(source.on(&target, "GET /~new-1/_count", "")["_shards"]["total"], 2);

    source.send("PUT /~books/_mapping", json!({"properties": {"added": {"type": "ip"}}}));
    source.send("PUT /~books/_doc/1%2F%C3%A9", json!({"added": "10.0.0.1"}));
    source.send("DELETE /~books/_doc/0%2F%C3%A9?routing=boat%200", "");
    source.send("DELETE /~books/_alias/~low", "");
    source.import(&target, &[], false, &["copied 1 documents", "300 documents in the source, 301 in Shoal: DIFFERENT"]);
    source.import(&target, &["--prune"], true, &["copied 0 documents", "1 pruned"]);
    assert_eq!(source.contents(&target, "~books"), source.contents(source.client, "~books"));
    assert_eq!(source.on(&target, "GET /~books/_count?q=added:%2210.0.0.0/8%22", "")["count"], 1);
    assert_eq!(source.on(&target, "GET /~books/_alias", ""), source.send("GET /~books/_alias", ""));
}

fn an_import_that_is_killed_resumes(source: Source) {
    const DOCUMENTS: u64 = 1500;
    let target = Server::start();
    source.send("POST /~many/_bulk", numbered(DOCUMENTS as usize));
    let import = Process::spawn("import", &mut source.command(&target, &["--batch", "2"]));
    eventually("some documents are copied", || {
        let stats = target.call(&format!("GET /{}many/_stats/indexing", source.prefix));
        (stats["_all"]["primaries"]["indexing"]["index_total"].as_u64() > Some(10)).then_some(())
    });
    drop(import);
    let said = source.import(&target, &[], true, &["1500 in Shoal: equal"]);
    let copied: u64 = said.rsplit("copied ").next().unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(copied < DOCUMENTS, "{said}");
    assert_eq!(source.contents(&target, "~many"), source.contents(source.client, "~many"));
}

fn what_is_in_the_way_is_reported_before_anything_is_copied(source: Source) {
    let target = Server::start();
    source.send("PUT /~blind", json!({"mappings": {"_source": {"enabled": false}}}));
    source.send("PUT /~taken/_doc/1", json!({"n": "many"}));
    source.send("PUT /~taken/_doc/2", json!({"n": "2"}));
    source.send("PUT /~fine/_doc/1", json!({}));
    source.send("PUT /~shut", json!({"settings": {"number_of_replicas": 0}}));
    source.send("POST /~shut/_close", "");
    source.on(&target, "PUT /~taken", json!({"mappings": {"properties": {"n": {"type": "long"}}}}));
    source.import(
        &target,
        &[],
        false,
        &["index ~blind: it keeps no _source", "index ~taken: Shoal has one", "~shut is closed", "nothing was"],
    );
    target.call(&format!("GET /{}fine", source.prefix)).has_status(404);
    source.import(&target, &["--skip-unsupported"], true, &["~fine: 1 documents in the source, 1 in Shoal"]);

    let flags = ["--skip-unsupported", "--into-existing"];
    source.import(&target, &flags, false, &["rejected: ~taken, document 1", "2 documents in the source, 1 in Shoal"]);
    source.on(
        &target,
        "PUT /~taken/_mapping",
        json!({"properties": {"n": {"type": "long", "ignore_malformed": true}}}),
    );
    source.import(&target, &flags, true, &["2 documents in the source, 2 in Shoal"]);
}

fn a_data_stream_arrives_whole(source: Source) {
    let target = Server::start();
    source.send("PUT /_index_template/~logs", json!({"index_patterns": ["~logs*"], "data_stream": {}}));
    let log = |day: u32| source.send("POST /~logs/_doc", json!({"@timestamp": format!("2024-01-0{day}"), "day": day}));
    log(1);
    source.send("POST /~logs/_rollover", "");
    log(2);
    source.import(&target, &[], true, &["~logs: 2 documents in the source, 2 in Shoal"]);
    log(3);
    source.import(&target, &[], true, &["copied 1 documents", "3 in Shoal"]);
    assert_eq!(source.contents(&target, "~logs"), source.contents(source.client, "~logs"));
    assert_eq!(source.on(&target, "POST /~logs/_delete_by_query?q=day:2", "")["deleted"], 1);
    assert_eq!(source.on(&target, "POST /~logs/_update_by_query?q=day:1", "")["updated"], 1);
}

fn pipelines_come_along_and_change_nothing_on_the_way(source: Source) {
    let target = Server::start();
    let mark = |tag| json!({"append": {"field": "tags", "value": [tag]}});
    source.send("PUT /_ingest/pipeline/~inner", json!({"processors": [mark("first")]}));
    source.send("PUT /_ingest/pipeline/~outer", json!({"processors": [{"pipeline": {"name": "~inner"}}]}));
    source.send("PUT /_ingest/pipeline/~last", json!({"processors": [mark("last")]}));
    let filter = json!({"filter_query": {"query": {"term": {"n": 1}}}});
    source.send("PUT /_search/pipeline/~some", json!({"request_processors": [filter]}));
    let settings = json!({
        "default_pipeline": "~outer", "final_pipeline": "~last", "search.default_pipeline": "~some", "max_result_window": 10,
    });
    source.send("PUT /~piped", json!({"settings": settings}));
    source.send("POST /~piped/_bulk", numbered(30));
    source.import(&target, &[], true, &["and 4 templates", "30 documents in the source, 30 in Shoal"]);
    source.on(&target, "PUT /~piped/_doc/new", "{}");
    for id in ["1%2F%C3%A9", "new"] {
        assert_eq!(source.on(&target, &format!("GET /~piped/_source/{id}"), "")["tags"], json!(["first", "last"]));
    }
    assert_eq!(source.on(&target, "GET /~piped/_search", "")["hits"]["total"]["value"], 1);
}

const SCENARIOS: [fn(Source); 5] = [
    pipelines_come_along_and_change_nothing_on_the_way,
    a_data_stream_arrives_whole,
    everything_arrives_and_a_second_run_catches_up,
    an_import_that_is_killed_resumes,
    what_is_in_the_way_is_reported_before_anything_is_copied,
];

#[test]
fn from_another_shoal() {
    let server = Server::start();
    for (number, scenario) in SCENARIOS.into_iter().enumerate() {
        scenario(Source { client: &server, prefix: format!("old{number}-") });
    }
    let source = Source { client: &server, prefix: "none-".into() };
    source.import(&server, &[], false, &["the same cluster"]);
    source.import(&Server::start(), &[], false, &["no index or data stream that matches"]);
}

#[test]
#[ignore = "needs an OpenSearch at OPENSEARCH_URL, where it makes and deletes what starts with SHOAL_TEST_PREFIX"]
fn from_opensearch() {
    let client = Client::new(std::env::var("OPENSEARCH_URL").expect("OPENSEARCH_URL is set"));
    let prefix = std::env::var("SHOAL_TEST_PREFIX").unwrap_or("shoal-import-test".into());
    let source = |number| Source { client: &client, prefix: format!("{prefix}-{number}-") };
    SCENARIOS.into_iter().enumerate().for_each(|(number, scenario)| scenario(source(number)));

    let (source, target) = (source(SCENARIOS.len()), Server::start());
    let settings = json!({"index.shard.check_on_startup": "checksum", "index.query_string.lenient": true});
    source.send("PUT /~tuned", json!({"settings": settings}));
    let field = json!({"type": "version"});
    source.send("PUT /~releases", json!({"mappings": {"properties": {"a": field, "b": field, "c": {"type": "ip"}}}}));
    let faults = ["[index.shard.check_on_startup]", "[index.query_string.lenient]", "field a", "field b", "4 things"];
    source.import(&target, &["--check"], false, &faults);
    source.import(&target, &["--skip-unsupported"], true, &["~tuned: 0 documents"]);
}

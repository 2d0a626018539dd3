// An application's work through the OpenSearch client for Node.js: node_client.cjs URL
const assert = require("node:assert/strict");
const { Client } = require("@opensearch-project/opensearch");

const COUNT = 1200;
const index = "catches";

async function work(client) {
  await client.indices.create({ index, body: { mappings: { properties: { fish: { type: "keyword" } } } } });
  const loaded = await client.helpers.bulk({
    datasource: Array.from({ length: COUNT }, (_, n) => ({ n, fish: `kind ${n % 3}` })),
    onDocument: ({ n }) => ({ index: { _index: index, _id: `${n}/é` } }),
    flushBytes: 20_000,
    refreshOnCompletion: index,
  });
  assert.deepEqual([loaded.successful, loaded.failed], [COUNT, 0]);

  await client.update({ index, id: "7/é", body: { script: { source: "ctx._source.n *= -1" } }, refresh: true });
  assert.deepEqual(await client.helpers.search({ index, body: { sort: "n", size: 1 } }), [{ n: -7, fish: "kind 1" }]);
  await assert.rejects(client.get({ index, id: "absent" }), { statusCode: 404 });

  const seen = new Set();
  for await (const { n } of client.helpers.scrollDocuments({ index, size: 500, body: { query: { match_all: {} } } })) {
    seen.add(n);
  }
  assert.equal(seen.size, COUNT);

  const { body } = await client.msearch({ body: [{ index }, { aggs: { kinds: { terms: { field: "fish" } } } }] });
  const counts = body.responses[0].aggregations.kinds.buckets.map((bucket) => bucket.doc_count);
  assert.deepEqual(counts, [400, 400, 400]);
}

// Sniffing makes it find the server again through `_nodes`.
const client = new Client({ node: process.argv[2], compression: "gzip", sniffOnStart: true });
const sniffed = new Promise((resolve, reject) => {
  client.on("sniff", (error, result) => (error ? reject(error) : resolve(result.meta.sniff.hosts)));
});
sniffed
  .then((hosts) => assert.equal(hosts.length, 1))
  .then(() => work(client))
  .finally(() => client.close());

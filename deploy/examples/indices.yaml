apiVersion: shoal.dev/v1
kind: SearchIndex
metadata:
  name: books
spec:
  cluster: demo
  settings:
    number_of_shards: 2
    refresh_interval: 5s
  mappings:
    properties:
      title: {type: text, analyzer: english}
      year: {type: integer}
  aliases:
    library: {}
---
apiVersion: shoal.dev/v1
kind: SearchIndexTemplate
metadata:
  name: logs
spec:
  cluster: demo
  indexPatterns: [logs-*]
  deletionPolicy: Delete
  settings:
    number_of_shards: 3
  mappings:
    properties:
      "@timestamp": {type: date}
      level: {type: keyword}

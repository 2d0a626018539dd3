# Logs that go cold after a day and are deleted after 90, with a backup every night.
# kubectl create secret generic bucket --from-literal AWS_ACCESS_KEY_ID=... --from-literal AWS_SECRET_ACCESS_KEY=... \
#     --from-literal AWS_REGION=...
apiVersion: shoal.dev/v1
kind: SearchCluster
metadata:
  name: history
spec:
  bucket:
    url: s3://my-bucket/cold
    secretName: bucket
    cacheSize: 5gb
  # To start from the newest backup instead of empty:
  # restore: {url: s3://my-bucket/backups}
---
apiVersion: shoal.dev/v1
kind: SearchIndexTemplate
metadata:
  name: events
spec:
  cluster: history
  indexPatterns: [events-*]
  dataStream: {}
---
apiVersion: shoal.dev/v1
kind: SearchLifecyclePolicy
metadata:
  name: events
spec:
  cluster: history
  policy:
    ism_template: {index_patterns: [events-*]}
    default_state: hot
    states:
      - name: hot
        actions: [{rollover: {min_index_age: 1d, min_primary_shard_size: 5gb}}]
        transitions: [{state_name: cold}]
      - name: cold
        actions: [{force_merge: {max_num_segments: 1}}, {cold: {}}]
        transitions: [{state_name: gone, conditions: {min_rollover_age: 90d}}]
      - name: gone
        actions: [{delete: {}}]
---
apiVersion: shoal.dev/v1
kind: SearchRepository
metadata:
  name: backups
spec:
  cluster: history
  url: s3://my-bucket/backups
---
apiVersion: shoal.dev/v1
kind: SearchBackupSchedule
metadata:
  name: nightly
spec:
  cluster: history
  repository: backups
  schedule: 0 2 * * *
  retention: {maxAge: 30d, minCount: 7}

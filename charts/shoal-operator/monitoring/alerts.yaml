# These need the target labels namespace, pod, role and search_cluster, which the chart's PodMonitors add.
groups:
  - name: shoal
    rules:
      - alert: ShoalNoMaster
        expr: max by (namespace, search_cluster) (shoal_has_master) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.search_cluster }} has no master. Look at the pods of etcd and of the masters."
      - alert: ShoalShardsWithoutPrimary
        expr: max by (namespace, search_cluster) (shoal_shards_without_primary and shoal_master_elected == 1) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.search_cluster }} is red. Ask _cluster/allocation/explain."
      - alert: ShoalReplicasMissing
        expr: max by (namespace, search_cluster) (shoal_shards{state="unassigned"} and ignoring (state) shoal_master_elected == 1) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.search_cluster }} lacks shard copies. Ask _cluster/allocation/explain."
      - alert: ShoalNodeDown
        expr: min by (namespace, search_cluster, pod) (shoal_has_master or up{search_cluster!=""}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} is down, or is out of its cluster. See its log."
      - alert: ShoalVolumeFilling
        expr: max by (namespace, search_cluster, pod) (shoal_volume_bytes{space="free"} / ignoring (space) shoal_volume_bytes{space="total"}) < 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} has under 15% of its volume free. Writes stop at 5%."
      - alert: ShoalRejectingWork
        expr: sum by (namespace, search_cluster, pod) (rate(shoal_rejections_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} answers 429. It needs more memory or CPU, or less load."
      - alert: ShoalServerErrors
        expr: >-
          sum by (namespace, search_cluster) (rate(shoal_http_responses_total{status="5xx"}[5m]))
          / sum by (namespace, search_cluster) (rate(shoal_http_responses_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.search_cluster }} fails over 5% of its requests."
      - alert: ShoalSlowReplication
        expr: histogram_quantile(0.99, sum by (namespace, search_cluster, le) (rate(shoal_replication_wait_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writes to {{ $labels.search_cluster }} wait over a second for their copies. Look for a slow volume."
      - alert: ShoalSlowMetadata
        expr: histogram_quantile(0.9, sum by (namespace, search_cluster, le) (rate(shoal_metadata_commit_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The etcd of {{ $labels.search_cluster }} takes over a second to commit."
      - alert: ShoalRiverBehind
        expr: max by (namespace, search_cluster) (shoal_river_lag_milliseconds) > 900000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A river of {{ $labels.search_cluster }} has not been in step with its source for 15 minutes. Ask _river."
      - alert: ShoalOperatorHasNoLeader
        expr: max by (namespace) (shoal_operator_leader or up{role="operator"} * 0) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of the operator leads. Clusters keep serving, but nothing is reconciled.
      - alert: ShoalResourcesNotReady
        expr: max by (namespace, kind) (shoal_operator_resources{ready="false"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} is not Ready. Its status says why."

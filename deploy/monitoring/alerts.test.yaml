# promtool test rules alerts.test.yaml. Each case has series that must fire the alert, beside some that must not.
rule_files: [alerts.yaml]
tests:
  - name: ShoalNoMaster
    interval: 1m
    input_series:
      - {series: 'shoal_has_master{search_cluster="bad"}', values: 0x9}
      - {series: 'shoal_has_master{search_cluster="good", pod="a"}', values: 0x9}
      - {series: 'shoal_has_master{search_cluster="good", pod="b"}', values: 1x9}
    alert_rule_test:
      - {alertname: ShoalNoMaster, eval_time: 0m}
      - alertname: ShoalNoMaster
        eval_time: 5m
        exp_alerts:
          - exp_labels: {search_cluster: bad, severity: critical}
            exp_annotations: {summary: "bad has no master. Look at the pods of etcd and of the masters."}
  - name: ShoalShardsWithoutPrimary
    interval: 1m
    input_series:
      - {series: 'shoal_shards_without_primary{search_cluster="bad"}', values: 2x9}
      - {series: 'shoal_master_elected{search_cluster="bad"}', values: 1x9}
      - {series: 'shoal_shards_without_primary{search_cluster="good"}', values: 2x9}
      - {series: 'shoal_master_elected{search_cluster="good"}', values: 0x9}
    alert_rule_test:
      - {alertname: ShoalShardsWithoutPrimary, eval_time: 0m}
      - alertname: ShoalShardsWithoutPrimary
        eval_time: 5m
        exp_alerts:
          - exp_labels: {search_cluster: bad, severity: critical}
            exp_annotations: {summary: "bad is red. Ask _cluster/allocation/explain."}
  - name: ShoalReplicasMissing
    interval: 1m
    input_series:
      - {series: 'shoal_shards{search_cluster="bad", state="unassigned"}', values: 2x40}
      - {series: 'shoal_master_elected{search_cluster="bad"}', values: 1x40}
      - {series: 'shoal_shards{search_cluster="good", state="unassigned"}', values: 2x40}
      - {series: 'shoal_master_elected{search_cluster="good"}', values: 0x40}
    alert_rule_test:
      - {alertname: ShoalReplicasMissing, eval_time: 0m}
      - alertname: ShoalReplicasMissing
        eval_time: 31m
        exp_alerts:
          - exp_labels: {search_cluster: bad, severity: warning}
            exp_annotations: {summary: "bad lacks shard copies. Ask _cluster/allocation/explain."}
  - name: ShoalNodeDown
    interval: 1m
    input_series:
      - {series: 'up{search_cluster="bad", pod="dead"}', values: 0x9}
      - {series: 'up{search_cluster="bad", pod="out"}', values: 1x9}
      - {series: 'shoal_has_master{search_cluster="bad", pod="out"}', values: 0x9}
      - {series: 'up{search_cluster="bad", pod="well"}', values: 1x9}
      - {series: 'shoal_has_master{search_cluster="bad", pod="well"}', values: 1x9}
      - {series: 'up{pod="foreign"}', values: 0x9}
    alert_rule_test:
      - {alertname: ShoalNodeDown, eval_time: 0m}
      - alertname: ShoalNodeDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {search_cluster: bad, pod: dead, severity: warning}
            exp_annotations: {summary: "dead is down, or is out of its cluster. See its log."}
          - exp_labels: {search_cluster: bad, pod: out, severity: warning}
            exp_annotations: {summary: "out is down, or is out of its cluster. See its log."}
  - name: ShoalVolumeFilling
    interval: 1m
    input_series:
      - {series: 'shoal_volume_bytes{pod="bad", space="free"}', values: 14x20}
      - {series: 'shoal_volume_bytes{pod="bad", space="total"}', values: 100x20}
      - {series: 'shoal_volume_bytes{pod="good", space="free"}', values: 16x20}
      - {series: 'shoal_volume_bytes{pod="good", space="total"}', values: 100x20}
    alert_rule_test:
      - {alertname: ShoalVolumeFilling, eval_time: 0m}
      - alertname: ShoalVolumeFilling
        eval_time: 11m
        exp_alerts:
          - exp_labels: {pod: bad, severity: warning}
            exp_annotations: {summary: "bad has under 15% of its volume free. Writes stop at 5%."}
  - name: ShoalRejectingWork
    interval: 1m
    input_series:
      - {series: 'shoal_rejections_total{pod="bad"}', values: 0+60x20}
      - {series: 'shoal_rejections_total{pod="good"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: ShoalRejectingWork, eval_time: 0m}
      - alertname: ShoalRejectingWork
        eval_time: 19m
        exp_alerts:
          - exp_labels: {pod: bad, severity: warning}
            exp_annotations: {summary: "bad answers 429. It needs more memory or CPU, or less load."}
  - name: ShoalServerErrors
    interval: 1m
    input_series:
      - {series: 'shoal_http_responses_total{search_cluster="bad", status="5xx"}', values: 0+6x20}
      - {series: 'shoal_http_responses_total{search_cluster="bad", status="2xx"}', values: 0+94x20}
      - {series: 'shoal_http_responses_total{search_cluster="good", status="5xx"}', values: 0+4x20}
      - {series: 'shoal_http_responses_total{search_cluster="good", status="2xx"}', values: 0+96x20}
    alert_rule_test:
      - {alertname: ShoalServerErrors, eval_time: 0m}
      - alertname: ShoalServerErrors
        eval_time: 19m
        exp_alerts:
          - exp_labels: {search_cluster: bad, severity: critical}
            exp_annotations: {summary: "bad fails over 5% of its requests."}
  - name: ShoalSlowReplication
    interval: 1m
    input_series:
      - {series: 'shoal_replication_wait_seconds_bucket{search_cluster="bad", le="1"}', values: 0+50x20}
      - {series: 'shoal_replication_wait_seconds_bucket{search_cluster="bad", le="2.5"}', values: 0+100x20}
      - {series: 'shoal_replication_wait_seconds_bucket{search_cluster="bad", le="+Inf"}', values: 0+100x20}
      - {series: 'shoal_replication_wait_seconds_bucket{search_cluster="good", le="1"}', values: 0+100x20}
      - {series: 'shoal_replication_wait_seconds_bucket{search_cluster="good", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: ShoalSlowReplication, eval_time: 0m}
      - alertname: ShoalSlowReplication
        eval_time: 19m
        exp_alerts:
          - exp_labels: {search_cluster: bad, severity: warning}
            exp_annotations: {summary: "Writes to bad wait over a second for their copies. Look for a slow volume."}
  - name: ShoalSlowMetadata
    interval: 1m
    input_series:
      - {series: 'shoal_metadata_commit_seconds_bucket{search_cluster="bad", le="1"}', values: 0+50x20}
      - {series: 'shoal_metadata_commit_seconds_bucket{search_cluster="bad", le="2.5"}', values: 0+100x20}
      - {series: 'shoal_metadata_commit_seconds_bucket{search_cluster="bad", le="+Inf"}', values: 0+100x20}
      - {series: 'shoal_metadata_commit_seconds_bucket{search_cluster="good", le="1"}', values: 0+100x20}
      - {series: 'shoal_metadata_commit_seconds_bucket{search_cluster="good", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: ShoalSlowMetadata, eval_time: 0m}
      - alertname: ShoalSlowMetadata
        eval_time: 19m
        exp_alerts:
          - exp_labels: {search_cluster: bad, severity: warning}
            exp_annotations: {summary: "The etcd of bad takes over a second to commit."}
  - name: ShoalRiverBehind
    interval: 1m
    input_series:
      - {series: 'shoal_river_lag_milliseconds{search_cluster="bad"}', values: 0+60000x25}
      - {series: 'shoal_river_lag_milliseconds{search_cluster="good"}', values: 1000x25}
    alert_rule_test:
      - {alertname: ShoalRiverBehind, eval_time: 15m}
      - alertname: ShoalRiverBehind
        eval_time: 22m
        exp_alerts:
          - exp_labels: {search_cluster: bad, severity: warning}
            exp_annotations: {summary: "A river of bad has not been in step with its source for 15 minutes. Ask _river."}
  - name: ShoalOperatorHasNoLeader
    interval: 1m
    input_series:
      - {series: 'up{namespace="bad", role="operator"}', values: 0x9}
      - {series: 'up{namespace="good", role="operator"}', values: 1x9}
      - {series: 'shoal_operator_leader{namespace="good", role="operator"}', values: 1x9}
    alert_rule_test:
      - {alertname: ShoalOperatorHasNoLeader, eval_time: 0m}
      - alertname: ShoalOperatorHasNoLeader
        eval_time: 6m
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning}
            exp_annotations: {summary: "No replica of the operator leads. Clusters keep serving, but nothing is reconciled."}
  - name: ShoalResourcesNotReady
    interval: 1m
    input_series:
      - {series: 'shoal_operator_resources{kind="SearchIndex", ready="false"}', values: 1x70}
      - {series: 'shoal_operator_resources{kind="SearchCluster", ready="false"}', values: 0x70}
    alert_rule_test:
      - {alertname: ShoalResourcesNotReady, eval_time: 0m}
      - alertname: ShoalResourcesNotReady
        eval_time: 61m
        exp_alerts:
          - exp_labels: {kind: SearchIndex, severity: warning}
            exp_annotations: {summary: "A SearchIndex is not Ready. Its status says why."}

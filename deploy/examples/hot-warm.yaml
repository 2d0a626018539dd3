# Two pools, spread over zones. An index moves with `index.routing.allocation.require.tier: warm`.
apiVersion: shoal.dev/v1
kind: SearchCluster
metadata:
  name: logs
spec:
  zones: {}
  settings:
    http.max_content_length: 200mb
  podTemplate:
    metadata:
      labels: {team: search}
    spec:
      tolerations:
        - {key: dedicated, value: search, effect: NoSchedule}
  masters:
    # A cluster setting, which only the masters need to restart for.
    settings:
      action.destructive_requires_name: true
  coordinators:
    replicas: 3
  data:
    replicas: 3
    attributes: {tier: hot}
    storage: {size: 200Gi}
    resources:
      requests: {cpu: 2, memory: 8Gi}
      limits: {memory: 8Gi}
  pools:
    - name: warm
      replicas: 3
      attributes: {tier: warm}
      storage: {size: 2Ti}

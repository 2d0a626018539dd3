# The operator's image, and that of new clusters that name none. A running cluster keeps the image that it has.
image:
  repository: shoal
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# For the operator's own pods. A cluster names its own in spec.podTemplate.
imagePullSecrets: []

etcd:
  # For new clusters that name none. It must hold /usr/local/bin/etcd.
  image: shoal-etcd:0.1.0

# The namespaces to manage, each with a Role. Empty means all, with a ClusterRole.
namespaces: []

rbac:
  create: true
  # Reading the labels of nodes, which only spec.zones needs. This is a ClusterRole whatever `namespaces` says.
  readNodes: true

# One leads, and the others stand by.
replicas: 1
logLevel: info
# How often the health of a quiet cluster is checked, and its declared indices for drift.
resyncSeconds: 15

resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
# Kubernetes would leave the operator on a dead node for five minutes, just when its clusters need it.
tolerations:
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
affinity: {}
priorityClassName: ""

monitoring:
  # Added to the objects below, for Prometheus to select them by.
  labels: {}
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  alerts: false
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboards: false

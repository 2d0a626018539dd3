# A user who may write logs. The operator makes the Secret `shipper-password`, with a `username` and a `password`.
apiVersion: shoal.dev/v1
kind: SearchRole
metadata:
  name: log-writer
spec:
  cluster: demo
  clusterPermissions: [cluster_monitor]
  indexPermissions:
    - indexPatterns: ["logs-*"]
      allowedActions: [write, create_index]
---
apiVersion: shoal.dev/v1
kind: SearchUser
metadata:
  name: shipper
spec:
  cluster: demo
  roles: [log-writer]

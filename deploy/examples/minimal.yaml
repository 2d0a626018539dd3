apiVersion: shoal.dev/v1
kind: SearchCluster
metadata:
  name: demo
spec:
  data:
    replicas: 3
    storage:
      size: 10Gi
    resources:
      requests: {cpu: 250m, memory: 1Gi}
      limits: {memory: 2Gi}

# The master compacts this etcd's history, so share it only with other Shoal clusters, each with a name of its own.
apiVersion: shoal.dev/v1
kind: SearchCluster
metadata:
  name: shop
spec:
  etcd:
    endpoints:
      - http://etcd-0.etcd.storage.svc:2379
      - http://etcd-1.etcd.storage.svc:2379
      - http://etcd-2.etcd.storage.svc:2379

# Generated from the chart by deploy/generate. Apply crds/ first, and change the three images to your own.
apiVersion: v1
kind: Namespace
metadata:
  name: shoal-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shoal-operator
  namespace: "shoal-system"
  labels:
    app.kubernetes.io/name: shoal-operator
    app.kubernetes.io/instance: "shoal-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shoal-operator.shoal-system
  labels:
    app.kubernetes.io/name: shoal-operator
    app.kubernetes.io/instance: "shoal-operator"
rules:
  - apiGroups: [shoal.dev]
    resources: [searchclusters]
    verbs: [get, list, watch]
  - apiGroups: [shoal.dev]
    resources:
      - searchindices
      - searchindextemplates
      - searchlifecyclepolicies
      - searchrepositories
      - searchbackupschedules
      - searchusers
      - searchroles
    verbs: [get, list, watch, patch]
  - apiGroups: [shoal.dev]
    resources:
      - searchclusters/status
      - searchindices/status
      - searchindextemplates/status
      - searchlifecyclepolicies/status
      - searchrepositories/status
      - searchbackupschedules/status
      - searchusers/status
      - searchroles/status
    verbs: [patch]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [list, watch, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, update]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shoal-operator.shoal-system.nodes
  labels:
    app.kubernetes.io/name: shoal-operator
    app.kubernetes.io/instance: "shoal-operator"
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shoal-operator.shoal-system
  labels:
    app.kubernetes.io/name: shoal-operator
    app.kubernetes.io/instance: "shoal-operator"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shoal-operator.shoal-system}
subjects:
  - {kind: ServiceAccount, name: shoal-operator, namespace: "shoal-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shoal-operator.shoal-system.nodes
  labels:
    app.kubernetes.io/name: shoal-operator
    app.kubernetes.io/instance: "shoal-operator"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shoal-operator.shoal-system.nodes}
subjects:
  - {kind: ServiceAccount, name: shoal-operator, namespace: "shoal-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shoal-operator.shoal-system.lease
  namespace: "shoal-system"
  labels:
    app.kubernetes.io/name: shoal-operator
    app.kubernetes.io/instance: "shoal-operator"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [shoal-operator]
    verbs: [get, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shoal-operator.shoal-system.lease
  namespace: "shoal-system"
  labels:
    app.kubernetes.io/name: shoal-operator
    app.kubernetes.io/instance: "shoal-operator"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shoal-operator.shoal-system.lease}
subjects:
  - {kind: ServiceAccount, name: shoal-operator, namespace: "shoal-system"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shoal-operator
  namespace: "shoal-system"
  labels:
    app.kubernetes.io/name: shoal-operator
    app.kubernetes.io/instance: "shoal-operator"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: shoal-operator
      app.kubernetes.io/instance: "shoal-operator"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shoal-operator
        app.kubernetes.io/instance: "shoal-operator"
    spec:
      serviceAccountName: shoal-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: "shoal:0.1.0"
          imagePullPolicy: IfNotPresent
          command:
            - /usr/local/bin/shoal
            - operator
            - --http=0.0.0.0:9200
            - "--image=shoal:0.1.0"
            - "--etcd-image=shoal-etcd:0.1.0"
            - --lease=shoal-operator
            - --log-level=info
            - --resync-seconds=15
          ports:
            - {name: http, containerPort: 9200}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 64Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      tolerations:
        - effect: NoExecute
          key: node.kubernetes.io/unreachable
          operator: Exists
          tolerationSeconds: 10
        - effect: NoExecute
          key: node.kubernetes.io/not-ready
          operator: Exists
          tolerationSeconds: 10

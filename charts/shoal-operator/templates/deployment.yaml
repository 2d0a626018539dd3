apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "shoal.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "shoal.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "shoal.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "shoal.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "shoal.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "shoal.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command:
            - /usr/local/bin/shoal
            - operator
            - --http=0.0.0.0:9200
            - {{ print "--image=" (include "shoal.image" .) | quote }}
            - {{ print "--etcd-image=" .Values.etcd.image | quote }}
            - --lease={{ include "shoal.name" . }}
            - --log-level={{ .Values.logLevel }}
            - --resync-seconds={{ .Values.resyncSeconds }}
            {{- with .Values.namespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 9200}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with index $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}

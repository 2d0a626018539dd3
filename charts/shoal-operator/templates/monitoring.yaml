{{- define "shoal.monitoringMetadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "shoal.labels" . | nindent 2 }}
{{- with .Values.monitoring.labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "shoal.name" . }}
  {{- include "shoal.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "shoal.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      relabelings:
        - {targetLabel: role, replacement: operator}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "shoal.name" . }}-clusters
  {{- include "shoal.monitoringMetadata" . | nindent 2 }}
spec:
  namespaceSelector: {{ empty .Values.namespaces | ternary (dict "any" true) (dict "matchNames" .Values.namespaces) | toJson }}
  selector:
    matchExpressions:
      - {key: shoal.dev/role, operator: In, values: [master, data, coordinator]}
  podMetricsEndpoints:
    {{- range list "http" "https" }}
    - port: {{ . }}
      scheme: {{ . }}
      {{- if eq . "https" }}
      # Each cluster has an authority of its own, and a scrape sends no credentials.
      tlsConfig: {insecureSkipVerify: true}
      {{- end }}
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_shoal_dev_cluster], targetLabel: search_cluster}
        - {sourceLabels: [__meta_kubernetes_pod_label_shoal_dev_role], targetLabel: role}
    {{- end }}
{{- end }}

{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "shoal.name" . }}
  {{- include "shoal.monitoringMetadata" . | nindent 2 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "shoal.name" . }}-dashboards
  {{- include "shoal.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data: {{- (.Files.Glob "monitoring/*.json").AsConfig | nindent 2 }}
{{- end }}

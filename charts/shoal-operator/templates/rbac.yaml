{{- define "shoal.rules.clusters" -}}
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
{{- end }}

{{- define "shoal.rules.lease" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "shoal.name" .root }}]
  verbs: [get, patch, update]
{{- end }}

{{- define "shoal.rules.nodes" -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "shoal.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "shoal.labels" . | nindent 4 }}
{{- if .Values.rbac.create }}
{{- $name := include "shoal.wideName" . }}
{{- include "shoal.role" (dict "root" . "kind" "Role" "name" (print $name ".lease") "namespace" .Release.Namespace "rules" "shoal.rules.lease") }}
{{- range .Values.namespaces }}
{{- include "shoal.role" (dict "root" $ "kind" "Role" "name" $name "namespace" . "rules" "shoal.rules.clusters") }}
{{- else }}
{{- include "shoal.role" (dict "root" $ "kind" "ClusterRole" "name" $name "rules" "shoal.rules.clusters") }}
{{- end }}
{{- if .Values.rbac.readNodes }}
{{- include "shoal.role" (dict "root" . "kind" "ClusterRole" "name" (print $name ".nodes") "rules" "shoal.rules.nodes") }}
{{- end }}
{{- end }}

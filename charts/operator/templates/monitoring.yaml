{{- $monitoring := .Values.monitoring | default dict }}
{{- $operator := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- $metadata := include "library.metadata" . | fromYaml }}
{{- $_ := merge $metadata.labels (include "library.textMap" ($monitoring.labels | default dict) | fromYaml) }}

{{- if and $monitoring.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "library.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      {{- /* The label namespace is that of a release, and not the operator's. */}}
      honorLabels: true
      relabelings:
        - {targetLabel: operator, replacement: {{ toJson $operator }}}
{{- end }}

{{- if and $monitoring.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  groups:
    - name: topoform
      rules:
        {{- include "operator.alerts" (printf "{operator=%q}" $operator) | nindent 8 }}
{{- end }}

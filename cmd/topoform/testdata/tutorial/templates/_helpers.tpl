{{- define "name" }}{{ .Values.fullnameOverride | default .Release.Name }}{{ end }}

{{- define "metadata" -}}
metadata:
  name: {{ include "name" . }}
  namespace: {{ .Release.Namespace }}
{{- end }}

{{- define "selector" -}}
{app.kubernetes.io/name: {{ .Chart.Name }}, app.kubernetes.io/instance: {{ .Release.Name }}}
{{- end }}

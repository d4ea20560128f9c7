{{- range until (int .Values.count) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-{{ . }}
data:
  text: {{ required "text is required" $.Values.text | quote }}
  widgets: {{ $.Capabilities.APIVersions.Has (print $.Release.Namespace ".example.com/v1/Widget") | quote }}
{{- end }}
{{- with .Values.deployment }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ . }}
spec:
  selector:
    matchLabels: {app: {{ . }}}
  template:
    metadata:
      labels: {app: {{ . }}}
    spec:
      containers: [{name: app, image: app}]
{{- end }}

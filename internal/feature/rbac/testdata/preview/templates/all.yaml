apiVersion: v1
kind: ConfigMap
metadata: {name: always}
{{- if and .Values.preview .Values.redundant }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: preview}
{{- end }}

apiVersion: v1
kind: ConfigMap
metadata: {name: subchart}
data:
  computed: {{ .Values.token | quote }}
  nodes: {{ join " " .Values.nodes }}
  own: {{ randAlphaNum 12 | quote }}
  parents-helper: {{ include "plain" . }}

{{- with include "operator.secrets" . | fromJson -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "library.metadata" $ | nindent 2 }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}

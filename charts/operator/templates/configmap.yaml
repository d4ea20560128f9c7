{{- $data := dict }}
{{- range $path, $text := include "operator.files" . | fromJson }}
{{- $_ := set $data (include "operator.key" $path) $text }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "library.metadata" . | nindent 2 }}
data:
  {{- toYaml $data | nindent 2 }}
{{/* Helm trims each document, which would cost a last block of text its line break. */ -}}
immutable: false

{{- $files := dict "data" dict "binaryData" dict }}
{{- range $path, $encoded := include "operator.files" . | fromJson }}
{{- $content := b64dec $encoded }}
{{- /* To a regular expression, each byte that is not UTF-8 is U+FFFD. */}}
{{- if regexMatch `[\x{FFFD}\x00]` $content }}
{{- $_ := set $files.binaryData (include "operator.key" $path) $encoded }}
{{- else }}
{{- $_ := set $files.data (include "operator.key" $path) $content }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "library.metadata" . | nindent 2 }}
{{ include "library.present" $files }}
{{/* Helm trims each document, which would cost a last block of text its line break. */ -}}
immutable: false

{{/* The text of every file in the ConfigMap, by its path, as JSON. */}}
{{- define "operator.files" -}}
{{- $files := dict }}
{{- range $path, $content := merge (dict "topoform.yaml" (.Values.config | default "")) (.Values.files | default dict) }}
{{- $_ := set $files $path (kindIs "string" $content | ternary $content (printf "%s\n" (toYaml $content))) }}
{{- end }}
{{- toJson $files }}
{{- end }}

{{/* A path's key in the ConfigMap, where it cannot have a slash. */}}
{{- define "operator.key" -}}
{{- contains "/" . | ternary (printf "%s.%s" (sha256sum . | trunc 8) (base .)) . }}
{{- end }}

{{- define "plain" }}{{ randAlpha 12 }}{{ end }}

{{- define "assigned" -}}
{{- $password := randAlpha 12 -}}
{{ $password }}
{{- end }}

{{- define "outer" }}{{ include "assigned" (dict "key" "inner") }}-{{ template "plain" "inner" }}{{ end }}

{{- define "each" }}{{ range . }}{{ randAlpha 6 }}.{{ end }}{{ end }}

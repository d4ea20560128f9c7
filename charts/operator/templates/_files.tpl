{{/* The content of every file in the ConfigMap, by its path, as JSON. It is in base64, since JSON holds only text. */}}
{{- define "operator.files" -}}
{{- $files := dict }}
{{- range $path, $content := merge (dict "topoform.yaml" (.Values.config | default "")) (.Values.files | default dict) }}
{{- $_ := set $files $path (kindIs "string" $content | ternary $content (printf "%s\n" (toYaml $content)) | b64enc) }}
{{- end }}
{{- toJson $files }}
{{- end }}

{{/* A path's key in the ConfigMap, where it cannot have a slash. */}}
{{- define "operator.key" -}}
{{- contains "/" . | ternary (printf "%s.%s" (sha256sum . | trunc 8) (base .)) . }}
{{- end }}

{{/* The data of the Secret, as JSON. */}}
{{- define "operator.secrets" -}}
{{- $bundle := .Values.bundle | default dict }}
{{- $data := dict }}
{{- range $key, $text := dict "age.key" .Values.ageKey "config.json" $bundle.login "cosign.pub" $bundle.publicKey "ca.crt" $bundle.ca }}
{{- with $text }}{{ $_ := set $data $key (b64enc .) }}{{ end }}
{{- end }}
{{- with $bundle.packed }}{{ $_ := set $data "bundle" . }}{{ end }}
{{- toJson $data }}
{{- end }}

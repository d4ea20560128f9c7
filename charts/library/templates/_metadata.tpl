{{/* The labels that select a release's pods. They never change, since selectors cannot. */}}
{{- define "library.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The name, namespace and labels of an object that is named after its release. */}}
{{- define "library.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "library.selectorLabels" . | nindent 2 }}
{{- end }}

{{/* A pod's labels: .Values.podLabels, which stay out of the selector and cannot replace a label of it. */}}
{{- define "library.podLabels" -}}
{{- $selector := include "library.selectorLabels" . | fromYaml }}
{{- include "library.textMap" (merge $selector (.Values.podLabels | default dict)) }}
{{- end }}

{{/* A scalar as a quoted string. Helm reads every number as a float, and would print a million as 1e+06. */}}
{{- define "library.text" -}}
{{- kindIs "string" . | ternary . (toJson .) | toJson }}
{{- end }}

{{/* A map of labels or annotations, whose values must be strings. */}}
{{- define "library.textMap" -}}
{{- $lines := list }}
{{- range $key, $value := . }}
{{- $lines = printf "%s: %s" (toJson $key) (include "library.text" $value) | append $lines }}
{{- end }}
{{- join "\n" $lines }}
{{- end }}

{{/* The entries of a container's env, from a map whose values are scalars or {valueFrom: ...}. */}}
{{- define "library.env" -}}
{{- $env := list }}
{{- range $name, $value := . }}
{{- if kindIs "map" $value }}
{{- $env = merge (dict "name" $name) $value | append $env }}
{{- else if not (kindIs "invalid" $value) }}
{{- $env = dict "name" $name "value" (kindIs "string" $value | ternary $value (toJson $value)) | append $env }}
{{- end }}
{{- end }}
{{- toYaml $env }}
{{- end }}

{{/* The keys of a map whose values are not empty. */}}
{{- define "library.present" -}}
{{- $present := dict }}
{{- range $key, $value := . }}{{ if $value }}{{ $_ := set $present $key $value }}{{ end }}{{ end }}
{{- with $present }}{{ toYaml . }}{{ end }}
{{- end }}

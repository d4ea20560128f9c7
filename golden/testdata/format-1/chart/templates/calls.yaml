apiVersion: v1
kind: ConfigMap
metadata: {name: calls}
data:
  dot: {{ include "plain" . }}
  text: {{ include "plain" "given" }}
  list: {{ include "assigned" (list "given" 1 .) }}
  dict: {{ include "assigned" (dict "key" "given" "length" 12 "context" $) }}
  piped: {{ "given" | include "plain" }}
  nested: {{ include "outer" (dict "key" "outer") }}
  template: {{ template "plain" . }}
  template-text: {{ template "assigned" "given" }}
  template-bare: {{ template "plain" }}
  template-drawn: {{ template "each" (list (randAlpha 12)) }}
  block: {{ block "inline" "given" }}{{ randAlpha 12 }}{{ end }}
  tpl: {{ tpl .Values.text . }}
  tpl-again: {{ tpl .Values.text . }}
  tpl-lines: {{ tpl .Values.lines . | quote }}
  file: {{ include (print $.Template.BasePath "/included.yaml") . | quote }}
  checksum: {{ include (print $.Template.BasePath "/included.yaml") . | sha256sum | quote }}
  subcharts-file: {{ include "draws/charts/cache/templates/cache.yaml" .Subcharts.cache | quote }}

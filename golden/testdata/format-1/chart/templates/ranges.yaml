apiVersion: v1
kind: ConfigMap
metadata: {name: ranges}
data:
  {{- range .Values.words }}
  dot-{{ . }}: {{ randAlpha 12 }}
  {{- end }}
  {{- range $word := .Values.words }}
  element-{{ $word }}: {{ randAlpha 12 }}
  {{- end }}
  {{- range $i, $user := .Values.named }}
  indexed-{{ $user.name }}: {{ randAlpha 12 }}
  {{- end }}
  {{- range $key, $_ := .Values.table }}
  keyed-{{ $key }}: {{ randAlpha 12 }}
  {{- end }}
  {{- range .Values.table }}
  unkeyed-{{ .size }}: {{ randAlpha 12 }}
  {{- end }}
  {{- range .Values.unnamed }}
  unnamed-{{ .id }}: {{ randAlpha 12 }}
  {{- with .login }}
  with-{{ .name }}: {{ randAlpha 12 }}
  {{- end }}
  {{- with .absent }}{{ else }}
  with-else-{{ .id }}: {{ randAlpha 12 }}
  {{- end }}
  {{- end }}
  {{- range $item := .Values.unnamed }}
  {{- with $item.login }}
  variable-with-{{ .name }}: {{ randAlpha 12 }}
  {{- end }}
  {{- end }}
  {{- range $word := .Values.words }}
  {{- $word = upper $word }}
  reassigned-{{ $word }}: {{ randAlpha 12 }}
  {{- end }}
  {{- range $user := .Values.named }}
  {{- range .roles }}
  nested-{{ $user.name }}-{{ . }}: {{ randAlpha 12 }}
  {{- end }}
  {{- end }}
  {{- range .Values.named }}
  {{- $name := .name }}
  {{- range .roles }}
  dots-{{ $name }}-{{ . }}: {{ randAlpha 12 }}
  {{- end }}
  {{- range .absent }}{{ else }}
  inner-else-{{ $name }}: {{ randAlpha 12 }}
  {{- end }}
  include-{{ .name }}: {{ include "plain" . }}
  template-{{ .name }}: {{ template "each" .roles }}
  tpl-{{ .name }}: {{ tpl $.Values.text $ }}
  {{- end }}
  {{- range $key, $_ := .Values.table }}
  {{- $key := printf "%s-%s" $.Release.Name $key }}
  shadowed-{{ $key }}: {{ include "plain" $ }}
  {{- end }}
  {{- range $item := .Values.named }}
  {{- range $item := $item.roles }}
  {{- if eq $item "write" }}
  same-variable: {{ randAlpha 12 }}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- range $user := .Values.named }}
  {{- range $role := $user.roles }}
  block-{{ $user.name }}-{{ $role }}: {{ block "in-range" $.Values.words }}{{ range . }}{{ randAlpha 6 }}.{{ end }}{{ end }}
  after-block-{{ $user.name }}-{{ $role }}: {{ randAlpha 12 }}
  {{- end }}
  {{- end }}
  {{- range until 2 }}
  counted-{{ . }}: {{ randAlpha 12 }}
  {{- end }}
  {{- range .Values.none }}{{ else }}
  else: {{ randAlpha 12 }}
  {{- end }}
  {{- range $key, $value := .Values.none }}{{ else }}
  variable-else: {{ randAlpha 12 }}
  {{- end }}
  over-draws: {{ range list (randAlpha 6) (randAlpha 6) }}{{ . }}{{ randAlpha 6 }}.{{ end }}

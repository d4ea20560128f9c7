{{- range .Values.accounts }}
---
apiVersion: v1
kind: Secret
metadata: {name: account-{{ .id }}}
stringData:
  password: {{ randAlphaNum 20 | quote }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: tokens}
stringData:
  {{- range .Values.accounts }}
  {{ .role }}: {{ randAlphaNum 20 | quote }}
  {{- end }}

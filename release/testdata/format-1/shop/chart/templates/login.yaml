apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  {{- with lookup "v1" "Secret" .Release.Namespace "login" }}
  password: {{ .data.password }}
  {{- else }}
  password: {{ randAlphaNum 20 | b64enc }}
  {{- end }}

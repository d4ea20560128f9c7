{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: hashed}
stringData:
  password: {{ $password | quote }}
  htpasswd: {{ htpasswd "admin" $password | quote }}
  digest: {{ randAlphaNum 20 | sha256sum | quote }}

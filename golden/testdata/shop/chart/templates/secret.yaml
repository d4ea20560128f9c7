{{- $ca := genCA "shop" 365 }}
apiVersion: v1
kind: Secret
metadata:
  name: shop
data:
  password: {{ .Values.password | b64enc }}
  session: {{ randAlphaNum 16 | b64enc }}
  ca.key: {{ $ca.Key | b64enc }}

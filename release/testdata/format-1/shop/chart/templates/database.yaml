{{- if .Values.metrics }}
apiVersion: v1
kind: Secret
metadata: {name: metrics}
stringData:
  password: {{ randAlphaNum 20 | quote }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: database}
stringData:
  password: {{ randAlphaNum 20 | quote }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}

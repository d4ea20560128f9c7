apiVersion: v1
kind: Service
{{ include "metadata" . }}
spec:
  selector: {{ include "selector" . }}
  ports: [{port: 80}]

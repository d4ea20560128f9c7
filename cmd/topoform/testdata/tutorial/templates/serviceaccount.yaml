apiVersion: v1
kind: ServiceAccount
{{ include "metadata" . }}

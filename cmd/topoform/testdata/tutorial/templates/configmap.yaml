apiVersion: v1
kind: ConfigMap
{{ include "metadata" . }}
data: {setting: value}

apiVersion: v1
kind: ConfigMap
metadata: {name: computed}
data:
  {{- toYaml .Values.computed | nindent 2 }}

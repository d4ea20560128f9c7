{{- with .Values.podDisruptionBudget }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "metadata" $ }}
spec:
  selector:
    matchLabels: {{ include "selector" $ }}
  {{- toYaml . | nindent 2 }}
{{- end }}

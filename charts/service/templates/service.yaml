{{- if .Values.ports -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "library.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- include "library.textMap" . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- with include "library.trafficDistribution" (dict "root" . "value" .Values.service.trafficDistribution) }}
  {{ . }}
  {{- end }}
  selector:
    {{- include "library.selectorLabels" . | nindent 4 }}
  ports:
    {{- range .Values.ports }}
    - name: {{ toJson .name }}
      port: {{ .port | default .containerPort | int }}
      targetPort: {{ toJson .name }}
      protocol: {{ .protocol | default "TCP" }}
    {{- end }}
{{- end }}

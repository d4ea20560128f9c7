apiVersion: apps/v1
kind: Deployment
{{ include "metadata" . }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{ include "selector" . }}
  template:
    metadata:
      labels: {{ include "selector" . }}
    spec:
      serviceAccountName: {{ include "name" . }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson . }}
      {{- end }}
      containers:
        - name: blackbox-exporter
          image: example.com/stand-in:1
          readinessProbe: {tcpSocket: {port: 80}}
          {{- with .Values.resources }}
          resources: {{ toJson . }}
          {{- end }}

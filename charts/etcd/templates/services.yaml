apiVersion: v1
kind: Service
metadata:
  {{- include "library.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- include "library.textMap" . | nindent 4 }}
  {{- end }}
spec:
  {{- with include "library.trafficDistribution" (dict "root" . "value" .Values.service.trafficDistribution) }}
  {{ . }}
  {{- end }}
  selector:
    {{- include "library.selectorLabels" . | nindent 4 }}
  ports:
    - {name: client, port: 2379, targetPort: client}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "etcd.metadata" (dict "root" . "suffix" "peer") | nindent 2 }}
spec:
  clusterIP: None
  {{- /* Members must find each other before any can be ready. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "library.selectorLabels" . | nindent 4 }}
  ports:
    - {name: client, port: 2379, targetPort: client}
    - {name: peer, port: 2380, targetPort: peer}
    - {name: metrics, port: 2381, targetPort: metrics}

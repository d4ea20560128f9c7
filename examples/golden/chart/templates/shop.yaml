apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  SESSION_KEY: {{ randAlphaNum 32 | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
        - name: shop
          image: {{ .Values.image }}
          envFrom: [{secretRef: {name: {{ .Release.Name }}}}]

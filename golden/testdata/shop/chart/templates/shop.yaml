apiVersion: v1
kind: ConfigMap
metadata:
  name: shop
  namespace: {{ .Release.Namespace }}
data:
  kubernetes: {{ .Capabilities.KubeVersion.Minor | quote }}
  built: {{ dateInZone "2006-01-02 15:04:05" now "UTC" | quote }}
  instance: {{ uuidv4 }}
  region: {{ (lookup "v1" "ConfigMap" "kube-public" "site").data.region }}
  mail: {{ (lookup "v1" "Secret" .Release.Namespace "mail").data.password | b64dec }}
  token: t0ken-in-a-ConfigMap
  authorization: Basic {{ printf "shop:%s" .Values.password | b64enc }}
  shop.conf: |
    listen 80
    workers 4
    database password={{ .Values.password }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }}
    spec:
      containers:
        - name: shop
          image: shop:1

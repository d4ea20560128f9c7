{{- range $index := until (int .Values.apps) }}
{{- $app := printf "%s-%04d" $.Release.Name $index }}
{{- $selector := dict "app.kubernetes.io/name" $app | toJson }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $app }}
spec:
  replicas: {{ $.Values.replicas }}
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels: {{ $selector }}
    spec:
      serviceAccountName: {{ $app }}
      containers:
        - name: server
          image: example.com/server:2.4
          envFrom:
            - configMapRef:
                name: {{ $app }}
          ports:
            - name: web
              containerPort: 8000
          readinessProbe:
            httpGet:
              path: /ready
              port: web
          resources:
            requests:
              cpu: 250m
              memory: 0.5Gi
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $app }}
spec:
  clusterIP: None
  selector: {{ $selector }}
  ports:
    - name: web
      port: 8000
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $app }}
spec:
  selector:
    matchLabels: {{ $selector }}
  maxUnavailable: 1
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $app }}
data:
  SERVICE: {{ $app }}
  LISTEN: ":8000"
  {{- if eq $index 0 }}
  EDITION: {{ quote $.Values.edition }}
  {{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $app }}
{{- end }}

# topoform golden file, format 2: "network/prod.yaml" from "../topoform.yaml"
# Secret values are masked. Do not edit: run topoform golden --update.
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
spec:
  rules:
    - host: example.com
      http:
        paths:
          - backend:
              service:
                name: web
                port:
                  name: http
            path: /
            pathType: Prefix
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cache-stays-inside
spec:
  ingress:
    - from:
        - podSelector: {}
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: cache

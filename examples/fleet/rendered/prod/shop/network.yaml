# Rendered by topoform render --gitops. Do not edit.
# Release file: ../../topoform.yaml
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cache-stays-inside
  namespace: shop
spec:
  ingress:
  - from:
    - podSelector: {}
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: cache
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: shop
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
